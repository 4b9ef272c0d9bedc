//! The two ways to run a key less often. Both delay it, and neither drops it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use hashbrown::HashMap;

use crate::object::Key;

/// Makes a watch's requests for a key wait until they stop coming.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Debounce {
    /// How long none must have come.
    pub quiet: Duration,
    /// The longest wait, from the first of them.
    pub max_wait: Duration,
}

/// The keys whose last run began less than `interval` ago.
#[derive(Default)]
pub struct MinInterval {
    /// Zero turns it off.
    pub interval: Duration,
    starts: HashMap<Key, Instant>,
    by_start: BTreeSet<(Instant, Key)>,
}

impl MinInterval {
    /// Notes a run. The key's previous one has been given by [`Self::pop_allowed`].
    pub fn ran(&mut self, key: &Key, start: Instant) {
        if !self.interval.is_zero() {
            self.starts.insert(key.clone(), start);
            self.by_start.insert((start, key.clone()));
        }
    }

    /// When `key` may start again, if it has to wait for that.
    pub fn allowed_at(&self, key: &Key) -> Option<Instant> {
        self.starts.get(key).map(|start| *start + self.interval)
    }

    /// The keys that may not start yet. The one that may soonest comes first.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.by_start.iter().map(|(_, key)| key)
    }

    pub fn next_allowed_at(&self) -> Option<Instant> {
        self.by_start.first().map(|(start, _)| *start + self.interval)
    }

    /// Forgets a key that may start again, and gives it.
    pub fn pop_allowed(&mut self, now: Instant) -> Option<Key> {
        self.next_allowed_at().filter(|allowed_at| *allowed_at <= now)?;
        let (_, key) = self.by_start.pop_first()?;
        self.starts.remove(&key);
        Some(key)
    }
}
