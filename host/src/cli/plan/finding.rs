//! One line of a plan, with its diff. A Secret's values never show.

use kube_rewire_core::journal::ChangeAction;
use kube_rewire_core::object::{Key, Object, Path, SECRET_PATHS, changed_paths, kinds};
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::output::Output;
use crate::reconciler::apply::Change;

const MAX_PATHS: usize = 200;
/// The most of one value that the text shows, in bytes.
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

#[derive(Serialize)]
pub struct Finding<'a> {
    controller: &'a str,
    parent: &'a Key,
    action: ChangeAction,
    object: Named<'a>,
    why: &'a str,
    diff: Vec<Difference>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Named<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
}

/// A value is null where the path is absent.
#[derive(Serialize)]
struct Difference {
    path: String,
    before: Value,
    after: Value,
}

impl<'a> Finding<'a> {
    pub fn new(controller: &'a str, parent: &'a Key, change: &'a Change) -> Self {
        let Change { action, api_version, object: id, why, before, after } = change;
        let object = Named { api_version, kind: &id.kind, namespace: id.namespace.as_deref(), name: &id.name };
        let diff = after.iter().flat_map(|after| diff(before.clone().or_else(|| bare(after)), after)).collect();
        Self { controller, parent, action: *action, object, why, diff }
    }

    pub fn print(&self, out: &mut Output) {
        let Named { kind, namespace, name, .. } = self.object;
        let object = crate::cli::show::key_text(namespace, name);
        out.line(format_args!("{} {kind} {object}, for {}: {}", self.action.as_str(), self.parent, self.why));
        for Difference { path, before, after } in &self.diff {
            for (sign, value) in [('-', before), ('+', after)].into_iter().filter(|(_, value)| !value.is_null()) {
                let text = value.to_string();
                let more = if text.len() > MAX_SHOWN { "…" } else { "" };
                out.line(format_args!("  {sign} {path}: {}{more}", &text[..text.floor_char_boundary(MAX_SHOWN)]));
            }
        }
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
