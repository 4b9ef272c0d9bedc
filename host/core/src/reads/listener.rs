//! Hears every event of a cache that has been read, and notes whose answers it changes.
//!
//! Waking is left to `readers`, but for a change that its watch had passed before the read was made.

use std::cell::OnceCell;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::changes::{Change, MAX_PATHS, Seen};
use super::read::KindId;
use super::shapes::{Shape, Shapes, States};
use super::state::State;
use crate::cache::{Listing, Subscriber};
use crate::event::{Event, EventKind};
use crate::object::{Object, changed_paths};

/// How many of an event's changed paths are searched for those that were read.
const MAX_COMPARED: usize = 64;

pub struct Listener {
    pub cache: u64,
    pub kind: KindId,
    pub state: Arc<Mutex<State>>,
    pub needs_step: Arc<Notify>,
}

/// An event's object before and after it. One that only comes again counts as new, so that it concerns all its readers.
pub fn states(event: &Event) -> States<'_> {
    match event.kind {
        EventKind::Delete => States { old: Some(&event.object), new: None },
        _ => States { old: event.old.as_ref().filter(|old| !old.is(&event.object)), new: Some(&event.object) },
    }
}

impl Subscriber for Listener {
    fn event(&self, event: &Event) {
        let state = &mut *self.state.lock();
        let reads = state.sets.reads_of(self.kind, states(event));
        let (mut seen, all_paths) = (None, OnceCell::new());
        for (read, states) in reads {
            let shape = state.sets.shapes.get(read.1);
            let members = shape.members(states);
            if !shape.caches.contains(&self.cache) || !shape.is_changed(members) {
                continue;
            }
            let [before, after] = [members.old, members.new].map(|member| digest(&state.sets.shapes, shape, member));
            let all = || event.old.as_ref().map(|old| changed_paths(old, &event.object, MAX_COMPARED));
            let paths = paths_read(shape, members, all_paths.get_or_init(all).as_deref().unwrap_or_default());
            let seen = seen.get_or_insert_with(|| Arc::new(self.summary(event, state))).clone();
            let change = Change { read, seen, paths, before: Some(before) };
            for slot in Vec::from_iter(state.sets.readers(read)) {
                let set = state.sets.at_mut(slot);
                // A run that began after the event reads this cache only once the event is in it.
                if event.id < set.since && set.running.as_ref().is_some_and(|run| run.reads.contains_key(&read)) {
                    continue;
                }
                if change.seen.version.is_some_and(|version| version <= set.passed_by_stand_ins)
                    && !state.waking.contains(&self.cache)
                {
                    state.overtaken.insert(set.key.clone());
                    self.needs_step.notify_one();
                }
                if let Some(running) = &mut set.running {
                    // What the present run has yet to read, it will find as it is now.
                    if running.reads.contains_key(&read) {
                        running.changes.add_in_run(change.clone());
                        set.is_changed = true;
                    }
                } else if state.pending.get(&set.key).is_some_and(|own| own.is_likely_own(&change.seen)) {
                    set.is_changed = true;
                } else {
                    set.changes.get_or_insert_default().add(change.clone(), Some(after));
                    set.is_changed |= set.changes.take_if(|changes| changes.is_empty()).is_some();
                }
            }
        }
        if event.kind != EventKind::Update
            && state.targets == Some(self.cache)
            && let Some(slot) = state.sets.slot_of(event.object.key())
        {
            state.set_orphan(slot, event.kind == EventKind::Delete);
        }
    }

    /// A list that comes after the first read is of a kind that was missing then.
    fn listing(&self, listing: Listing) {
        if self.state.lock().sets.iter().next().is_some() {
            listing.for_each(|event| self.event(&event));
        }
    }
}

impl Listener {
    fn summary(&self, event: &Event, state: &mut State) -> Seen {
        let (object, version) = (event.object.key().clone(), event.version.number());
        let starts_deletion = event.object.deleting() && event.old.as_ref().is_some_and(|old| !old.deleting());
        Seen {
            cache: self.cache,
            kind_id: self.kind,
            dropped_by: state.verdict(self.kind, &object, version),
            object,
            event: event.id,
            kind: event.kind,
            version,
            previous: event.previous_version(),
            deleted_uid: (event.kind == EventKind::Delete || starts_deletion).then(|| event.object.uid().into()),
        }
    }
}

/// Stands for an object's part in an answer, so that a change that is undone can be told.
fn digest(shapes: &Shapes, shape: &Shape, member: Option<&Object>) -> u64 {
    match (member, &shape.paths) {
        (None, _) => 0,
        (Some(object), None) => shapes.hash((object.resource_version(), object.text().len())),
        (Some(object), Some(paths)) => {
            shapes.hash((object.uid(), Vec::from_iter(paths.iter().map(|path| object.field(path)))))
        }
    }
}

/// Those of the `changed` paths that took the object into or out of the answer, or else those that were read.
fn paths_read(shape: &Shape, members: States<'_>, changed: &[String]) -> Arc<[String]> {
    let is_read = |path: &&String| match members {
        States { old: Some(_), new: Some(_) } => {
            shape.paths.as_ref().is_none_or(|read| read.iter().any(|read| read.overlaps(path)))
        }
        _ => path.starts_with("/metadata/labels") || shape.condition_paths().any(|condition| condition.overlaps(path)),
    };
    changed.iter().filter(is_read).take(MAX_PATHS).cloned().collect()
}
