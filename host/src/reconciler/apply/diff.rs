//! The fields that a change alters. A Secret's values never show.

use kube_rewire_core::object::{Object, Path, SECRET_PATHS, changed_paths, kinds};
use serde::Serialize;
use serde_json::{Value, json};

use super::changes::Change;

const MAX_PATHS: usize = 200;
/// The most of one value that a text shows, in bytes.
const MAX_SHOWN: usize = 300;
const HIDDEN: &str = "(hidden)";
/// What the server or the host keeps for itself, and nobody planned.
const BOOKKEEPING: [&str; 7] = [
    "/metadata/uid",
    "/metadata/creationTimestamp",
    "/metadata/generation",
    "/metadata/managedFields",
    "/metadata/labels/kube-rewire~1",
    "/metadata/annotations/kube-rewire~1",
    "/metadata/ownerReferences",
];

/// A value is null where the path is absent.
#[derive(Serialize)]
pub struct Difference {
    pub path: String,
    before: Value,
    after: Value,
}

impl Difference {
    /// What a create or an update writes.
    pub fn written_by(Change { before, after, .. }: &Change) -> Vec<Self> {
        after.iter().flat_map(|after| diff(before.clone().or_else(|| bare(after)), after)).collect()
    }

    /// What is lost with `object`.
    pub fn lost_with(object: &Object) -> Vec<Self> {
        bare(object).iter().flat_map(|nothing| diff(Some(object.clone()), nothing)).collect()
    }

    /// The values before and after as JSON, cut to a length that people can read.
    pub fn texts(&self) -> [Option<String>; 2] {
        [&self.before, &self.after].map(|value| {
            let text = Some(value).filter(|value| !value.is_null())?.to_string();
            let more = if text.len() > MAX_SHOWN { "…" } else { "" };
            Some(format!("{}{more}", &text[..text.floor_char_boundary(MAX_SHOWN)]))
        })
    }
}

/// Nothing but what names `object`.
fn bare(object: &Object) -> Option<Object> {
    let mut metadata = json!({"name": object.key().name()});
    object.key().namespace().iter().for_each(|namespace| metadata["namespace"] = (*namespace).into());
    Object::parse(json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": metadata}).to_string())
        .ok()
}

fn diff(before: Option<Object>, after: &Object) -> Vec<Difference> {
    let Some(before) = before else { return Vec::new() };
    let is_secret = kinds::is_secret(&after.api_version(), &after.kind());
    let paths = changed_paths(&before, after, MAX_PATHS).into_iter();
    let difference = |text: String| {
        // A key may be spelled `*`. Such a path has no single value to show.
        let path = Path::parse(text.as_str()).ok()?;
        let is_hidden = is_secret && SECRET_PATHS.iter().any(|secret| path.overlaps(secret));
        let [before, after] = [&before, after].map(|object| match object.field(&path) {
            Some(_) if is_hidden => HIDDEN.into(),
            value => value.and_then(|value| serde_json::from_str(value).ok()).unwrap_or_default(),
        });
        Some(Difference { path: text, before, after })
    };
    paths.filter(|path| !BOOKKEEPING.iter().any(|kept| path.starts_with(kept))).filter_map(difference).collect()
}
