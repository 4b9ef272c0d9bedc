//! What stands between a key and its next run: its last run's writes, and events that a cache has yet to see.

use std::time::Instant;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::changes::Seen;
use super::lag::Goal;
use super::read::KindId;
use super::writes::{Write, Written};
use crate::event::EventKind;
use crate::object::Key;
use crate::policy::EventSummary;

/// The most objects for whose events one key waits. Past it, the key waits for the newest event of each kind.
const MAX_EVENTS: usize = 1024;

#[derive(Default)]
pub struct Pending {
    writes: HashMap<(KindId, Key), SmallVec<[Written; 1]>>,
    /// Whether the host made them all.
    pub are_by_host: bool,
    has_any_by_host: bool,
    pub written_at: Option<Instant>,
    /// Whether the key is among those whose writes are looked at now and then, to be forgotten.
    pub is_listed: bool,
    /// Whether the key has been held for those writes already.
    has_awaited_writes: bool,
    /// The newest version of each object that woke the key through another informer than the one that it reads.
    events: HashMap<(KindId, Key), u64>,
    /// The key has been held for all its causes with lower ids.
    pub awaited_until: u64,
    /// How often it was held since its last run.
    pub holds: u8,
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.events.is_empty() && self.holds == 0 && !self.is_listed
    }

    /// Takes the writes of a run that has ended, in place of those of the one before.
    pub fn set_writes(&mut self, writes: Vec<Write>, now: Instant) {
        (self.writes, self.has_awaited_writes) = Default::default();
        self.written_at = (!writes.is_empty()).then_some(now);
        self.are_by_host = !writes.is_empty() && writes.iter().all(|write| write.is_by_host);
        self.has_any_by_host = writes.iter().any(|write| write.is_by_host);
        for Write { kind, key, what, .. } in writes {
            self.writes.entry((kind, key)).or_default().push(what);
        }
    }

    /// Whether the host has written an object of one of these kinds.
    pub fn has_host_written(&self, kinds: &[KindId]) -> bool {
        self.has_any_by_host && self.writes.keys().any(|(kind, _)| kinds.contains(kind))
    }

    pub fn await_event(&mut self, kind: KindId, object: &Key, version: u64) {
        if self.events.len() >= MAX_EVENTS {
            self.events.retain(|(other, _), earlier| *other != kind || *earlier > version);
        }
        let known = self.events.entry((kind, object.clone())).or_default();
        *known = version.max(*known);
    }

    /// What the caches must show before the key runs.
    pub fn goals(&self) -> Vec<(KindId, Key, Goal)> {
        let writes = self.writes.iter().filter(|_| !self.has_awaited_writes);
        let writes =
            writes.flat_map(|((kind, key), writes)| writes.iter().map(|write| (*kind, key.clone(), goal(write))));
        let events = self.events.iter().map(|((kind, key), at)| (*kind, key.clone(), Goal::Version(at.to_string())));
        writes.chain(events).collect()
    }

    /// Forgets the `goals` that were given, since they are met or are being waited for. Later events stay.
    pub fn forget(&mut self, goals: &[(KindId, Key, Goal)]) {
        self.has_awaited_writes = true;
        for (kind, key, goal) in goals {
            let id = (*kind, key.clone());
            if matches!((self.events.get(&id), goal), (Some(at), Goal::Version(given)) if at.to_string() == *given) {
                self.events.remove(&id);
            }
        }
    }

    /// Whether the event is beyond doubt that of one of the writes: its create, or exactly its step.
    pub fn is_surely_own(&self, event: &EventSummary) -> bool {
        let is = |text: &str, number: Option<u64>| number.is_some() && text.parse().ok() == number;
        let kind = KindId::of(&event.info.api_version, &event.info.kind);
        self.writes_of(kind, &event.object).any(|write| match (write, event.kind) {
            (Written::Created { version }, EventKind::Create) => is(version, event.version.number()),
            (Written::Updated { version, previous: Some(previous) }, EventKind::Update) => {
                is(version, event.version.number()) && is(previous, event.previous)
            }
            // The host deletes only the very state that it has seen.
            (Written::Deleted { .. }, EventKind::Delete) => self.are_by_host,
            _ => false,
        })
    }

    /// Whether nothing speaks against the event being that of one of the writes. That is enough for the audit.
    pub fn is_likely_own(&self, seen: &Seen) -> bool {
        let is = |text: &str, number: Option<u64>| number.is_some() && text.parse().ok() == number;
        self.writes_of(seen.kind_id, &seen.object).any(|write| match write {
            Written::Deleted { uid } => seen.deleted_uid.is_some() && (uid.is_none() || *uid == seen.deleted_uid),
            Written::Updated { version, previous: Some(previous) } if seen.kind == EventKind::Update => {
                is(version, seen.version) && is(previous, seen.previous)
            }
            Written::Created { version } | Written::Updated { version, .. } => is(version, seen.version),
        })
    }

    fn writes_of(&self, kind: KindId, object: &Key) -> impl Iterator<Item = &Written> {
        self.writes.get(&(kind, object.clone())).into_iter().flatten()
    }
}

fn goal(write: &Written) -> Goal {
    match write {
        Written::Created { version } | Written::Updated { version, .. } => Goal::Version(version.clone()),
        Written::Deleted { uid } => Goal::Deleted { uid: uid.clone() },
    }
}
