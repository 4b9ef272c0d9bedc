//! The mark on a child, and the finalizer on a parent. Clusters store both, so their form never changes.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::object::{Key, Object, kinds};

/// All that the host puts on objects starts with this.
pub(super) const PREFIX: &str = "kube-rewire/";
/// Its value stands for a controller and one of its keys.
pub const PARENT_LABEL: &str = "kube-rewire/parent";
/// Its value is a [`Mark`], as JSON.
pub const MARK_ANNOTATION: &str = "kube-rewire/mark";
/// A digest of the names of the fields that were applied, and of none of their values.
pub(super) const FIELDS_ANNOTATION: &str = "kube-rewire/fields";
pub(super) const FINALIZER_PREFIX: &str = "kube-rewire/finalize-";
/// The longest controller's name that a finalizer and a label hold as it is.
const MAX_SLUG: usize = 48;

/// Names an object, in any version of its kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

/// Says whose child an object is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mark {
    pub controller: String,
    pub parent: ObjectId,
    pub parent_uid: String,
    /// The object that it is on. On any other, it is a copy and counts for nothing.
    pub child: ObjectId,
    /// Whether the child was given an owner reference to its parent.
    pub owned: bool,
}

impl ObjectId {
    pub fn new(api_version: &str, kind: &str, key: &Key) -> Self {
        let namespace = key.namespace().map(str::to_owned);
        Self { group: kinds::group(api_version).into(), kind: kind.into(), namespace, name: key.name().into() }
    }

    pub fn of(object: &Object) -> Self {
        Self::new(&object.api_version(), &object.kind(), object.key())
    }

    pub fn key(&self) -> Option<Key> {
        Key::new(self.namespace.as_deref(), &self.name).ok()
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        write!(f, "{} {namespace}{}", self.kind, self.name)
    }
}

impl Mark {
    /// The object's mark, unless it has none, or a copied or a partial one.
    pub fn of(object: &Object) -> Option<Self> {
        let label = object.label(PARENT_LABEL)?;
        let mark: Self = serde_json::from_str(&object.annotation(MARK_ANNOTATION)?).ok()?;
        let is_whole =
            mark.child == ObjectId::of(object) && label == label_value(&mark.controller, &mark.parent.key()?);
        is_whole.then_some(mark)
    }

    /// Whether its parent has this name, whatever its uid.
    pub fn names(&self, controller: &str, parent: &ObjectId) -> bool {
        self.controller == controller && self.parent == *parent
    }

    pub fn belongs_to(&self, controller: &str, parent: &Object) -> bool {
        self.names(controller, &ObjectId::of(parent)) && self.parent_uid == parent.uid()
    }
}

/// The label that a key's children have, as a selector.
pub fn parent_label(controller: &str, parent: &Key) -> String {
    format!("{PARENT_LABEL}={}", label_value(controller, parent))
}

pub(super) fn label_value(controller: &str, parent: &Key) -> String {
    short_digest(format!("{controller}\n{parent}").as_bytes())
}

/// The name of a controller's finalizer. The parents that have it have a label of that name too.
pub fn finalizer(controller: &str) -> String {
    format!("{FINALIZER_PREFIX}{}", slug(controller))
}

/// A controller's name in the form that labels, finalizers and a ConfigMap's keys allow.
pub fn slug(controller: &str) -> String {
    let is_allowed = |c: &char| c.is_ascii_alphanumeric() || *c == '-';
    let allowed = String::from_iter(controller.chars().filter(is_allowed).take(MAX_SLUG));
    if allowed == controller && !allowed.ends_with('-') {
        return allowed;
    }
    format!("{}_{}", &allowed[..allowed.len().min(MAX_SLUG - 13)], &short_digest(controller.as_bytes())[..12])
}

pub(super) fn short_digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

pub(super) fn metadata(object: &Object) -> Value {
    let text = crate::object::json::members(object.text()).get("metadata").copied();
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

/// A merge patch that takes the mark off `child`, and its reference to the parent. It fails if the child has changed.
pub fn without_mark(child: &Object, mark: &Mark) -> Value {
    let mut owners = metadata(child)["ownerReferences"].as_array().cloned().unwrap_or_default();
    owners.retain(|owner| owner["uid"] != *mark.parent_uid);
    json!({"metadata": {
        "resourceVersion": child.resource_version(),
        "labels": {PARENT_LABEL: null},
        "annotations": {MARK_ANNOTATION: null, FIELDS_ANNOTATION: null},
        "ownerReferences": Some(owners).filter(|owners| !owners.is_empty()),
    }})
}

/// A merge patch that takes a controller's finalizer and its label off `parent`. It fails if the parent has changed.
pub fn without_finalizer(parent: &Object, controller: &str) -> Value {
    finalizer_patch(parent, controller, false)
}

/// A merge patch that puts them on.
pub fn with_finalizer(parent: &Object, controller: &str) -> Value {
    finalizer_patch(parent, controller, true)
}

fn finalizer_patch(parent: &Object, controller: &str, is_wanted: bool) -> Value {
    let name = finalizer(controller);
    let mut finalizers = metadata(parent)["finalizers"].as_array().cloned().unwrap_or_default();
    finalizers.retain(|other| *other != *name);
    finalizers.extend(is_wanted.then(|| name.as_str().into()));
    let labels = json!({name: is_wanted.then_some("true")});
    json!({"metadata": {"resourceVersion": parent.resource_version(), "finalizers": finalizers, "labels": labels}})
}
