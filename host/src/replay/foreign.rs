//! Skips the files of a folder that are not Kubernetes' at all, such as a `package.json` or a chart's `values.yaml`.
//!
//! A file's first document decides. A manifest with a mistake is still refused, and so is any file that is named outright.

use std::sync::Arc;

use kube_rewire_core::object::json;
use kube_rewire_input::{Error, Item};

#[derive(Default)]
pub struct ForeignFiles {
    /// The file that is being read, and whether it is foreign.
    current: Option<(Arc<str>, bool)>,
}

impl ForeignFiles {
    /// Whether to skip what was read from a file of a folder. It warns once for each file.
    pub fn skips(&mut self, read: &Result<Item, Error>) -> bool {
        let at = read.as_ref().map_or_else(|error| &error.at, |item| &item.at);
        let is_foreign = || read.as_ref().map_or_else(Error::is_no_object, is_foreign);
        if let Some((_, file_is_foreign)) = self.current.as_ref().filter(|(file, _)| *file == at.file) {
            return *file_is_foreign && is_foreign();
        }
        let skips = is_foreign();
        if skips {
            tracing::warn!("{at}: this is no Kubernetes object or watch event, and is skipped");
        }
        self.current = Some((at.file.clone(), skips));
        skips
    }
}

fn is_foreign(item: &Item) -> bool {
    // A `package.json` has a `type` too. Those of watch events and recordings are in capitals.
    if let Some(kind) = &item.kind {
        return item.object.is_none() && kind.contains(char::is_lowercase);
    }
    let members = json::members(item.object.as_deref().unwrap_or_default());
    let has = |name: &str| members.keys().any(|key| key.eq_ignore_ascii_case(name));
    match (has("apiVersion"), has("kind")) {
        (true, true) => false,
        (false, false) => {
            !has("metadata") || !json::members(members.get("metadata").unwrap_or(&"")).contains_key("name")
        }
        _ => !has("metadata") || members.get("kind") == Some(&r#""Kustomization""#),
    }
}
