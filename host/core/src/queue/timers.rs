//! Timers, at most one for each key and source.

use std::collections::BTreeMap;
use std::time::Instant;

use hashbrown::HashMap;

use super::{Causes, WatchId};
use crate::object::Key;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Retry,
    Requeue,
    /// One object of one watch.
    Object(WatchId, Key),
}

#[derive(Clone, Debug)]
pub struct Timer {
    pub key: Key,
    pub source: Source,
    pub due: Instant,
    pub priority: i32,
    pub causes: Causes,
    /// The event that set it, or 0.
    pub event: u64,
}

/// The due time, and a number that keeps equal ones in the order in which they were set.
type Position = (Instant, u64);

#[derive(Default)]
pub struct Timers {
    by_time: BTreeMap<Position, Timer>,
    positions: HashMap<(Key, Source), Position>,
    set: u64,
}

impl Timers {
    pub fn len(&self) -> usize {
        self.by_time.len()
    }

    pub fn ever_set(&self) -> u64 {
        self.set
    }

    /// Soonest first.
    pub fn iter(&self) -> impl Iterator<Item = &Timer> {
        self.by_time.values()
    }

    pub fn get(&self, key: &Key, source: &Source) -> Option<&Timer> {
        self.by_time.get(self.positions.get(&(key.clone(), source.clone()))?)
    }

    /// Gives the timer that this one replaces.
    pub fn set(&mut self, timer: Timer) -> Option<Timer> {
        self.set += 1;
        let position = (timer.due, self.set);
        let replaced = self.positions.insert((timer.key.clone(), timer.source.clone()), position);
        self.by_time.insert(position, timer);
        self.by_time.remove(&replaced?)
    }

    pub fn cancel(&mut self, key: &Key, source: Source) -> Option<Timer> {
        self.by_time.remove(&self.positions.remove(&(key.clone(), source))?)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Timer> {
        let timer = self.by_time.first_entry().filter(|first| first.key().0 <= now)?.remove();
        self.positions.remove(&(timer.key.clone(), timer.source.clone()));
        Some(timer)
    }
}
