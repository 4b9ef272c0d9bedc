//! A watch's latest live events. An object's earlier states are kept as deltas, each from the state after it.
//!
//! Initial lists, sweeps and resyncs stay out: the cache still has their objects, and one sweep would push out every
//! event that a catch-up or `explain` needs.

use std::collections::VecDeque;
use std::sync::OnceLock;

use hashbrown::HashMap;

use crate::event::{Event, EventKind, Occasion, Version};
use crate::object::{Delta, Object};
use crate::time::Moment;

const MAX_EVENTS: usize = 1000;
/// It counts whole objects, so it also bounds what a reader restores.
const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Recent {
    /// Oldest first.
    events: VecDeque<Kept>,
    bytes: usize,
    /// How many events have been pushed out. With that, an event's position stays the same.
    forgotten: usize,
    /// The position of the event that holds an object, by the address of that object's text.
    holders: HashMap<usize, usize>,
}

#[derive(Clone)]
struct Kept {
    id: u64,
    kind: EventKind,
    at: Moment,
    version: Version,
    size: usize,
    object: State,
    old: Old,
}

#[derive(Clone)]
enum State {
    Whole(Object),
    /// It is the old state of the update that comes this many events later.
    OldOf(usize),
}

#[derive(Clone)]
enum Old {
    Whole(Option<Object>),
    Delta(Box<Delta>),
}

fn address(object: &Object) -> usize {
    object.text().as_ptr().addr()
}

impl Recent {
    /// Where several watches hold the same objects, a delta for each would cost more than it saves.
    pub fn push(&mut self, event: Event, is_shared: bool) {
        let size = event.size();
        while self.events.len() >= MAX_EVENTS || self.bytes + size > MAX_BYTES {
            let Some(oldest) = self.events.pop_front() else { return };
            self.bytes -= oldest.size;
            self.forgotten += 1;
            if let State::Whole(object) = oldest.object {
                self.holders.remove(&address(&object));
            }
        }
        let Event { id, kind, at, version, object, old, .. } = event;
        let old = match old {
            Some(old) if !is_shared => {
                if let Some(index) = self.holders.remove(&address(&old)).map(|position| position - self.forgotten) {
                    self.events[index].object = State::OldOf(self.events.len() - index);
                }
                Old::Delta(Delta::between(&old, &object).into())
            }
            old => Old::Whole(old),
        };
        if !is_shared {
            self.holders.insert(address(&object), self.forgotten + self.events.len());
        }
        self.bytes += size;
        self.events.push_back(Kept { id, kind, at, version, size, object: State::Whole(object), old });
    }

    pub fn snapshot(&self) -> RecentEvents {
        RecentEvents { kept: self.events.iter().cloned().collect(), restored: OnceLock::new() }
    }
}

/// A watch's recent events at one moment. Their objects are restored when they are first asked for.
pub struct RecentEvents {
    kept: Vec<Kept>,
    restored: OnceLock<Vec<Event>>,
}

impl RecentEvents {
    pub fn count(&self) -> usize {
        self.kept.len()
    }

    /// When the oldest came.
    pub fn since(&self) -> Option<Moment> {
        self.kept.first().map(|oldest| oldest.at)
    }

    pub fn get(&self, id: u64) -> Option<&Event> {
        let index = self.kept.binary_search_by_key(&id, |kept| kept.id).ok()?;
        self.restored.get_or_init(|| self.to_vec()).get(index)
    }

    /// The events, oldest first.
    pub fn to_vec(&self) -> Vec<Event> {
        let mut newest_first = Vec::<Event>::with_capacity(self.kept.len());
        for Kept { id, kind, at, version, object, old, .. } in self.kept.iter().rev().cloned() {
            let object = match object {
                State::Whole(object) => object,
                State::OldOf(later) => newest_first[newest_first.len() - later].old.clone().expect("it is an update"),
            };
            let old = match old {
                Old::Whole(old) => old,
                Old::Delta(delta) => Some(delta.earlier(&object)),
            };
            newest_first.push(Event { id, kind, occasion: Occasion::Live, object, old, at, version });
        }
        newest_first.reverse();
        newest_first
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::tests::widget;

    fn event(id: u64, object: Object, old: Option<Object>) -> Event {
        Event { old, ..Event::from_cache(id, Occasion::Live, object, 0, Moment::now()) }
    }

    #[test]
    fn the_oldest_events_are_pushed_out_by_their_number_and_by_their_size() {
        for (size, kept) in [(1, MAX_EVENTS), (1_000_000, 16), (MAX_BYTES, 0)] {
            let (mut recent, object) = (Recent::default(), widget("a/x", 1, json!({"spec": "x".repeat(size)})));
            (0..3000).for_each(|id| recent.push(event(id, object.clone(), None), false));
            let ids = Vec::from_iter(recent.snapshot().to_vec().iter().map(|event| event.id as usize));
            assert_eq!(ids, Vec::from_iter(3000 - kept..3000));
        }
    }

    #[test]
    fn every_event_comes_back_as_it_was_and_few_states_are_held_whole() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut recent, mut pushed, mut cached) = (Recent::default(), Vec::new(), HashMap::<u8, Object>::new());
        for id in 0..3000 {
            let name = rng.u8(..5);
            let next = match cached.get(&name) {
                // A trigger brings the same state again.
                Some(object) if rng.u8(..50) == 0 => event(id, object.clone(), None),
                _ => {
                    let object = widget(&format!("a/{name}"), id, json!({"status": "é".repeat(rng.usize(..9))}));
                    event(id, object.clone(), cached.insert(name, object))
                }
            };
            pushed.push(next.clone());
            recent.push(next, rng.u8(..50) == 0);
            if id % 250 == 249 {
                let texts =
                    |it: &Event| (it.id, it.object.text().to_owned(), it.old.as_ref().map(|it| it.text().to_owned()));
                let expected = Vec::from_iter(pushed[pushed.len().saturating_sub(MAX_EVENTS)..].iter().map(texts));
                assert_eq!(Vec::from_iter(recent.snapshot().to_vec().iter().map(texts)), expected);
                assert_eq!(recent.snapshot().get(id - 7).map(texts), Some(texts(&pushed[id as usize - 7])));
            }
        }
        let whole = recent.events.iter().filter(|kept| matches!(kept.object, State::Whole(_))).count();
        assert!(whole < MAX_EVENTS / 10 && recent.holders.len() <= whole, "{whole}");
    }
}
