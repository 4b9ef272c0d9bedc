//! Checks what a reconciler returned, and makes each child the object that is applied.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use super::compare::field_names;
use super::mark::{self, FIELDS_ANNOTATION, FINALIZER_PREFIX, MARK_ANNOTATION, Mark, ObjectId, PARENT_LABEL, PREFIX};
use crate::cache::{Grant, ReadDenied};
use crate::object::{Key, Object, Scope, kinds};
use crate::text::quote;

/// The largest reply that has children, in bytes.
pub const MAX_REPLY: usize = 16 << 20;
const MAX_CHILDREN: usize = 10_000;
/// What the server sets. A child that was copied from another object may still have these.
const SET_BY_SERVER: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// What should exist for one key. Both parts are JSON, which is decoded only if it has changed.
#[derive(Clone, Debug, Default)]
pub struct Desired {
    /// A list. `None` leaves the children alone.
    pub children: Option<String>,
    pub status: Option<String>,
}

/// An entry of `children`.
#[derive(Clone, PartialEq)]
pub struct ChildKind {
    pub grant: Grant,
    pub adopt: bool,
    pub prune: bool,
}

/// Why nothing is written for a reply.
#[derive(Debug, thiserror::Error)]
pub enum Invalid {
    #[error("`children` is not a list of objects")]
    NoList,
    #[error("there are more than {MAX_CHILDREN} children")]
    TooMany,
    #[error("children[{index}]{named} {why}")]
    Child { index: usize, named: String, why: BadChild },
    #[error("`status` is not an object")]
    Status,
    #[error("it has a `status`, and the kind {0} has no status subresource")]
    NoStatusSubresource(String),
    #[error("the cache of {0} has not synced")]
    NotSynced(String),
}

