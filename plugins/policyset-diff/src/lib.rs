mod scan;

use std::borrow::Cow;

use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::{Describe, Json};
use serde_json::{Map, Value};

const POLICIES: &str = "/spec/policies";
const EXCLUSIONS: &str = "/spec/exclusions";

/// Requests the policies that joined or left a PolicySet, or whose exclusions changed.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(looks_at(POLICIES), looks_at(EXCLUSIONS))]
struct PolicySetDiff {}

/// A name that borrows from the list's text, unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl Mapper for PolicySetDiff {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let set = event.object();
        let Some(old) = event.old() else { return Ok(set.siblings(names(set.json(POLICIES).as_ref())?)) };
        let mut changed = changed_policies(old.json(POLICIES).as_ref(), set.json(POLICIES).as_ref())?;
        if event.changed(EXCLUSIONS) {
            changed.extend(changed_exclusions(old, set)?);
        }
        Ok(set.siblings(changed))
    }
}

fn names<'a>(list: Option<&'a Json>) -> Result<Vec<Cow<'a, str>>> {
    let names: Vec<Name> = list.map(Json::parse).transpose()?.unwrap_or_default();
    Ok(names.into_iter().map(|name| name.0).collect())
}

/// The names that are in exactly one of the lists.
fn changed_policies(old: Option<&Json>, new: Option<&Json>) -> Result<Vec<String>> {
    if let Some(names) = old.zip(new).and_then(|(old, new)| scan::small_edit(old.as_bytes(), new.as_bytes())) {
        return Ok(names);
    }
    let (mut old, mut new) = (names(old)?, names(new)?);
    old.sort_unstable();
    new.sort_unstable();
    let left = old.iter().filter(|name| new.binary_search(name).is_err());
    let joined = new.iter().filter(|name| old.binary_search(name).is_err());
    Ok(left.chain(joined).map(|name| name.to_string()).collect())
}

/// The `policyName` of each entry that has no equal on the other side.
fn changed_exclusions(old: &Object, new: &Object) -> Result<Vec<String>> {
    let (old, new) = (exclusions(old)?, exclusions(new)?);
    let mut names = Vec::new();
    for (side, other) in [(&old, &new), (&new, &old)] {
        let has =
            |name: &str, entry: &Value| other.get(name).and_then(Value::as_array).is_some_and(|it| it.contains(entry));
        for (name, entries) in side {
            if entries.as_array().is_some_and(|entries| !entries.iter().all(|entry| has(name, entry))) {
                names.push(name.clone());
            }
        }
    }
    Ok(names)
}

/// For each `policyName`, the list of its whole entries.
fn exclusions(set: &Object) -> Result<Map<String, Value>> {
    let mut by_name = Map::new();
    for (index, entry) in set.field::<Vec<Value>>(EXCLUSIONS)?.unwrap_or_default().into_iter().enumerate() {
        let name = match &entry["policyName"] {
            Value::String(name) => name.clone(),
            Value::Null if entry.is_object() => String::new(),
            _ => return Err(Error::new(format!("{set}: {EXCLUSIONS}/{index}/policyName: expected a string"))),
        };
        match by_name.get_mut(&name).and_then(Value::as_array_mut) {
            Some(entries) => entries.push(entry),
            None => _ = by_name.insert(name, Value::Array(vec![entry])),
        }
    }
    Ok(by_name)
}

kube_rewire_sdk::export!(mapper: PolicySetDiff);

#[cfg(test)]
mod tests;
