//! Explains an object: what each watch of its kind made of its events.

use std::collections::HashMap;

use kube_rewire_core::journal::Entry;
use kube_rewire_core::object::Key;
use kube_rewire_core::policy::Policy;
use kube_rewire_core::text::suggest;

use super::notes::{horizon, trouble_notes, why_not_cached};
use super::views::{self, WatchSnapshot};
use crate::manager::{Running, Services};
use crate::server::api::{ObjectStory, WatchStory};

const MAX_DECISIONS: usize = 50;

pub fn object(services: &Services, controllers: &[Running], kind: &str, key: &Key) -> ObjectStory {
    let entries = services.journal.decisions(0, |_, object| object == key.as_str());
    let all: Vec<WatchSnapshot> = controllers.iter().flat_map(WatchSnapshot::of).collect();
    let kinds =
        || all.iter().flat_map(|snapshot| snapshot.active.spec.needs()).map(|need| need.cache.resource.kind.as_str());
    let known =
        kinds().find(|known| known.eq_ignore_ascii_case(kind)).or_else(|| kinds().find(|known| is_plural(kind, known)));

    let mut notes = Vec::new();
    for snapshot in &all {
        let Policy { info, reads, .. } = &*snapshot.policy;
        let is_watched =
            all.iter().any(|k| k.policy.info.controller == info.controller && Some(&*k.policy.info.kind) == known);
        if !is_watched && reads.iter().any(|read| Some(&*read.cache.resource.kind) == known) {
            let reader = format!("the watch {:?} of {:?}", info.watch, info.controller);
            notes.push(format!("{reader} only reads this kind, and a change to what is read wakes nothing"));
        }
    }
    if known.is_none() {
        let advice = suggest(kind, kinds()).map(|near| format!("; did you mean {near}?")).unwrap_or_default();
        notes.push(format!("no watch is of the kind {kind}, so its events never come{advice}"));
    }
    let kind = known.unwrap_or(kind).to_owned();
    let watches: Vec<WatchSnapshot> = all.into_iter().filter(|snapshot| snapshot.policy.info.kind == kind).collect();
    ObjectStory {
        object: key.to_string(),
        notes,
        watches: watches.iter().map(|snapshot| story(services, snapshot, key, &entries)).collect(),
        horizon: horizon(services, &watches),
        kind,
    }
}

fn story(services: &Services, snapshot: &WatchSnapshot, key: &Key, entries: &[Entry]) -> WatchStory {
    let info = &snapshot.policy.info;
    let source = &snapshot.active.spec.source;
    let entries: Vec<&Entry> = entries.iter().filter(|entry| snapshot.saw(&entry.summary)).collect();
    let mut starts = HashMap::<Key, Vec<u64>>::new();
    for run in services.journal.runs(&info.controller, |_| true).into_iter().rev() {
        starts.entry(run.key).or_default().push(run.started_ms);
    }
    let ran_at = |key: &Key, due: u64| starts.get(key)?.iter().copied().find(|started| *started >= due);
    let view = |entry| views::decision(entry, std::slice::from_ref(snapshot), ran_at);
    let cached = source.cache.get(key).is_some();
    WatchStory {
        controller: info.controller.clone(),
        watch: info.watch.clone(),
        cached,
        notes: (!cached).then(|| why_not_cached(source, key)).into_iter().chain(trouble_notes(snapshot)).collect(),
        decision_count: entries.len(),
        decisions: entries.iter().copied().take(MAX_DECISIONS).map(view).collect(),
    }
}

/// Whether `word` could be the plural of `kind`. People type kinds as kubectl takes them.
fn is_plural(word: &str, kind: &str) -> bool {
    let plurals = [format!("{kind}s"), format!("{kind}es"), format!("{}ies", kind.trim_end_matches('y'))];
    plurals.iter().any(|plural| plural.eq_ignore_ascii_case(word))
}
