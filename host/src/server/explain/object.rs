//! From an object's end: what each watch of its kind made of its events.

use std::collections::HashMap;

use kube_rewire_core::journal::Entry;
use kube_rewire_core::object::Key;
use kube_rewire_core::text::suggest;

use super::views::{self, WatchSnapshot};
use super::{absence, hindrances, horizon};
use crate::manager::{Running, Services};
use crate::server::api::{ObjectStory, WatchStory};

const MAX_DECISIONS: usize = 50;

pub fn object(services: &Services, controllers: &[Running], kind: &str, key: &Key) -> ObjectStory {
    let entries = services.journal.decisions(0, |_, object| object == key.as_str());
    let all: Vec<WatchSnapshot> = controllers.iter().flat_map(WatchSnapshot::of).collect();
    let kinds = || all.iter().flat_map(|kept| kept.active.spec.needs()).map(|need| need.cache.resource.kind.as_str());
    let known =
        kinds().find(|known| known.eq_ignore_ascii_case(kind)).or_else(|| kinds().find(|known| is_plural(kind, known)));

    let mut notes = Vec::new();
    for kept in &all {
        let (info, reads) = (&kept.policy.info, &kept.policy.reads);
        let is_watched =
            all.iter().any(|k| k.policy.info.controller == info.controller && Some(&*k.policy.info.kind) == known);
        if !is_watched && reads.iter().any(|read| Some(&*read.cache.resource.kind) == known) {
            let (controller, watch) = (&info.controller, &info.watch);
            notes.push(format!(
                "the watch {watch:?} of {controller:?} only reads this kind, and a change to what is read wakes nothing"
            ));
        }
    }
    if known.is_none() {
        let advice = suggest(kind, kinds()).map(|near| format!("; did you mean {near}?")).unwrap_or_default();
        notes.push(format!("no watch is of the kind {kind}, so its events never come{advice}"));
    }
    let kind = known.unwrap_or(kind).to_owned();
    let watches: Vec<WatchSnapshot> = all.into_iter().filter(|kept| kept.policy.info.kind == kind).collect();
    ObjectStory {
        object: key.to_string(),
        notes,
        watches: watches.iter().map(|kept| story(services, kept, key, &entries)).collect(),
        horizon: horizon(services, &watches),
        kind,
    }
}

fn story(services: &Services, kept: &WatchSnapshot, key: &Key, entries: &[Entry]) -> WatchStory {
    let (info, source) = (&kept.policy.info, &kept.active.spec.source);
    let entries: Vec<&Entry> = entries.iter().filter(|entry| kept.saw(&entry.summary)).collect();
    let mut starts = HashMap::<Key, Vec<u64>>::new();
    for run in services.journal.runs(&info.controller, |_| true).into_iter().rev() {
        starts.entry(run.key).or_default().push(run.started_ms);
    }
    let ran_at = |key: &Key, due: u64| starts.get(key)?.iter().copied().find(|started| *started >= due);
    let cached = source.cache.get(key).is_some();
    WatchStory {
        controller: info.controller.clone(),
        watch: info.watch.clone(),
        cached,
        notes: (!cached).then(|| absence(source, key)).into_iter().chain(hindrances(kept)).collect(),
        decision_count: entries.len(),
        decisions: entries
            .iter()
            .take(MAX_DECISIONS)
            .map(|entry| views::decision(entry, std::slice::from_ref(kept), ran_at))
            .collect(),
    }
}

/// People type kinds as kubectl takes them.
fn is_plural(word: &str, kind: &str) -> bool {
    let plurals = [format!("{kind}s"), format!("{kind}es"), format!("{}ies", kind.trim_end_matches('y'))];
    plurals.iter().any(|plural| plural.eq_ignore_ascii_case(word))
}
