//! What should exist for a Widget. A run asks it of the caches, and the check at rest asks it of the server.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::server::{ITEM, SOURCE, manifest};
use crate::controller::apply::Desired;
use crate::object::{Key, Object, Path};

pub const PARENTS: u64 = 3;
/// Each parent usually picks among three Items of its own.
pub const ITEMS: u64 = 3 * PARENTS;
/// The parents' selector.
pub const SELECTOR: &str = "on=true";
/// All that is read of a parent, and of the Source.
pub const READ_PATH: &str = "/spec";

/// The values of a Widget's `spec.mode`. Any other gives children and no status.
pub const READS_SOURCE: u64 = 0;
pub const COUNTS_CHILDREN: u64 = 1;
pub const GIVES_ONLY_STATUS: u64 = 2;
pub const FAILS: u64 = 3;

pub fn parent_key(index: u64) -> Key {
    Key::new(Some("home"), &format!("p{index}")).unwrap()
}

/// Every third Item lies where no parent can own it.
pub fn item_key(index: u64) -> Key {
    Key::new(Some(if index % 3 == 2 { "away" } else { "home" }), &format!("i{index}")).unwrap()
}

pub fn source_key() -> Key {
    Key::new(Some("home"), "source").unwrap()
}

pub struct Reply {
    /// Each child's `spec`.
    pub children: Option<BTreeMap<Key, Value>>,
    pub status: Option<Value>,
}

/// Gives `None` for an error. `get` takes a kind, a key, and the path that will be looked at.
pub fn reconcile(parent: &Object, mut get: impl FnMut(&str, Key, &str) -> Option<Object>) -> Option<Reply> {
    let [mut wants, size, mode] = numbers(parent, ["wants", "size", "mode"]);
    match mode {
        FAILS => return None,
        GIVES_ONLY_STATUS => return Some(Reply { children: None, status: Some(json!({"count": size})) }),
        READS_SOURCE => wants &= get(SOURCE, source_key(), READ_PATH).map_or(0, |it| numbers(&it, ["allows"])[0]),
        _ => {}
    }
    let spec = if size == 0 { json!({"size": size, "note": "empty"}) } else { json!({"size": size}) };
    let wanted = (0..ITEMS).filter(|index| wants & (1 << index) != 0);
    let children = BTreeMap::from_iter(wanted.map(|index| (item_key(index), spec.clone())));
    let status = (mode == COUNTS_CHILDREN)
        .then(|| json!({"count": children.keys().filter_map(|key| get(ITEM, key.clone(), "/metadata/uid")).count()}));
    Some(Reply { children: Some(children), status })
}

fn numbers<const N: usize>(object: &Object, names: [&str; N]) -> [u64; N] {
    names.map(|name| object.field(&Path::parse(format!("{READ_PATH}/{name}")).unwrap()).unwrap().parse().unwrap())
}

impl Reply {
    pub fn desired(&self) -> Desired {
        let list = |all: &BTreeMap<Key, Value>| Value::from_iter(all.iter().map(|(key, it)| manifest(ITEM, key, it)));
        Desired {
            children: self.children.as_ref().map(|children| list(children).to_string()),
            status: self.status.as_ref().map(Value::to_string),
        }
    }
}
