//! What the parents' users and strangers do to the cluster.

use std::rc::Rc;

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::reconciler::{ITEMS, PARENTS, item_key, parent_key, source_key};
use super::server::{ITEM, PIN, SOURCE, Stored, WIDGET, manifest};
use crate::controller::apply::MARK_ANNOTATION;

/// It gives `None` if it finds nothing to act on.
pub type Act = fn(&mut Cluster) -> Option<()>;

pub const EDITS: [Act; 4] = [edit_parent, edit_parent, edit_parent, edit_source];

/// A seed turns each of these on or off.
pub const TROUBLES: [Act; 12] = [
    delete_parent,
    remake_parent,
    orphan_children,
    cross_selector,
    want_any_item,
    move_child,
    edit_status,
    edit_item,
    delete_item,
    create_item,
    copy_mark,
    remove_mark,
];

/// Creates a parent, or changes one of its fields.
pub fn edit_parent(cluster: &mut Cluster) -> Option<()> {
    let index = cluster.rng.u64(..PARENTS);
    let rng = &mut cluster.rng;
    let spec = json!({"wants": rng.u64(..8) << (3 * index), "size": rng.u8(..3), "mode": rng.u8(..6)});
    let name = ["wants", "wants", "size", "mode"][rng.usize(..4)];
    if let Some(parent) = cluster.server.get(WIDGET, &parent_key(index)) {
        return patch(cluster, "parent edited", &parent, &json!({"spec": {name: spec[name]}}));
    }
    let mut parent = manifest(WIDGET, &parent_key(index), &spec);
    parent["metadata"]["labels"] = json!({"on": "true"});
    create(cluster, "parent created", parent)
}

pub fn edit_source(cluster: &mut Cluster) -> Option<()> {
    let spec = json!({"allows": cluster.rng.u64(..1 << ITEMS) | cluster.rng.u64(..1 << ITEMS)});
    match cluster.server.get(SOURCE, &source_key()) {
        Some(source) => patch(cluster, "source edited", &source, &json!({"spec": spec})),
        None => create(cluster, "source created", manifest(SOURCE, &source_key(), &spec)),
    }
}

fn delete_parent(cluster: &mut Cluster) -> Option<()> {
    let parent = any(cluster, WIDGET)?;
    delete(cluster, "parent deleted", &parent)
}

/// Deletes a parent, and makes it again at once unless a finalizer keeps it.
fn remake_parent(cluster: &mut Cluster) -> Option<()> {
    let old = any(cluster, WIDGET)?;
    delete(cluster, "parent deleted", &old)?;
    let mut parent = manifest(WIDGET, old.object.key(), &old.value["spec"]);
    parent["metadata"]["labels"] = json!({"on": "true"});
    cluster.server.get(WIDGET, old.object.key()).is_none().then(|| create(cluster, "parent made again", parent))?
}

