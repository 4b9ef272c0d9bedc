//! Finds the keys that keep rewriting their objects: each run writes what woke it.

use std::time::{Duration, Instant};

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::mark::ObjectId;
use crate::object::Key;
use crate::queue::Run;

/// After this many such runs in a row a key is slowed.
const PATIENCE: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A key that has not written for this long starts afresh.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(60);
/// Keys beyond these are not followed until others are forgotten.
const MAX_KEYS: usize = 10_000;
const SHOWN: usize = 20;

/// A key that waits between its runs, because it keeps rewriting an object.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SlowedKey {
    pub key: String,
    /// Its runs in a row that rewrote what had woken them.
    pub runs: u32,
    /// The kind and the name of the latest such object.
    pub object: String,
    pub pause_ms: u64,
}

#[derive(Default)]
pub struct Loops {
    writers: HashMap<Key, Writer>,
    next_cleaning: Option<Instant>,
}

struct Writer {
    at: Instant,
    /// What its last run wrote, each with the resourceVersion that it got.
    written: Vec<(ObjectId, String)>,
    rewrites: u32,
    object: String,
}

impl Loops {
    /// Notes what a run of the key of `parent` wrote. Gives how the key is slowed, if it is.
    pub fn ran(
        &mut self,
        run: &Run,
        parent: &ObjectId,
        written: Vec<(ObjectId, String)>,
        now: Instant,
    ) -> Option<SlowedKey> {
        if written.is_empty() {
            return None;
        }
        if self.next_cleaning.is_none_or(|at| at <= now) {
            self.writers.retain(|_, writer| writer.is_recent(now));
            self.next_cleaning = Some(now + FORGOTTEN_AFTER);
        }
        let last = self.writers.remove(&run.key).filter(|last| last.is_recent(now));
        let mut writer = Writer { at: now, written, rewrites: 0, object: String::new() };
        if let Some(last) = last {
            let causes =
                run.causes.events().map(|it| (ObjectId::new(&it.info.api_version, &it.info.kind, &it.object), it));
            // An edit of the parent is its user's, unless it is the very write of the last run.
            let is_own_doing = |id: &ObjectId, version: &str| {
                last.written.iter().any(|(other, written)| other == id && (id != parent || written == version))
            };
            let causes = Vec::from_iter(causes.map(|(id, event)| (is_own_doing(&id, &event.version.to_string()), id)));
            if let Some((_, id)) = causes.last().filter(|_| causes.iter().all(|(is_own_doing, _)| *is_own_doing)) {
                writer.rewrites = last.rewrites.saturating_add(1);
                writer.object = id.to_string();
            }
        }
        let slowed = writer.slowed(&run.key);
        if self.writers.len() < MAX_KEYS {
            self.writers.insert(run.key.clone(), writer);
        }
        slowed
    }

    /// Up to 20 of the slowed keys, in order.
    pub fn slowed(&self, now: Instant) -> Vec<SlowedKey> {
        let recent = self.writers.iter().filter(|(_, writer)| writer.is_recent(now));
        let mut slowed = Vec::from_iter(recent.filter_map(|(key, writer)| writer.slowed(key)));
        slowed.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        slowed.truncate(SHOWN);
        slowed
    }
}

impl Writer {
    fn is_recent(&self, now: Instant) -> bool {
        now < self.at + FORGOTTEN_AFTER
    }

    fn slowed(&self, key: &Key) -> Option<SlowedKey> {
        let pause = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.rewrites.checked_sub(PATIENCE)?));
        let pause_ms = crate::time::millis(pause.min(LONGEST_PAUSE));
        Some(SlowedKey { key: key.to_string(), runs: self.rewrites, object: self.object.clone(), pause_ms })
    }
}
