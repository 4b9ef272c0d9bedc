//! One run's reads and writes.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::read::{Read, ReadError, Target};
use super::sources::{Answerer, Consulted, answer};
use super::state::Ending;
use super::tracker::Tracker;
use super::writes::Write;
use crate::event::Event;
use crate::object::{Key, Object};
use crate::queue::Run;

/// Further writes of one run are not waited for.
const MAX_WRITES: usize = 30_000;

pub struct Session {
    pub tracker: Arc<Tracker>,
    pub key: Key,
    /// The run began after every event with a lower id.
    since: u64,
    was_unchanged: bool,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    is_over: bool,
    reads: usize,
    found_anything: bool,
    met_unsynced_cache: bool,
    writes: Vec<Write>,
}

impl Session {
    pub fn begin(tracker: &Arc<Tracker>, key: &Key) -> Self {
        let since = Event::reserve_ids(0);
        let was_unchanged = tracker.is_used() && tracker.state.lock().begin(key, since);
        Self { tracker: tracker.clone(), key: key.clone(), since, was_unchanged, progress: Mutex::default() }
    }

    /// Records the read, and then answers it. The objects are whole, whatever paths it names.
    pub fn read(&self, read: &mut Read) -> Result<Vec<Object>, ReadError> {
        self.read_from(read, Answerer::Any)
    }

    pub(super) fn read_from(&self, read: &mut Read, answerer: Answerer) -> Result<Vec<Object>, ReadError> {
        let consulted = self.record(read, answerer)?;
        let found = answer(read, &consulted, &self.tracker.index_user());
        let mut progress = self.progress.lock();
        progress.found_anything |= found.as_ref().is_ok_and(|objects| !objects.is_empty());
        progress.met_unsynced_cache |= matches!(found, Err(ReadError::Unavailable));
        found
    }

    /// Whether a read failed because a cache had not synced. The reconciler may have gone on as if it were empty.
    pub fn met_unsynced_cache(&self) -> bool {
        self.progress.lock().met_unsynced_cache
    }

    /// How many reads the run has made.
    pub fn read_count(&self) -> usize {
        self.progress.lock().reads
    }

    /// Records a read that is turned away, so that the key still misses no change.
    pub fn record_unanswered(&self, read: &mut Read) {
        _ = self.record(read, Answerer::Any);
    }

    /// Reads a whole object from the `for` cache alone.
    pub fn read_target(&self, key: &Key) -> Result<Option<Object>, ReadError> {
        let Some(cache) = self.tracker.targets() else { return Ok(None) };
        let mut read = Read::new(&cache.resource.api_version, &cache.resource.kind, Target::Get(key.clone()));
        self.record(&mut read, Answerer::Targets)?;
        let object = self.tracker.target(key)?;
        self.progress.lock().found_anything |= object.is_some();
        Ok(object)
    }

    /// Notes a read that was refused before its kind was known, so that a reload which may allow it runs the key.
    pub fn refused(&self) {
        let progress = self.progress.lock();
        if !progress.is_over {
            self.tracker.refused(&self.key, self.since);
        }
    }

    pub fn wrote(&self, writes: impl IntoIterator<Item = Write>) {
        let known = &mut self.progress.lock().writes;
        known.extend(writes.into_iter().take(MAX_WRITES - known.len()));
    }

    pub fn writes(&self) -> Vec<Write> {
        self.progress.lock().writes.clone()
    }

    /// Call it before the queue gets the run back.
    pub fn end(&self, run: &Run, succeeded: bool, now: Instant) {
        let progress = &mut *self.progress.lock();
        progress.is_over = true;
        if self.tracker.is_used() || !progress.writes.is_empty() {
            let ending = Ending {
                since: self.since,
                succeeded,
                found_anything: progress.found_anything,
                object_exists: self.tracker.target(&self.key).map_or(true, |object| object.is_some()),
                writes: std::mem::take(&mut progress.writes),
            };
            self.tracker.end(run, self.was_unchanged, ending, now);
        }
    }

    fn record(&self, read: &mut Read, answerer: Answerer) -> Result<Consulted, ReadError> {
        let mut progress = self.progress.lock();
        if progress.is_over {
            return Err(ReadError::RunIsOver);
        }
        progress.reads += 1;
        self.tracker.record(&self.key, self.since, read, answerer)
    }
}
