//! Compares what is to be applied with what the server has.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::object::Object;

/// These hashes stay in memory. They are seeded anew in each process.
pub(super) fn hash(value: impl Hash) -> u64 {
    static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    HASHER.hash_one(value)
}

pub(super) fn decode(object: &Object) -> Value {
    serde_json::from_str(object.text()).unwrap_or_default()
}

/// The part of `object` that an apply of `body` could change. If it equals `body`, the apply would change nothing.
///
/// It takes each top-level field whole, since an apply also removes what a stranger has added to an atomic map or list.
pub(super) fn applied_part(object: &Value, body: &Value) -> Value {
    let pick = |from: &Value, names: &Value| {
        let names = names.as_object().into_iter().flat_map(Map::keys);
        Value::Object(names.map(|name| (name.clone(), from[name].clone())).collect())
    };
    let mut part = pick(object, body);
    part["metadata"] = pick(&object["metadata"], &body["metadata"]);
    for map in ["labels", "annotations"].into_iter().filter(|map| body["metadata"].get(map).is_some()) {
        part["metadata"][map] = pick(&object["metadata"][map], &body["metadata"][map]);
    }
    part
}

/// The names of all fields in `value`, as one text. It changes when a reply drops a field, and tells no value.
pub(super) fn field_names(value: &Value) -> String {
    match value {
        Value::Object(members) => {
            let mut names =
                Vec::from_iter(members.iter().map(|(name, value)| format!("{name:?}{}", field_names(value))));
            names.sort_unstable();
            format!("{{{}}}", names.concat())
        }
        Value::Array(items) => format!("[{}]", String::from_iter(items.iter().map(field_names))),
        _ => ".".into(),
    }
}

/// Whether two states differ in nothing but the server's bookkeeping.
pub fn same_content(a: &Object, b: &Object) -> bool {
    let [a, b] = [a, b].map(|object| {
        let mut value = decode(object);
        if let Some(metadata) = value["metadata"].as_object_mut() {
            metadata.retain(|name, _| !["managedFields", "resourceVersion", "generation"].contains(&name.as_str()));
        }
        value
    });
    a == b
}

/// A guess at what an apply of `body` makes of `object`, where no server can be asked.
pub fn merged(object: Option<&Object>, body: &Value) -> Value {
    fn merge(into: &mut Value, value: &Value) {
        let is_empty = [Value::from(""), Value::Array(Vec::new()), Value::Object(Map::new())].contains(value);
        match (into, value) {
            (Value::Object(into), Value::Object(members)) => {
                for (name, member) in members {
                    merge(into.entry(name).or_insert(Value::Null), member);
                }
                into.retain(|name, member| !member.is_null() || !members.contains_key(name));
            }
            (Value::Array(into), Value::Array(items)) if into.len() == items.len() => {
                into.iter_mut().zip(items).for_each(|(into, item)| merge(into, item));
            }
            // The server leaves most empty values out.
            (Value::Null, _) if is_empty => {}
            (into, _) => *into = value.clone(),
        }
    }
    let mut result = object.map(decode).unwrap_or_default();
    merge(&mut result, body);
    result
}