#[derive(Debug, thiserror::Error)]
pub enum BadChild {
    #[error("has no {0}")]
    Missing(&'static str),
    #[error("has a name or a namespace that no object can have")]
    Name,
    #[error("is of a kind that the controller's `children` does not list; add {{apiVersion: {0}, kind: {1}}}")]
    Kind(String, String),
    #[error("is of a kind that the cluster does not serve")]
    KindMissing,
    #[error("is in a namespace that has not synced")]
    NotSynced,
    #[error("has no namespace, and neither has its parent")]
    NoNamespace,
    #[error("lies outside `children`, which allows only {0}")]
    Outside(String),
    #[error("is the parent itself")]
    Parent,
    #[error("comes twice")]
    Twice,
    #[error("sets {0}, and only the host may set what starts with {PREFIX}")]
    Mark(String),
    #[error("sets a controller in ownerReferences, which is the host's to set")]
    Owner,
    #[error("has a {0} that is not {1}")]
    Type(&'static str, &'static str),
}

/// A child as it is applied, with its mark.
pub(super) struct Child {
    pub id: ObjectId,
    pub key: Key,
    pub api_version: String,
    pub kind: ChildKind,
    /// Whether it has an owner reference to its parent.
    pub is_owned: bool,
    pub body: Value,
}

pub(super) fn check_all(
    text: &str,
    controller: &str,
    kinds: &[ChildKind],
    parent: &Object,
) -> Result<Vec<Child>, Invalid> {
    let all: Vec<Map<String, Value>> = serde_json::from_str(text).map_err(|_| Invalid::NoList)?;
    if all.len() > MAX_CHILDREN {
        return Err(Invalid::TooMany);
    }
    let mut known = hashbrown::HashSet::new();
    let check_one = |(index, body): (usize, Map<String, Value>)| {
        let body = Value::Object(body);
        let said = body["kind"].as_str().zip(body["metadata"]["name"].as_str());
        let named = said.map(|(kind, name)| format!(", the {} {},", crate::text::message(kind), quote(name)));
        let child = check(body, controller, kinds, parent);
        let child =
            child.and_then(|child| if known.insert(child.id.clone()) { Ok(child) } else { Err(BadChild::Twice) });
        child.map_err(|why| Invalid::Child { index, named: named.unwrap_or_default(), why })
    };
    all.into_iter().enumerate().map(check_one).collect()
}

fn check(mut body: Value, controller: &str, kinds: &[ChildKind], parent: &Object) -> Result<Child, BadChild> {
    remove_nulls(&mut body);
    let text = |value: &Value, what| {
        value.as_str().filter(|it| !it.is_empty()).map(str::to_owned).ok_or(BadChild::Missing(what))
    };
    let api_version = text(&body["apiVersion"], "apiVersion")?;
    let kind_name = text(&body["kind"], "kind")?;
    let name = text(&body["metadata"]["name"], "metadata.name")?;

    let mut entries = Vec::from_iter(kinds.iter().filter(|entry| entry.is_for(kinds::group(&api_version), &kind_name)));
    entries.sort_by_key(|entry| entry.grant.cache.resource.api_version != api_version);
    let first = entries.first().filter(|_| is_api_version(&api_version));
    let cache = &first
        .ok_or_else(|| BadChild::Kind(crate::text::message(&api_version), crate::text::message(&kind_name)))?
        .grant
        .cache;
    let namespace = match (cache.scope(), &body["metadata"]["namespace"]) {
        (Some(Scope::Cluster), _) => None,
        (_, Value::String(namespace)) if !namespace.is_empty() => Some(namespace.as_str()),
        (_, Value::String(_) | Value::Null) => Some(parent.key().namespace().ok_or(BadChild::NoNamespace)?),
        _ => return Err(BadChild::Type("metadata.namespace", "a string")),
    };
    // Both become part of a URL.
    let is_segment = |text: &str| !matches!(text, "." | "..") && !text.contains(['/', '%']);
    let key = Key::new(namespace, &name).ok().filter(|_| is_segment(&name) && namespace.is_none_or(is_segment));
    let key = key.ok_or(BadChild::Name)?;
    let id = ObjectId::new(&api_version, &kind_name, &key);
    if id == ObjectId::of(parent) {
        return Err(BadChild::Parent);
    }
    clean_metadata(&mut body["metadata"], &key)?;
    if kinds::is_secret(&api_version, &kind_name) {
        encode_string_data(&mut body)?;
    }
    if cache.has_status() {
        body.as_object_mut().and_then(|body| body.remove("status"));
    }

    let kind = entry_for(&entries, &body, &key)?.clone();
    let parent_namespace = parent.key().namespace();
    let is_owned = kind.prune && (parent_namespace.is_none() || parent_namespace == key.namespace());
    let mark = Mark {
        controller: controller.into(),
        parent: ObjectId::of(parent),
        parent_uid: parent.uid().into(),
        child: id.clone(),
        owned: is_owned,
    };
    add_mark(&mut body, &mark, parent);
    Ok(Child { id, key, api_version, kind, is_owned, body })
}

impl ChildKind {
    pub fn is_for(&self, group: &str, kind: &str) -> bool {
        let resource = &self.grant.cache.resource;
        resource.kind == kind && kinds::group(&resource.api_version) == group
    }
}

fn is_api_version(text: &str) -> bool {
    let version = text.split_once('/').map_or(text, |(_, version)| version);
    !text.starts_with('/')
        && !version.is_empty()
        && version.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// The entry whose informer would see the child. One that none sees could never be pruned.
fn entry_for<'a>(entries: &[&'a ChildKind], body: &Value, key: &Key) -> Result<&'a ChildKind, BadChild> {
    let sees = |entry: &&&ChildKind| {
        let cache = &entry.grant.cache;
        cache.resource.covers_namespace(key.namespace())
            && cache.selects_namespace(key.namespace())
            && (!cache.resource.has_selector()
                || Object::parse(body.to_string()).is_ok_and(|it| cache.resource.selects(&it)))
    };
    let allowed = || Vec::from_iter(entries.iter().map(|it| it.grant.cache.resource.to_string())).join(" and ");
    let entry = entries.iter().find(sees).ok_or_else(|| BadChild::Outside(allowed()))?;
    match entry.grant.check_readable(key.namespace()) {
        Ok(()) => Ok(entry),
        Err(ReadDenied::KindMissing) => Err(BadChild::KindMissing),
        Err(_) => Err(BadChild::NotSynced),
    }
}

