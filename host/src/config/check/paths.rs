//! Paths that a bundled plugin looks at, and that never reach the cache.

use kube_rewire_core::object::{Path, Resource};

use super::{Subject, Warning, uses};
use crate::config::PluginUse;

pub fn removed(subject: &Subject<'_>) -> Vec<Warning> {
    let Subject { watch, .. } = subject;
    let predicates = uses(subject.predicates()).into_iter().map(|(used, _)| used);
    let needs = predicates
        .chain(&watch.logic.mapper)
        .flat_map(|used| needs(subject, used).into_iter().map(|need| (&used.at, used.name.as_str(), need)));
    let default_owner =
        watch.logic.mapper.is_none().then_some((&watch.at, "owner", (&watch.resource, "/metadata/ownerReferences")));
    let warnings = needs.chain(default_owner).filter_map(|(at, plugin, (resource, path))| {
        let path = Path::parse(path).ok()?;
        let is_metadata = matches!(path.segments().next(), None | Some("metadata" | "apiVersion" | "kind" | "*"));
        let (cause, remedy) = match resource.drop.iter().find(|dropped| dropped.covers(&path)) {
            Some(dropped) => {
                (format!("`drop` removes {dropped}"), format!("set `drop` on {} without {dropped}", resource.kind))
            }
            None if resource.metadata_only && !is_metadata => {
                ("`metadataOnly` leaves it out".into(), format!("remove `metadataOnly` from {}", resource.kind))
            }
            None => return None,
        };
        let message =
            format!("{plugin} looks at {path} of {}, but {cause}, so whatever is there will be missed", resource.kind);
        Some(subject.warn(at, "removed-path", message, remedy))
    });
    warnings.collect()
}

/// Each path that a use reads, with the cache that it reads it from.
fn needs<'a>(subject: &Subject<'a>, used: &'a PluginUse) -> Vec<(&'a Resource, &'a str)> {
    let (own, setting) = (&subject.watch.resource, |name: &str| used.settings[name].as_str());
    let read = |kind: Option<&str>| {
        subject.watch.logic.mapper_reads.iter().map(|read| &read.resource).find(|read| Some(&*read.kind) == kind)
    };
    let paths: Vec<&str> = match subject.bundled(used).unwrap_or_default() {
        "generation-changed" => vec!["/metadata/generation"],
        "labels-changed" | "label-selector" | "placement-decision" => vec!["/metadata/labels"],
        "annotations-changed" => vec!["/metadata/annotations"],
        "owner" => vec!["/metadata/ownerReferences"],
        "policyset-diff" => vec!["/spec/policies", "/spec/exclusions"],
        "field-changed" => {
            used.settings["paths"].as_array().into_iter().flatten().filter_map(|path| path.as_str()).collect()
        }
        "field-ref" => Vec::from_iter(setting("path")),
        "rescan-due" => setting("timestamp").into_iter().chain(setting("observedGeneration")).collect(),
        _ => Vec::new(),
    };
    let of_reads: Vec<_> = match subject.bundled(used).unwrap_or_default() {
        "referenced-by" => Vec::from_iter(read(setting("kind")).zip(setting("path"))),
        "placement-decision" => read(Some("PlacementBinding"))
            .into_iter()
            .flat_map(|read| [(read, "/placementRef"), (read, "/subjects")])
            .collect(),
        _ => Vec::new(),
    };
    paths.into_iter().map(|path| (own, path)).chain(of_reads).collect()
}
