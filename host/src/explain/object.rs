//! From an object's end: what each watch of its kind made of its events.

use std::collections::HashMap;

use super::views::{self, Kept};
use super::{absence, hindrances, horizon};
use crate::api::{ObjectStory, WatchStory};
use crate::config::suggest;
use crate::journal::Entry;
use crate::object::Key;
use crate::runtime::{Running, Runtime};

const MAX_DECISIONS: usize = 50;

pub fn object(runtime: &Runtime, controllers: &[Running], kind: &str, key: &Key) -> ObjectStory {
    let entries = runtime.journal.decisions(0, |_, object| object == key.as_str());
    let all: Vec<Kept> = controllers.iter().flat_map(Kept::of).collect();
    let kinds = || all.iter().flat_map(|kept| kept.member.plan.needs()).map(|need| need.cache.resource.kind.as_str());
    let known =
        kinds().find(|known| known.eq_ignore_ascii_case(kind)).or_else(|| kinds().find(|known| is_plural(kind, known)));

    let mut notes = Vec::new();
    for kept in &all {
        let (outline, reads) = (&kept.policy.outline, &kept.policy.reads);
        let is_watched = all
            .iter()
            .any(|k| k.policy.outline.controller == outline.controller && Some(&*k.policy.outline.kind) == known);
        if !is_watched && reads.iter().any(|read| Some(&*read.cache.resource.kind) == known) {
            let (controller, watch) = (&outline.controller, &outline.watch);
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
    let watches: Vec<Kept> = all.into_iter().filter(|kept| kept.policy.outline.kind == kind).collect();
    ObjectStory {
        object: key.to_string(),
        notes,
        watches: watches.iter().map(|kept| story(runtime, kept, key, &entries)).collect(),
        horizon: horizon(runtime, &watches),
        kind,
    }
}

fn story(runtime: &Runtime, kept: &Kept, key: &Key, entries: &[Entry]) -> WatchStory {
    let (outline, source) = (&kept.policy.outline, &kept.member.plan.source);
    let entries: Vec<&Entry> = entries.iter().filter(|entry| kept.saw(&entry.origin)).collect();
    let mut starts = HashMap::<Key, Vec<u64>>::new();
    for run in runtime.journal.runs(&outline.controller, |_| true).into_iter().rev() {
        starts.entry(run.key).or_default().push(run.started_ms);
    }
    let ran_at = |key: &Key, due: u64| starts.get(key)?.iter().copied().find(|started| *started >= due);
    let cached = source.cache.get(key).is_some();
    WatchStory {
        controller: outline.controller.clone(),
        watch: outline.watch.clone(),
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
