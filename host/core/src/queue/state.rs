//! The workqueue's rules: deduplication, priorities without starvation, timers for each source, backoff and pacing.

use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};

use super::causes::{MAX_CAUSES, MAX_KEPT_CAUSES};
use super::pacing::MinInterval;
use super::timers::Timers;
use super::waiting::{Entry, Waiting, WaitingKeys};
use super::{Cause, Causes, Debounce, Shard, Source, Timer, WatchId};
use crate::object::Key;
use crate::time::YEAR;

/// At least one in this many keys handed out is the one that has waited longest.
const FAIR_SHARE: u32 = 10;

/// The wait before a failed key runs again. It doubles with each failure in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub initial: Duration,
    pub max: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { initial: Duration::from_millis(5), max: Duration::from_secs(1000) }
    }
}

#[derive(Default)]
pub struct Queue {
    pub backoff: Backoff,
    /// Keys of other shards never wait, and get no timer.
    pub shard: Option<Shard>,
    /// Whether a waiting key keeps more causes than its run reports.
    pub keeps_causes: bool,
    pub(super) min_interval: MinInterval,
    /// Keys that are to run, also those that must first end their present run.
    pub(super) waiting: WaitingKeys,
    /// The running keys, each with the time at which its run began.
    running: HashMap<Key, Instant>,
    /// The waiting keys that are not handed out until they are released.
    held: HashSet<Key>,
    /// How many times in a row each key has failed.
    pub(super) failures: HashMap<Key, u32>,
    timers: Timers,
    /// How many waiting keys and timers each watch has. A watch with none has no entry.
    outstanding: HashMap<WatchId, usize>,
    /// How many keys in a row were handed out ahead of the one that has waited longest.
    overtaken: u32,
}

/// A key that was handed out. It does not run again until this goes back to [`Queue::finish`].
#[derive(Debug)]
pub struct Run {
    pub key: Key,
    pub priority: i32,
    /// The attempt starts at 1, and grows with each failure in a row.
    pub attempt: u32,
    pub waited: Duration,
    pub causes: Causes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Outcome {
    Success,
    RequeueAfter(Duration),
    Failure,
    TerminalFailure,
}

impl Queue {
    /// Makes `key` wait, or raises the priority at which it does.
    pub fn add(&mut self, key: &Key, priority: i32, causes: Causes, watch_id: Option<WatchId>, now: Instant) {
        self.advance(now);
        if self.is_in_shard(key) {
            self.make_wait(key, priority, causes, watch_id, now);
        }
    }

    /// Adds a request to those of its watch that wait for `key`, and has them all wait anew.
    pub fn debounce(&mut self, key: &Key, priority: i32, causes: Causes, from: (WatchId, Debounce), now: Instant) {
        self.advance(now);
        if !self.is_in_shard(key) {
            return;
        }
        let (watch_id, debounce) = from;
        let mut timer =
            Timer { key: key.clone(), source: Source::Debounce(watch_id), due: now, priority, causes, event: 0 };
        match self.timers.cancel(key, timer.source.clone()) {
            Some(earlier) => {
                let later = std::mem::replace(&mut timer.causes, earlier.causes);
                timer.causes.merge_within(self.cause_limit(), later);
                timer.priority = priority.max(earlier.priority);
            }
            None => self.count_outstanding(Some(watch_id)),
        }
        self.timers.debounce(timer, debounce, now);
    }

    pub fn is_in_shard(&self, key: &Key) -> bool {
        self.shard.is_none_or(|shard| shard.of(key) == shard)
    }

    /// Drops the waiting keys that nothing has added for `age`. It is for a standby, whose queue nothing else empties.
    pub fn forget_idle(&mut self, age: Duration, now: Instant) {
        self.advance(now);
        let idle = self.waiting.iter().filter(|entry| entry.last_added + age < now);
        for key in idle.map(|entry| entry.key.clone()).collect::<Vec<_>>() {
            self.remove_waiting(&key);
        }
    }

