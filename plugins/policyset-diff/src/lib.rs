//! Requests the policies that joined or left a PolicySet, or whose exclusions changed.

mod scan;

use std::borrow::Cow;

use kube_rewire_sdk::Json;
use kube_rewire_sdk::prelude::*;
use serde_json::Value;

const POLICIES: &str = "/spec/policies";
const EXCLUSIONS: &str = "/spec/exclusions";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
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
    let lacks = |side: &[(String, Value)], entry: &(String, Value)| {
        let namesakes = &side[side.partition_point(|other| other.0 < entry.0)..];
        !namesakes.iter().take_while(|other| other.0 == entry.0).any(|other| other == entry)
    };
    let went = old.iter().filter(|entry| lacks(&new, entry));
    let came = new.iter().filter(|entry| lacks(&old, entry));
    Ok(went.chain(came).map(|(name, _)| name.clone()).collect())
}

/// Each whole entry beside its `policyName`, sorted by that name.
fn exclusions(set: &Object) -> Result<Vec<(String, Value)>> {
    let mut entries = Vec::new();
    for (index, entry) in set.field::<Vec<Value>>(EXCLUSIONS)?.unwrap_or_default().into_iter().enumerate() {
        let name = match &entry["policyName"] {
            Value::String(name) => name.clone(),
            Value::Null if entry.is_object() => String::new(),
            _ => return Err(Error::new(format!("{set}: {EXCLUSIONS}/{index}/policyName: expected a string"))),
        };
        entries.push((name, entry));
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

kube_rewire_sdk::export!(mapper: PolicySetDiff);

#[cfg(test)]
mod tests;
