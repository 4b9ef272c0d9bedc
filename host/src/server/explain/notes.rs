//! What an answer says beside the events and runs: how far back it sees, and what keeps events from coming.

use kube_rewire_core::cache::{Grant, Phase};
use kube_rewire_core::object::{Key, Scope};
use kube_rewire_core::time::{Moment, rfc3339};

use super::views::WatchSnapshot;
use crate::manager::Services;
use crate::server::api::{Horizon, RecentEvents};

pub fn horizon(services: &Services, watches: &[WatchSnapshot]) -> Horizon {
    let started = services.started.unix_ms;
    let (decisions, runs) = services.journal.forgotten_until();
    let recent_events = watches.iter().map(|snapshot| RecentEvents {
        controller: snapshot.policy.info.controller.clone(),
        watch: snapshot.active.watch.name.clone(),
        count: snapshot.events.count(),
        since: snapshot.events.since().map(|at| rfc3339(at.unix_ms)),
    });
    Horizon {
        now: rfc3339(Moment::now().unix_ms),
        host_started_at: rfc3339(started),
        decisions_since: rfc3339(decisions.unwrap_or(started)),
        runs_since: rfc3339(runs.unwrap_or(started)),
        complete: decisions.is_none() && runs.is_none(),
        recent_events: recent_events.collect(),
    }
}

/// Why a cache lacks an object. The server is not asked, so the answer may name more than one possible reason.
pub fn why_not_cached(Grant { cache, .. }: &Grant, key: &Key) -> String {
    let resource = &cache.resource;
    let kind = &resource.kind;
    let selectors = [resource.labels.to_string(), resource.fields.to_string()];
    let selectors = selectors.into_iter().filter(|selector| !selector.is_empty()).collect::<Vec<_>>().join(",");
    let why = match (cache.phase(), cache.scope(), key.namespace()) {
        (Phase::Missing, ..) => format!("the cluster does not serve {kind} in {}", resource.api_version),
        (Phase::Listing, ..) => "the first list is not complete".to_owned(),
        (_, Some(Scope::Namespaced), None) => format!("a {kind} has a namespace, so ask for NAMESPACE/{key}"),
        (_, Some(Scope::Cluster), Some(_)) => format!("a {kind} has no namespace, so ask for {}", key.name()),
        (_, _, namespace) if !resource.covers_namespace(namespace) => {
            format!("`namespaces` lets in only {}", Vec::from_iter(resource.namespaces.iter().cloned()).join(", "))
        }
        (_, _, Some(namespace)) if cache.lacks(Some(namespace)) => {
            format!("the namespace {namespace} could not be listed, so it may well exist")
        }
        (_, _, Some(namespace)) if !cache.selects_namespace(Some(namespace)) => {
            format!("the namespace {namespace} does not match the `namespaceSelector` {}", resource.namespace_labels)
        }
        _ if !selectors.is_empty() => {
            format!("either it does not exist, or it does not match the selector {selectors}")
        }
        _ => "as far as the informer has seen, it does not exist".to_owned(),
    };
    format!("{kind} {key} is not in the cache: {why}")
}

/// What keeps a watch from seeing events at the moment.
pub fn trouble_notes(snapshot: &WatchSnapshot) -> Vec<String> {
    let name = &snapshot.active.watch.name;
    let mut notes = Vec::new();
    for Grant { cache, .. } in snapshot.active.spec.needs() {
        notes.extend(cache.trouble().map(|trouble| format!("watch {name:?}: {}", trouble.message)));
    }
    match snapshot.active.watch.backlog() {
        0 => {}
        count => notes.push(format!("watch {name:?}: {count} events wait for its plugins, and are not in this answer")),
    }
    notes
}