/// Typed objects write a field that is not set as null, and an apply would take that for a value.
pub(super) fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}

fn clean_metadata(metadata: &mut Value, key: &Key) -> Result<(), BadChild> {
    let metadata = metadata.as_object_mut().ok_or(BadChild::Missing("metadata"))?;
    metadata.retain(|name, _| name != "namespace" && !SET_BY_SERVER.contains(&name.as_str()));
    metadata.extend(key.namespace().map(|namespace| ("namespace".to_owned(), namespace.into())));
    for (name, path) in [("labels", "metadata.labels"), ("annotations", "metadata.annotations")] {
        let map = metadata.entry(name).or_insert(json!({})).as_object_mut();
        let map =
            map.filter(|map| map.values().all(Value::is_string)).ok_or(BadChild::Type(path, "a map of strings"))?;
        // The host puts this one on the parent, whose labels are often copied.
        map.retain(|key, _| !key.starts_with(FINALIZER_PREFIX));
        if let Some(key) = map.keys().find(|key| key.starts_with(PREFIX)) {
            return Err(BadChild::Mark(quote(key)));
        }
    }
    let list = |name, path| match metadata.get(name) {
        None => Ok([].iter()),
        Some(value) => value.as_array().map(|list| list.iter()).ok_or(BadChild::Type(path, "a list")),
    };
    if list("ownerReferences", "metadata.ownerReferences")?.any(|owner| owner["controller"] == true) {
        return Err(BadChild::Owner);
    }
    let ours = list("finalizers", "metadata.finalizers")?.filter_map(Value::as_str).find(|it| it.starts_with(PREFIX));
    ours.map_or(Ok(()), |name| Err(BadChild::Mark(quote(name))))
}

/// The server keeps no `stringData`, so an apply could neither compare its keys nor take one away.
fn encode_string_data(secret: &mut Value) -> Result<(), BadChild> {
    let mut take = |name| {
        let map = secret.as_object_mut().and_then(|secret| secret.remove(name)).unwrap_or(json!({}));
        // A message of the server's could quote a value of the wrong type.
        serde_json::from_value::<std::collections::BTreeMap<String, String>>(map)
            .map_err(|_| BadChild::Type(name, "a map of strings"))
    };
    let mut data = take("data")?;
    data.extend(take("stringData")?.into_iter().map(|(key, text)| (key, STANDARD.encode(text))));
    if !data.is_empty() {
        secret["data"] = json!(data);
    }
    Ok(())
}

fn add_mark(body: &mut Value, mark: &Mark, parent: &Object) {
    let fields = mark::short_digest(field_names(body).as_bytes());
    let metadata = &mut body["metadata"];
    metadata["labels"][PARENT_LABEL] = mark::label_value(&mark.controller, parent.key()).into();
    metadata["annotations"][MARK_ANNOTATION] = serde_json::to_string(mark).unwrap_or_default().into();
    metadata["annotations"][FIELDS_ANNOTATION] = fields.into();
    if mark.owned {
        let mut owners = metadata["ownerReferences"].as_array().cloned().unwrap_or_default();
        owners.retain(|owner| owner["uid"] != *mark.parent_uid);
        owners.push(json!({
            "apiVersion": parent.api_version(),
            "kind": parent.kind(),
            "name": parent.key().name(),
            "uid": parent.uid(),
            "controller": true,
            "blockOwnerDeletion": true,
        }));
        metadata["ownerReferences"] = owners.into();
    }
}