    /// Sets a timer in place of its source's old one. A timer from an event that is no newer than the old one's, as
    /// from a retry or a catch-up, may only bring it forward.
    pub fn set_timer(&mut self, timer: Timer) {
        if !self.is_in_shard(&timer.key) {
            return;
        }
        let old = self.timers.get(&timer.key, &timer.source);
        if let Source::Object(watch_id, _) = timer.source {
            match old {
                Some(old) if timer.event <= old.event && timer.due >= old.due => return,
                Some(_) => {}
                None => self.count_outstanding(Some(watch_id)),
            }
        }
        self.timers.set(timer);
    }

    /// Cancels the timer that an object of a watch set for `key`, unless an event from the id `first_kept` on set it.
    pub fn cancel_timer(&mut self, key: &Key, watch_id: WatchId, object: Key, first_kept: u64) {
        let source = Source::Object(watch_id, object);
        if self.timers.get(key, &source).is_some_and(|timer| timer.event < first_kept) {
            self.timers.cancel(key, source);
            self.uncount_outstanding(Some(watch_id));
        }
    }

    /// Hands out the next key.
    pub fn pop(&mut self, now: Instant) -> Option<Run> {
        self.advance(now);
        let (oldest, first) = self.waiting.oldest_and_first()?;
        let next = if self.overtaken + 1 >= FAIR_SHARE { oldest } else { first };
        self.overtaken = if next == oldest { 0 } else { self.overtaken + 1 };
        let entry = self.waiting.remove(next);
        let (key, waiting) = self.stop_waiting(entry);
        let attempt = self.failures.get(&key).map_or(1, |failures| failures.saturating_add(1));
        let mut causes = waiting.causes;
        // This run stands in for the retry, and so must see what the failed one was to see.
        if attempt > 1
            && let Some(retry) = self.timers.cancel(&key, Source::Retry)
        {
            let later = std::mem::replace(&mut causes, retry.causes);
            causes.merge(later);
        }
        // It also sees all that the debounced requests are about, so they need no run of their own.
        for debounced in self.timers.take_debounced(&key) {
            self.uncount_outstanding(debounced.source.watch());
            causes.merge_within(self.cause_limit(), debounced.causes);
        }
        self.running.insert(key.clone(), now);
        let waited = now.saturating_duration_since(waiting.since);
        Some(Run { key, priority: waiting.priority, attempt, waited, causes })
    }

    /// Ends a run. Gives the delay of the timer that its outcome set.
    pub fn finish(&mut self, run: &Run, outcome: Outcome, now: Instant) -> Option<Duration> {
        let Run { ref key, priority, attempt, .. } = *run;
        self.running.remove(key).into_iter().for_each(|start| self.min_interval.ran(key, start));
        self.line_up(key);
        if attempt > 1 {
            self.failures.remove(key);
        }
        let (source, delay, causes) = match outcome {
            Outcome::Failure => {
                self.failures.insert(key.clone(), attempt);
                let factor = 1u32.checked_shl(attempt - 1).unwrap_or(u32::MAX);
                (Source::Retry, self.backoff.initial.saturating_mul(factor).min(self.backoff.max), run.causes.clone())
            }
            Outcome::RequeueAfter(delay) if !delay.is_zero() => (Source::Requeue, delay, Cause::Requeue.into()),
            _ => return None,
        };
        let delay = delay.min(YEAR);
        self.set_timer(Timer { key: key.clone(), source, due: now + delay, priority, causes, event: 0 });
        Some(delay)
    }

    /// Takes back a run that is not needed after all.
    pub fn cancel(&mut self, run: &Run) {
        self.running.remove(&run.key);
        self.line_up(&run.key);
    }

    /// Takes back a run that has not begun. Its key waits until [`Self::release`], and takes no worker meanwhile.
    pub fn hold(&mut self, run: Run, now: Instant) {
        let Run { key, priority, waited, causes, .. } = run;
        self.running.remove(&key);
        self.held.insert(key.clone());
        let later = self.remove_waiting(&key);
        self.make_wait(&key, priority, causes, None, now.checked_sub(waited).unwrap_or(now));
        later.into_iter().for_each(|later| self.make_wait(&key, later.priority, later.causes, None, now));
    }

