//! The keys that are to run, and the order of those that may. A first sync puts every key here, so an entry is small.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashTable;
use slab::Slab;

use super::{Cause, Causes, WatchId};
use crate::object::Key;
use crate::policy::EventSummary;

/// The slab is shrunk only when its capacity is above this.
const KEPT_CAPACITY: usize = 1024;

/// Why a key waits, and since when.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub priority: i32,
    pub since: Instant,
    pub causes: Causes,
}

#[derive(Default)]
pub struct WaitingKeys {
    entries: Slab<Entry>,
    by_key: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    /// The entries that may be handed out, by their sequence numbers. `by_priority` holds the same ones.
    by_age: BTreeMap<u64, u32>,
    by_priority: BTreeMap<(Reverse<i32>, u64), u32>,
    /// How often a key has begun to wait. Each takes its sequence number from this count.
    pub added: u64,
}

pub struct Entry {
    pub key: Key,
    sequence: u64,
    priority: i32,
    since: Instant,
    pub last_added: Instant,
    causes: KeptCauses,
    /// The watch that added it first.
    pub watch_id: Option<WatchId>,
}

/// Most keys wait for one event.
#[derive(Clone)]
enum KeptCauses {
    Event(Arc<EventSummary>),
    Any(Box<Causes>),
}

impl From<Causes> for KeptCauses {
    fn from(mut causes: Causes) -> Self {
        let is_plain = !causes.has_timer && !causes.is_incomplete;
        match (&causes.list[..], &causes.observed[..]) {
            ([Cause::Event(event)], [observed]) if is_plain && Arc::ptr_eq(event, observed) => {
                Self::Event(causes.observed.swap_remove(0))
            }
            _ => Self::Any(causes.into()),
        }
    }
}

impl From<KeptCauses> for Causes {
    fn from(kept: KeptCauses) -> Self {
        match kept {
            KeptCauses::Event(event) => Cause::Event(event).into(),
            KeptCauses::Any(causes) => *causes,
        }
    }
}

impl Entry {
    pub fn to_waiting(&self) -> Waiting {
        Waiting { priority: self.priority, since: self.since, causes: self.causes.clone().into() }
    }

    pub fn into_parts(self) -> (Key, Waiting) {
        (self.key, Waiting { priority: self.priority, since: self.since, causes: self.causes.into() })
    }
}

impl WaitingKeys {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn find(&self, key: &Key) -> Option<u32> {
        self.by_key.find(self.hasher.hash_one(key), |at| self.entries[*at as usize].key == *key).copied()
    }

    pub fn get(&self, key: &Key) -> Option<&Entry> {
        self.find(key).map(|at| &self.entries[at as usize])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|(_, entry)| entry)
    }

    /// How many keys wait at each priority.
    pub fn depths(&self) -> BTreeMap<i32, usize> {
        let mut depths = BTreeMap::new();
        self.iter().for_each(|entry| *depths.entry(entry.priority).or_default() += 1);
        depths
    }

    /// The entries that may be handed out, by priority and then by age.
    pub fn next_up(&self) -> impl Iterator<Item = &Entry> {
        self.by_priority.values().map(|at| &self.entries[*at as usize])
    }

    /// Of those, the one that has waited longest and the first by priority.
    pub fn oldest_and_first(&self) -> Option<(u32, u32)> {
        Some((*self.by_age.first_key_value()?.1, *self.by_priority.first_key_value()?.1))
    }

    /// Takes a key that does not wait yet. It is not handed out until it is lined up.
    pub fn insert(&mut self, key: &Key, waiting: Waiting, watch_id: Option<WatchId>) -> u32 {
        let Waiting { priority, since, causes } = waiting;
        self.added += 1;
        let (sequence, causes) = (self.added, causes.into());
        let entry = Entry { key: key.clone(), sequence, priority, since, last_added: since, causes, watch_id };
        let at = self.entries.insert(entry) as u32;
        self.index(at);
        at
    }

    /// Adds a further request to an entry, and keeps at most `cause_limit` of its causes.
    pub fn merge(&mut self, at: u32, later: Waiting, cause_limit: usize) {
        let entry = &mut self.entries[at as usize];
        if let KeptCauses::Event(_) = entry.causes {
            entry.causes = KeptCauses::Any(Box::new(entry.causes.clone().into()));
        }
        if let KeptCauses::Any(causes) = &mut entry.causes {
            causes.merge_within(cause_limit, later.causes);
        }
        entry.last_added = later.since.max(entry.last_added);
        if later.priority > entry.priority {
            if self.by_priority.remove(&(Reverse(entry.priority), entry.sequence)).is_some() {
                self.by_priority.insert((Reverse(later.priority), entry.sequence), at);
            }
            entry.priority = later.priority;
        }
    }

    /// Lets an entry be handed out.
    pub fn line_up(&mut self, at: u32) {
        let entry = &self.entries[at as usize];
        self.by_age.insert(entry.sequence, at);
        self.by_priority.insert((Reverse(entry.priority), entry.sequence), at);
    }

    /// It may move the other entries.
    pub fn remove(&mut self, at: u32) -> Entry {
        let entry = self.entries.remove(at as usize);
        self.by_key.find_entry(self.hasher.hash_one(&entry.key), |other| *other == at).into_iter().for_each(|found| {
            found.remove();
        });
        self.by_age.remove(&entry.sequence);
        self.by_priority.remove(&(Reverse(entry.priority), entry.sequence));
        // An initial list leaves a large slab, which would hold its memory for good.
        if self.entries.capacity() > KEPT_CAPACITY.max(16 * self.entries.len()) {
            self.shrink();
        }
        entry
    }

    fn index(&mut self, at: u32) {
        let Self { entries, hasher, by_key, .. } = self;
        let hash = |at: &u32| hasher.hash_one(&entries[*at as usize].key);
        by_key.insert_unique(hash(&at), at, hash);
    }

    fn shrink(&mut self) {
        self.by_key = HashTable::with_capacity(self.entries.len());
        let entries = std::mem::take(&mut self.entries);
        for (_, entry) in entries {
            let is_lined_up = self.by_age.contains_key(&entry.sequence);
            let at = self.entries.insert(entry) as u32;
            self.index(at);
            if is_lined_up {
                self.line_up(at);
            }
        }
    }
}
