//! Paths that a plugin looks at, and that never reach the cache.

use kube_rewire_core::object::Path;
use kube_rewire_sandbox::LookedAt;

use super::subject::{Subject, Warning};
use crate::config::PluginUse;

pub fn removed(subject: &Subject<'_>) -> Vec<Warning> {
    let paths = subject.described.iter().flat_map(|(used, it)| it.paths.iter().map(move |path| (*used, path)));
    paths.filter_map(|(used, path)| warning(subject, used, path)).collect()
}

fn warning(subject: &Subject<'_>, used: &PluginUse, LookedAt { path, of }: &LookedAt) -> Option<Warning> {
    let mut reads = subject.watch.logic.mapper_reads.iter().map(|read| &read.resource);
    let resource = match of {
        Some(of) => reads.find(|read| read.is(&of.api_version, &of.kind))?,
        None => &subject.watch.resource,
    };
    let kind = &resource.kind;
    let path = Path::parse(path).ok()?;
    let is_metadata = matches!(path.segments().next(), None | Some("metadata" | "apiVersion" | "kind" | "*"));
    let (cause, remedy) = match resource.drop.iter().find(|dropped| dropped.covers(&path)) {
        Some(dropped) => (format!("`drop` removes {dropped}"), format!("set `drop` on {kind} without {dropped}")),
        None if resource.metadata_only && !is_metadata => {
            ("`metadataOnly` leaves it out".into(), format!("remove `metadataOnly` from {kind}"))
        }
        None => return None,
    };
    let message = format!("{} looks at {path} of {kind}, but {cause}, so whatever is there will be missed", used.name);
    Some(subject.warn(&used.at, "removed-path", message, remedy))
}