    pub fn release(&mut self, key: &Key) {
        if self.held.remove(key) {
            self.line_up(key);
        }
    }

    pub fn held(&self) -> &HashSet<Key> {
        &self.held
    }

    /// Fires the timers that are due, which turns them into waiting keys, and lines up those whose interval has passed.
    pub fn advance(&mut self, now: Instant) {
        while let Some(key) = self.min_interval.pop_allowed(now) {
            self.line_up(&key);
        }
        while let Some(timer) = self.timers.pop_due(now) {
            let watch_id = timer.source.watch();
            let causes = Causes { has_timer: !matches!(timer.source, Source::Debounce(_)), ..timer.causes };
            self.make_wait(&timer.key, timer.priority, causes, watch_id, timer.due);
            self.uncount_outstanding(watch_id);
        }
    }

    /// When [`Self::advance`] next has something to do.
    pub fn next_due(&self) -> Option<Instant> {
        self.timers.iter().next().map(|timer| timer.due).into_iter().chain(self.min_interval.next_allowed_at()).min()
    }

    /// The keys and timers that a watch has outstanding.
    pub fn outstanding(&self, watch_id: WatchId) -> usize {
        self.outstanding.get(&watch_id).copied().unwrap_or(0)
    }

    pub fn is_waiting(&self, key: &Key) -> bool {
        self.waiting.find(key).is_some()
    }

    pub fn waiting_count(&self) -> usize {
        self.waiting.len()
    }

    /// The running keys, each with the time at which its run began.
    pub fn running(&self) -> impl ExactSizeIterator<Item = (&Key, &Instant)> {
        self.running.iter()
    }

    pub fn is_running(&self, key: &Key) -> bool {
        self.running.contains_key(key)
    }

    pub fn timers(&self) -> &Timers {
        &self.timers
    }

    fn make_wait(&mut self, key: &Key, priority: i32, causes: Causes, watch_id: Option<WatchId>, now: Instant) {
        let waiting = Waiting { priority, since: now, causes };
        if let Some(at) = self.waiting.find(key) {
            return self.waiting.merge(at, waiting, self.cause_limit());
        }
        self.count_outstanding(watch_id);
        let at = self.waiting.insert(key, waiting, watch_id);
        if !self.is_blocked(key) {
            self.waiting.line_up(at);
        }
    }

    fn cause_limit(&self) -> usize {
        if self.keeps_causes { MAX_KEPT_CAUSES } else { MAX_CAUSES }
    }

    fn is_blocked(&self, key: &Key) -> bool {
        self.running.contains_key(key) || self.held.contains(key) || self.min_interval.allowed_at(key).is_some()
    }

    /// Lets `key` be handed out, if it waits and may start.
    fn line_up(&mut self, key: &Key) {
        if let Some(at) = self.waiting.find(key).filter(|_| !self.is_blocked(key)) {
            self.waiting.line_up(at);
        }
    }

    fn remove_waiting(&mut self, key: &Key) -> Option<Waiting> {
        let entry = self.waiting.remove(self.waiting.find(key)?);
        Some(self.stop_waiting(entry).1)
    }

    fn stop_waiting(&mut self, entry: Entry) -> (Key, Waiting) {
        self.uncount_outstanding(entry.watch_id);
        entry.into_parts()
    }

    fn count_outstanding(&mut self, watch_id: Option<WatchId>) {
        if let Some(watch_id) = watch_id {
            *self.outstanding.entry(watch_id).or_default() += 1;
        }
    }

    fn uncount_outstanding(&mut self, watch_id: Option<WatchId>) {
        if let Some(watch_id) = watch_id {
            self.outstanding.entry(watch_id).and_replace_entry_with(|_, count| (count > 1).then(|| count - 1));
        }
    }
}
