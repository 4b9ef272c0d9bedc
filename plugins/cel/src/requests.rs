//! Turns what a mapper's expression gives into requests.

use std::time::Duration;

use cel::Value;
use cel::objects::{Key, Map};
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::syntax::duration;

use crate::json::wrong;

const MEMBERS: [&str; 4] = ["namespace", "name", "after", "priority"];

pub fn from_list(object: &Object, list: &Value) -> Result<Vec<Request>, String> {
    let Value::List(elements) = list else { return Err(wrong("a mapper's expression must give a list", list)) };
    let mut requests = Vec::new();
    for element in elements.iter() {
        match element {
            Value::String(name) => requests.extend(object.siblings([name.as_str()])),
            Value::Map(members) => requests.extend(from_members(object, members)?),
            other => return Err(wrong("each element must be a name or {namespace, name}", other)),
        }
    }
    Ok(requests)
}

/// Checks one member of a request, and its value if that is known.
pub fn check_member(key: &Value, value: Option<&Value>) -> Result<(), String> {
    let member = match key {
        Value::String(member) if MEMBERS.contains(&member.as_str()) => member.as_str(),
        _ => return Err(unknown(key)),
    };
    value.map_or(Ok(()), |value| match member {
        "namespace" => namespace(value).map(drop),
        "name" => name(value).map(drop),
        "after" => after(value).map(drop),
        _ => priority(value).map(drop),
    })
}

/// As in Kubernetes' own references, one that has no `namespace` stays in the object's.
fn from_members(object: &Object, members: &Map) -> Result<Option<Request>, String> {
    let is_known = |key: &Key| matches!(key, Key::String(key) if MEMBERS.contains(&key.as_str()));
    if let Some(key) = members.map.keys().filter(|key| !is_known(key)).min() {
        return Err(unknown(&key.into()));
    }
    let member = |name: &str| members.map.get(&Key::from(name));
    let name = name(member("name").unwrap_or(&Value::Null))?;
    let namespace = member("namespace").map_or_else(|| Ok(object.namespace()), namespace)?;
    let after = after(member("after").unwrap_or(&Value::Null))?;
    let priority = priority(member("priority").unwrap_or(&Value::Null))?;
    if let Some(namespace) = namespace.as_ref().filter(|namespace| namespace.contains('/')) {
        warn!("{object}: skipped the namespace {namespace:?}: a key cannot hold a slash");
        return Ok(None);
    }
    let Some(mut request) = object.siblings([name]).pop() else { return Ok(None) };
    request.namespace = namespace;
    request.priority = priority;
    Ok(Some(request.after(after)))
}

fn unknown(key: &Value) -> String {
    let key = TryInto::<Key>::try_into(key.clone()).map_or_else(|key| key.type_of().to_string(), |key| key.to_string());
    format!("an element has the member {key}, and takes only namespace, name, after and priority")
}

fn name(value: &Value) -> Result<&str, String> {
    match value {
        Value::String(name) => Ok(name),
        other => Err(wrong("an element's name must be a string", other)),
    }
}

fn namespace(value: &Value) -> Result<Option<String>, String> {
    match value {
        Value::Null => Ok(None),
        Value::String(namespace) => Ok(Some(namespace.to_string())),
        other => Err(wrong("an element's namespace must be a string or null", other)),
    }
}

/// A negative duration is a time that has passed, so the request is due at once.
fn after(value: &Value) -> Result<Duration, String> {
    match value {
        Value::Null => Ok(Duration::ZERO),
        Value::Duration(after) => Ok(after.to_std().unwrap_or_default()),
        Value::String(text) => duration::parse(text).map_err(|error| format!("an element's after: {error}")),
        other => Err(wrong("an element's after must be a duration", other)),
    }
}

fn priority(value: &Value) -> Result<Option<i32>, String> {
    let priority = match value {
        Value::Null => return Ok(None),
        Value::Int(priority) => i128::from(*priority),
        Value::UInt(priority) => i128::from(*priority),
        other => return Err(wrong("an element's priority must be an integer", other)),
    };
    priority
        .try_into()
        .map(Some)
        .map_err(|_| format!("an element's priority must fit 32 bits, and {priority} does not"))
}