fn orphan_children(cluster: &mut Cluster) -> Option<()> {
    let parent = any(cluster, WIDGET).filter(|parent| !parent.object.deleting())?;
    cluster.ledger.orphaning.insert(parent.object.uid().into());
    let mut deletion = parent.finalizers_with("orphan", true);
    deletion["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z".into();
    patch(cluster, "orphaning delete", &parent, &deletion)
}

fn cross_selector(cluster: &mut Cluster) -> Option<()> {
    let parent = any(cluster, WIDGET)?;
    let label = parent.object.label("on").is_none().then_some("true");
    patch(cluster, "selector crossed", &parent, &json!({"metadata": {"labels": {"on": label}}}))
}

fn want_any_item(cluster: &mut Cluster) -> Option<()> {
    let parent = any(cluster, WIDGET)?;
    let wants = wants(&parent) | (1 << cluster.rng.u64(..ITEMS));
    patch(cluster, "another's child wanted", &parent, &json!({"spec": {"wants": wants}}))
}

/// Edits two parents, in either order.
fn move_child(cluster: &mut Cluster) -> Option<()> {
    let from = any(cluster, WIDGET)?;
    let to = any(cluster, WIDGET).filter(|to| !Rc::ptr_eq(to, &from))?;
    let bit = 1 << cluster.rng.choice(Vec::from_iter((0..ITEMS).filter(|index| wants(&from) & (1 << index) != 0)))?;
    let mut edits = [(&from, wants(&from) & !bit), (&to, wants(&to) | bit)];
    cluster.rng.shuffle(&mut edits);
    edits.iter().try_for_each(|(it, wants)| patch(cluster, "child moved", it, &json!({"spec": {"wants": wants}})))
}

fn edit_status(cluster: &mut Cluster) -> Option<()> {
    let parent = any(cluster, WIDGET)?;
    patch(cluster, "status edited", &parent, &json!({"status": {"count": 9}}))
}

fn edit_item(cluster: &mut Cluster) -> Option<()> {
    let item = any(cluster, ITEM).filter(|item| !item.object.deleting())?;
    let number = cluster.rng.u8(..3);
    let edit = match cluster.rng.u8(..5) {
        0 => json!({"spec": {"size": number}}),
        1 => json!({"spec": {"note": null}}),
        2 => json!({"spec": {"replicas": number}}),
        3 => json!({"status": {"ready": number}}),
        _ => item.finalizers_with(PIN, true),
    };
    patch(cluster, "item edited", &item, &edit)
}

fn delete_item(cluster: &mut Cluster) -> Option<()> {
    let item = any(cluster, ITEM)?;
    delete(cluster, "item deleted", &item)
}

/// Half of these have a controller of another kind.
fn create_item(cluster: &mut Cluster) -> Option<()> {
    let mut item = new_item(cluster)?;
    if cluster.rng.bool() {
        item["metadata"]["ownerReferences"] = json!([{"kind": "Other", "name": "o", "uid": "o", "controller": true}]);
    }
    create(cluster, "stranger's item", item)
}

fn copy_mark(cluster: &mut Cluster) -> Option<()> {
    let child = any(cluster, ITEM).filter(|item| cluster.ledger.parent_of(&item.object).is_some())?;
    let mut copy = new_item(cluster)?;
    for map in ["labels", "annotations"] {
        copy["metadata"][map] = child.value["metadata"][map].clone();
    }
    create(cluster, "mark copied", copy)
}

fn remove_mark(cluster: &mut Cluster) -> Option<()> {
    let item = any(cluster, ITEM).filter(|item| !item.object.deleting())?;
    let part =
        if cluster.rng.bool() { json!({"labels": null}) } else { json!({"annotations": {MARK_ANNOTATION: null}}) };
    cluster.ledger.disown(&item.object);
    patch(cluster, "mark edited away", &item, &json!({"metadata": part}))
}

fn wants(parent: &Stored) -> u64 {
    parent.value["spec"]["wants"].as_u64().unwrap()
}

fn any(cluster: &mut Cluster, kind: &str) -> Option<Rc<Stored>> {
    cluster.rng.choice(Vec::from_iter(cluster.server.all(kind).cloned()))
}

fn new_item(cluster: &mut Cluster) -> Option<Value> {
    let key = item_key(cluster.rng.u64(..ITEMS));
    cluster.server.get(ITEM, &key).is_none().then(|| manifest(ITEM, &key, &json!({"size": 9})))
}

fn create(cluster: &mut Cluster, what: &'static str, value: Value) -> Option<()> {
    let object = cluster.server.create(value);
    cluster.history.note(what, format_args!("{}", object.text()));
    Some(())
}

fn patch(cluster: &mut Cluster, what: &'static str, stored: &Stored, patch: &Value) -> Option<()> {
    let after = cluster.server.patch(&stored.object.kind(), stored.object.key(), patch).ok()?;
    cluster.history.note(what, format_args!("{} with {patch}, at {}", after.key(), after.resource_version()));
    Some(())
}

fn delete(cluster: &mut Cluster, what: &'static str, stored: &Stored) -> Option<()> {
    cluster.history.note(what, format_args!("{}", stored.object.key()));
    cluster.server.delete(&stored.object.kind(), stored.object.key(), &json!({})).ok()
}
