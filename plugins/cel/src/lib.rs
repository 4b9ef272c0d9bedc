mod check;
mod escapes;
mod field;
mod program;

use cel::Value;
use cel::objects::{Key, Map};
use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Parsed;
use program::Program;

const REFERENCE_MEMBERS: [&str; 2] = ["namespace", "name"];

/// Passes events, or makes requests, by a CEL expression.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
struct Cel {
    /// CEL over object, oldObject and event. It gives a boolean, or a list of names or of {namespace, name}.
    expression: Parsed<Program>,
}

impl Predicate for Cel {
    fn filter(&self, event: &Event) -> Result<bool> {
        match self.expression.run(event)? {
            Value::Bool(passes) => Ok(passes),
            other => Err(wrong(event, "a predicate's expression must give a boolean", &other)),
        }
    }
}

impl Mapper for Cel {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let items = match self.expression.run(event)? {
            Value::List(items) => items,
            other => return Err(wrong(event, "a mapper's expression must give a list", &other)),
        };
        let mut requests = Vec::new();
        for item in items.iter() {
            match item {
                Value::String(name) => requests.extend(event.object().siblings([name.as_str()])),
                Value::Map(reference) => requests.extend(follow(event, reference)?),
                other => return Err(wrong(event, "each element must be a name or {namespace, name}", other)),
            }
        }
        Ok(requests)
    }
}

/// As in Kubernetes' own references, one that has no `namespace` stays in the object's.
fn follow(event: &Event, reference: &Map) -> Result<Option<Request>> {
    let is_known = |key: &Key| matches!(key, Key::String(key) if REFERENCE_MEMBERS.contains(&key.as_str()));
    if let Some(key) = reference.map.keys().filter(|key| !is_known(key)).min() {
        let object = event.object();
        return Err(Error::new(format!(
            "{object}: an element has the member {key}, and takes only namespace and name"
        )));
    }
    let member = |name: &str| reference.map.get(&Key::from(name));
    let name = match member("name") {
        Some(Value::String(name)) => name,
        other => return Err(wrong(event, "an element's name must be a string", other.unwrap_or(&Value::Null))),
    };
    let namespace = match member("namespace") {
        None => event.object().namespace(),
        Some(Value::Null) => None,
        Some(Value::String(namespace)) => Some(namespace.to_string()),
        Some(other) => return Err(wrong(event, "an element's namespace must be a string or null", other)),
    };
    if let Some(namespace) = namespace.as_ref().filter(|namespace| namespace.contains('/')) {
        warn!("{}: skipped the namespace {namespace:?}: a key cannot hold a slash", event.object());
        return Ok(None);
    }
    let mut request = event.object().siblings([name.as_str()]).pop();
    if let Some(request) = &mut request {
        request.namespace = namespace;
    }
    Ok(request)
}

fn wrong(event: &Event, rule: &str, value: &Value) -> Error {
    Error::new(format!("{}: {rule}, and this is of the type {}", event.object(), value.type_of()))
}

kube_rewire_sdk::export!(predicate + mapper: Cel);

#[cfg(test)]
mod tests;
