//! Explains an object: what each watch of its kind made of its events.

use std::collections::HashMap;

use kube_rewire_core::journal::Entry;
use kube_rewire_core::object::Key;
use kube_rewire_core::policy::Policy;
use kube_rewire_core::text::suggest;

use super::notes::{horizon, trouble_notes, why_not_cached};
use super::subject;
use super::views::{self, WatchSnapshot};
use crate::manager::{Running, Services};
use crate::server::api::{ObjectQuestion, ObjectStory, WatchStory};
use crate::server::paging::Page;

const USUAL_DECISIONS: usize = 50;
const MAX_CANDIDATES: usize = 20;

pub fn object(
    services: &Services,
    controllers: &[Running],
    kind: &str,
    key: &Key,
    asked: &ObjectQuestion,
) -> ObjectStory {
    let active = Vec::from_iter(controllers.iter().flat_map(|running| running.controller().watches()));
    let caches = Vec::from_iter(active.iter().flat_map(|active| active.spec.needs()).map(|need| &*need.cache));
    let known = subject::kind(kind, &caches);
    let namesakes = Vec::from_iter(subject::namesakes(key, known.unwrap_or(kind), &caches, &services.journal));
    let (key, candidates) = match &namesakes[..] {
        [only] => (only, &[][..]),
        several => (key, several),
    };
    let entries = services.journal.decisions(0, |_, object| object == key.as_str());
    // The snapshots are taken last, so that they have the event of every entry that is recent enough.
    let all: Vec<WatchSnapshot> = controllers.iter().flat_map(WatchSnapshot::of).collect();

    let mut notes = Vec::new();
    if let [first, ..] = candidates {
        notes.push(format!("{} namespaces have one of this name; say which, as in {kind}/{first}", candidates.len()));
    }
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
        let advice = suggest(kind, caches.iter().map(|cache| cache.resource.kind.as_str()))
            .map(|near| format!("; did you mean {near}?"))
            .unwrap_or_default();
        notes.push(format!("no watch is of the kind {kind}, so its events never come{advice}"));
    }
    let kind = known.unwrap_or(kind).to_owned();
    let watches: Vec<WatchSnapshot> = all.into_iter().filter(|snapshot| snapshot.policy.info.kind == kind).collect();
    let watch_count = watches.len();
    let watches = Vec::from_iter(Page::new(asked.watches_offset, asked.watches_limit, usize::MAX).of(watches));
    ObjectStory {
        object: key.to_string(),
        notes,
        candidates: candidates.iter().take(MAX_CANDIDATES).map(Key::to_string).collect(),
        watch_count,
        watches: watches.iter().map(|snapshot| story(services, snapshot, key, &entries, asked)).collect(),
        horizon: horizon(services, &watches),
        kind,
    }
}

fn story(
    services: &Services,
    snapshot: &WatchSnapshot,
    key: &Key,
    entries: &[Entry],
    asked: &ObjectQuestion,
) -> WatchStory {
    let info = &snapshot.policy.info;
    let source = &snapshot.active.spec.source;
    let is_asked = |entry: &Entry| asked.event.is_none_or(|id| id == entry.summary.id);
    let entries: Vec<&Entry> = entries.iter().filter(|entry| is_asked(entry) && snapshot.saw(&entry.summary)).collect();
    let mut starts = HashMap::<Key, Vec<u64>>::new();
    for run in services.journal.runs(&info.controller, |_| true).into_iter().rev() {
        starts.entry(run.key).or_default().push(run.started_ms);
    }
    let ran_at = |key: &Key, due: u64| starts.get(key)?.iter().copied().find(|started| *started >= due);
    let view =
        |entry| views::decision(entry, std::slice::from_ref(snapshot), asked.requests_offset.unwrap_or(0), ran_at);
    let cached = source.cache.get(key).is_some();
    WatchStory {
        controller: info.controller.clone(),
        watch: info.watch.clone(),
        cached,
        notes: (!cached).then(|| why_not_cached(source, key)).into_iter().chain(trouble_notes(snapshot)).collect(),
        decision_count: entries.len(),
        decisions: Page::new(asked.offset, asked.limit, USUAL_DECISIONS)
            .of(entries.iter().copied())
            .map(view)
            .collect(),
    }
}
