//! The answer of the mapper `readers`: the keys for which an event changes an answer.

use std::sync::Arc;

use super::listener::states;
use super::sources::kind_of;
use super::tracker::Tracker;
use crate::cache::Cache;
use crate::event::{Event, Occasion};
use crate::object::Key;

/// What one watch's plugins may ask of their controller's read sets.
#[derive(Clone)]
pub struct Readers {
    pub tracker: Arc<Tracker>,
    /// The cache whose events the watch gets.
    pub source: Arc<Cache>,
    pub is_for_watch: bool,
}

impl Readers {
    /// The keys may repeat. One whose latest run began after the event has seen it, and is left out.
    pub fn of(&self, event: &Event) -> Vec<Key> {
        if !self.tracker.is_used() {
            return Vec::new();
        }
        let (kind, object) = (kind_of(&self.source), event.object.key());
        let is_left_to_for = !self.is_for_watch
            && self.tracker.targets().is_some_and(|targets| {
                targets.id == self.source.id || kind_of(&targets) == kind && targets.get(object).is_some()
            });
        // A first list is news only to keys that read the kind while it was missing. The listener notes those under the
        // cache's lock, so taking that lock waits for it.
        let is_first_list = event.occasion == Occasion::InitialList;
        if is_first_list {
            self.source.phase();
        }

        let state = &mut *self.tracker.state.lock();
        let mut keys = Vec::new();
        for (read, states) in state.sets.reads_of(kind, states(event)) {
            let shape = state.sets.shapes.get(read.1);
            // Where each informer that gave the answer wakes its own readers, no other need stand in for it.
            let is_direct = shape.caches.iter().all(|cache| state.waking.contains(cache));
            let is_changed = match is_direct {
                true => shape.caches.contains(&self.source.id) && shape.is_changed(shape.members(states)),
                false => shape.may_be_changed(states, &self.source.resource),
            };
            for set in state.sets.readers(read).take_while(|_| is_changed).map(|slot| state.sets.at(slot)) {
                let has_seen_it = is_direct && event.id < set.since || is_first_list && !set.has_changes();
                if has_seen_it || is_left_to_for && set.key == *object {
                    continue;
                }
                if let Some(version) = event.version.number().filter(|_| !is_direct) {
                    state.pending.entry(set.key.clone()).or_default().await_event(kind, object, version);
                }
                keys.push(set.key.clone());
            }
        }
        keys
    }
}
