//! Timers, at most one for each key and source.

use std::collections::BTreeMap;
use std::time::Instant;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::{Causes, Debounce, WatchId};
use crate::object::Key;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Retry,
    Requeue,
    /// One object of one watch.
    Object(WatchId, Key),
    /// All that a watch with a debounce has requested since the key's last run.
    Debounce(WatchId),
}

impl Source {
    pub fn watch(&self) -> Option<WatchId> {
        if let Self::Object(watch, _) | Self::Debounce(watch) = self { Some(*watch) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Timer {
    pub key: Key,
    pub source: Source,
    pub due: Instant,
    pub priority: i32,
    pub causes: Causes,
    /// The id of the event that set the timer. It is 0 for a retry, a requeue or a catch-up.
    pub event: u64,
}

/// The due time, and a number that keeps equal ones in the order in which they were set.
type Position = (Instant, u64);

#[derive(Default)]
pub struct Timers {
    by_time: BTreeMap<Position, Timer>,
    positions: HashMap<(Key, Source), Position>,
    /// For each key, the watches with a debounce timer for it, and when each of those began to wait.
    debounced: HashMap<Key, SmallVec<[(WatchId, Instant); 1]>>,
    /// How often a timer was set.
    pub(super) set_count: u64,
}

impl Timers {
    pub fn len(&self) -> usize {
        self.by_time.len()
    }

    /// The timers, soonest first.
    pub fn iter(&self) -> impl Iterator<Item = &Timer> {
        self.by_time.values()
    }

    pub fn get(&self, key: &Key, source: &Source) -> Option<&Timer> {
        self.by_time.get(self.positions.get(&(key.clone(), source.clone()))?)
    }

    /// Sets a timer, and returns the one that it replaces.
    pub fn set(&mut self, timer: Timer) -> Option<Timer> {
        self.set_count += 1;
        let position = (timer.due, self.set_count);
        let replaced = self.positions.insert((timer.key.clone(), timer.source.clone()), position);
        self.by_time.insert(position, timer);
        self.by_time.remove(&replaced?)
    }

    /// Sets a watch's debounce timer, due after the quiet time or at the longest wait.
    pub fn debounce(&mut self, timer: Timer, debounce: Debounce, now: Instant) {
        let Source::Debounce(watch) = timer.source else { return };
        let waits = self.debounced.entry(timer.key.clone()).or_default();
        let since = waits.iter().find(|(other, _)| *other == watch).map(|(_, since)| *since);
        waits.extend(since.is_none().then_some((watch, now)));
        self.set(Timer { due: (now + debounce.quiet).min(since.unwrap_or(now) + debounce.max_wait), ..timer });
    }

    /// Cancels all of a key's debounce timers, and gives them.
    pub fn take_debounced(&mut self, key: &Key) -> Vec<Timer> {
        let waits = self.debounced.remove(key).into_iter().flatten();
        waits.filter_map(|(watch, _)| self.cancel(key, Source::Debounce(watch))).collect()
    }

    pub fn cancel(&mut self, key: &Key, source: Source) -> Option<Timer> {
        self.by_time.remove(&self.positions.remove(&(key.clone(), source))?)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Timer> {
        let timer = self.by_time.first_entry().filter(|first| first.key().0 <= now)?.remove();
        self.positions.remove(&(timer.key.clone(), timer.source.clone()));
        if let Source::Debounce(watch) = timer.source {
            self.debounced.entry(timer.key.clone()).and_replace_entry_with(|_, mut waits| {
                waits.retain(|(other, _)| *other != watch);
                (!waits.is_empty()).then_some(waits)
            });
        }
        Some(timer)
    }
}
