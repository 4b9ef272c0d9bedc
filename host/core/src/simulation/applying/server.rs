//! A make-believe API server with uids, resourceVersions, preconditions, finalizers and a garbage collector.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::object::{Key, Object};

pub const API_VERSION: &str = "test/v1";
/// The kinds of the parents, of their children, and of what reconcilers only read.
pub const WIDGET: &str = "Widget";
pub const ITEM: &str = "Item";
pub const SOURCE: &str = "Source";
/// The finalizer of a stranger, who takes it off in its own time.
pub const PIN: &str = "test/pin";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Conflict,
    NotFound,
    /// The request may have had its effect, or not.
    Failed,
}

pub type Answer<T> = Result<T, Refusal>;

/// One state of one object.
pub struct Stored {
    pub value: Value,
    pub object: Object,
}

/// An object before and after a write.
pub type Change = (Option<Rc<Stored>>, Option<Rc<Stored>>);

#[derive(Default)]
pub struct Server {
    objects: BTreeMap<String, BTreeMap<Key, Rc<Stored>>>,
    /// The first write has version 2.
    pub log: Vec<Change>,
    /// Whether each Item gets a default, so that it never equals what was applied.
    pub sets_defaults: bool,
}

pub fn manifest(kind: &str, key: &Key, spec: &Value) -> Value {
    let metadata = json!({"namespace": key.namespace(), "name": key.name()});
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
}

impl Stored {
    fn new(value: Value) -> Rc<Self> {
        Rc::new(Self { object: Object::parse(value.to_string()).unwrap(), value })
    }

    /// The entries of a list in its metadata.
    pub fn list(&self, name: &str) -> &[Value] {
        self.value["metadata"][name].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn finalizers_with(&self, name: &str, is_wanted: bool) -> Value {
        let others = self.list("finalizers").iter().filter(|other| *other != name).cloned();
        json!({"metadata": {"finalizers": Vec::from_iter(others.chain(is_wanted.then(|| name.into())))}})
    }
}

impl Server {
    pub fn version(&self) -> usize {
        self.log.len() + 1
    }

    pub fn get(&self, kind: &str, key: &Key) -> Option<Rc<Stored>> {
        self.objects.get(kind)?.get(key).cloned()
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &Rc<Stored>> {
        self.objects.get(kind).into_iter().flat_map(BTreeMap::values)
    }

    pub fn create(&mut self, mut value: Value) -> Object {
        value["metadata"]["uid"] = format!("u{}", self.version() + 1).into();
        if self.sets_defaults && value["kind"] == ITEM {
            value["spec"]["class"] = "default".into();
        }
        self.store(None, value)
    }

    /// A server-side apply. The fields that an earlier one may have set go away, unless `body` has them.
    pub fn apply(&mut self, kind: &str, key: &Key, mut body: Value, is_dry_run: bool) -> Answer<Object> {
        if self.get(kind, key).is_none() && kind == ITEM {
            return if body["metadata"]["uid"].is_null() { Ok(self.create(body)) } else { Err(Refusal::Conflict) };
        }
        if kind == ITEM {
            body["spec"]["note"] = body["spec"]["note"].take();
            body["metadata"]["ownerReferences"] = body["metadata"]["ownerReferences"].take();
        }
        match is_dry_run {
            true => self.patched(kind, key, &body).map(|(_, value)| Stored::new(value).object.clone()),
            false => self.patch(kind, key, &body),
        }
    }

    /// A merge patch. A uid or a resourceVersion in it is a precondition.
    pub fn patch(&mut self, kind: &str, key: &Key, patch: &Value) -> Answer<Object> {
        let (old, value) = self.patched(kind, key, patch)?;
        if value == old.value {
            Ok(old.object.clone())
        } else if old.object.deleting() && value["metadata"]["finalizers"].as_array().is_none_or(Vec::is_empty) {
            // Kubernetes stores no state without the last finalizer. It answers with one, under the old version.
            self.remove(old);
            Ok(Stored::new(value).object.clone())
        } else {
            Ok(self.store(Some(old), value))
        }
    }

    pub fn delete(&mut self, kind: &str, key: &Key, preconditions: &Value) -> Answer<()> {
        let (old, _) = self.patched(kind, key, &json!({"metadata": preconditions}))?;
        if old.list("finalizers").is_empty() {
            self.remove(old);
            return Ok(());
        }
        self.patch(kind, key, &json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}})).map(drop)
    }

    /// One write of the garbage collector, or of the stranger with a finalizer. Returns whether any was due.
    pub fn collect_garbage(&mut self) -> bool {
        let owner_of = |item: &Stored| {
            let reference = item.list("ownerReferences").iter().find(|owner| owner["kind"] == WIDGET)?;
            Some(self.all(WIDGET).find(|widget| reference["uid"] == *widget.object.uid()))
        };
        let is_orphaning = |widget: &&Rc<Stored>| widget.object.deleting() && widget.object.has_finalizer("orphan");
        // Each gives the patch that is due, or no patch for a delete.
        let for_item = |item: &Rc<Stored>| match owner_of(item) {
            Some(Some(owner)) if is_orphaning(&owner) => Some(Some(json!({"metadata": {"ownerReferences": null}}))),
            _ if item.object.deleting() => Some(Some(item.finalizers_with(PIN, false))),
            Some(None) => Some(None),
            _ => None,
        };
        let due = self.all(ITEM).find_map(|item| Some((item.clone(), for_item(item)?))).or_else(|| {
            let widget = self.all(WIDGET).find(is_orphaning)?;
            Some((widget.clone(), Some(widget.finalizers_with("orphan", false))))
        });
        let Some((stored, patch)) = due else { return false };
        match patch {
            Some(patch) => drop(self.patch(&stored.object.kind(), stored.object.key(), &patch).unwrap()),
            None => self.delete(ITEM, stored.object.key(), &json!({})).unwrap(),
        }
        true
    }

    fn patched(&self, kind: &str, key: &Key, patch: &Value) -> Answer<(Rc<Stored>, Value)> {
        let old = self.get(kind, key).ok_or(Refusal::NotFound)?;
        let holds = |name: &&str| patch["metadata"].get(name).is_none_or(|it| *it == old.value["metadata"][name]);
        if !["uid", "resourceVersion"].iter().all(holds) {
            return Err(Refusal::Conflict);
        }
        let mut value = old.value.clone();
        merge(&mut value, patch);
        Ok((old, value))
    }

    fn store(&mut self, old: Option<Rc<Stored>>, mut value: Value) -> Object {
        value["metadata"]["resourceVersion"] = (self.version() + 1).to_string().into();
        let new = Stored::new(value);
        let object = new.object.clone();
        self.objects.entry(object.kind().into()).or_default().insert(object.key().clone(), new.clone());
        self.log.push((old, Some(new)));
        object
    }

    fn remove(&mut self, old: Rc<Stored>) {
        self.objects.get_mut(&*old.object.kind()).unwrap().remove(old.object.key());
        self.log.push((Some(old), None));
    }
}

fn merge(into: &mut Value, patch: &Value) {
    let Some(members) = patch.as_object() else { return into.clone_from(patch) };
    if !into.is_object() {
        *into = json!({});
    }
    for (name, member) in members {
        match member {
            Value::Null => drop(into.as_object_mut().unwrap().remove(name)),
            _ => merge(&mut into[name], member),
        }
    }
}
