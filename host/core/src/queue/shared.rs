//! The queue behind its lock. No other file takes that lock, and no method here calls out while it holds it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use super::state::Queue;
use super::{Backoff, Cause, Debounce, Outcome, Run, Shard, Source, Timer, Waiting, WatchId};
use crate::event::KeyRequest;
use crate::object::Key;
use crate::policy::{EventSummary, Fault, FaultKind};

/// The most keys and timers that one watch may have in the queue.
const MAX_OUTSTANDING: usize = 1_000_000;
/// The lock is offered to others after this many keys, so that a huge event does not hold up the workers.
const CHUNK: usize = 1024;

pub struct WorkQueue {
    queue: Mutex<Queue>,
    work_ready: Notify,
}

/// The watch and the event that requests come from.
pub struct Requester {
    pub watch: WatchId,
    pub event: Arc<EventSummary>,
    /// When the event came. Delays count from then.
    pub at: Instant,
    /// A catch-up runs beside live events, so its timers never postpone theirs.
    pub catching_up: bool,
    /// It applies to the requests that have no delay of their own.
    pub debounce: Option<Debounce>,
}

pub struct QueueStats {
    pub waiting: usize,
    pub timers: usize,
    /// Each running key with the time that it has taken so far, longest first.
    pub running: Vec<(Key, Duration)>,
    /// How often a key has begun to wait, and how often a timer was set.
    pub adds: u64,
    pub timers_set: u64,
}

pub struct QueueContents {
    pub stats: QueueStats,
    /// The waiting keys, by priority and then by age. Those that may not start yet come last.
    pub waiting: Vec<(Key, Waiting)>,
    /// The timers, soonest first.
    pub timers: Vec<Timer>,
}

/// What the queue holds of one key.
pub struct KeyState {
    pub running_for: Option<Duration>,
    pub waiting: Option<Waiting>,
    pub is_held: bool,
    /// How long `minInterval` keeps it from starting.
    pub paced_for: Option<Duration>,
    pub timers: Vec<Timer>,
}

impl WorkQueue {
    /// A queue with a shard ignores the keys of other shards.
    pub fn new(shard: Option<Shard>) -> Self {
        let mut queue = Queue::default();
        queue.shard = shard;
        Self { queue: Mutex::new(queue), work_ready: Notify::new() }
    }

    pub fn set_backoff(&self, backoff: Backoff) {
        self.queue.lock().backoff = backoff;
    }

    /// Has each key start at most once in `interval`. That applies at once to the keys that wait for the old one.
    pub fn set_min_interval(&self, interval: Duration) {
        self.queue.lock().min_interval.interval = interval;
        self.notify_workers();
    }

    /// Has each waiting key keep more causes than its run reports.
    pub fn set_keeps_causes(&self, keeps: bool) {
        self.queue.lock().keeps_causes = keeps;
    }

    /// Adds a key that no mapper asked for.
    pub fn add(&self, key: &Key, priority: i32, cause: Cause, now: Instant) {
        self.queue.lock().add(key, priority, cause.into(), None, now);
        self.notify_workers();
    }

    /// Adds all of an event's requests, or none if the watch would have too many outstanding.
    pub fn add_requests(&self, from: Requester, requests: &[KeyRequest], now: Instant) -> Result<(), Fault> {
        let mut queue = self.queue.lock();
        let source = || Source::Object(from.watch, from.event.object.clone());
        let room = MAX_OUTSTANDING.saturating_sub(queue.outstanding(from.watch));
        let is_new = |request: &&KeyRequest| match (request.after.is_zero(), from.debounce) {
            (true, None) => !queue.is_waiting(&request.key),
            (true, Some(_)) => queue.timers().get(&request.key, &Source::Debounce(from.watch)).is_none(),
            (false, _) => queue.timers().get(&request.key, &source()).is_none(),
        };
        let in_shard = requests.iter().filter(|request| queue.is_in_shard(&request.key));
        if requests.len() > room && in_shard.filter(is_new).nth(room).is_some() {
            let message = format!("the watch would have more than {MAX_OUTSTANDING} keys and timers outstanding");
            return Err(Fault::new(FaultKind::Limit, message));
        }
        let event = if from.catching_up { 0 } else { from.event.id };
        for chunk in requests.chunks(CHUNK) {
            for &KeyRequest { ref key, after, priority } in chunk {
                let causes = Cause::Event(from.event.clone()).into();
                if !after.is_zero() {
                    let due = from.at + after;
                    queue.set_timer(Timer { key: key.clone(), source: source(), due, priority, causes, event });
                } else if let Some(debounce) = from.debounce {
                    queue.debounce(key, priority, causes, (from.watch, debounce), now);
                } else {
                    queue.add(key, priority, causes, Some(from.watch), now);
                }
            }
            MutexGuard::bump(&mut queue);
        }
        drop(queue);
        self.notify_workers();
        Ok(())
    }

    /// Hands out the next key, unless `workers` keys are running. If a worker is free and no key is ready, `Err` holds
    /// the time at which one may be.
    pub fn pop(&self, workers: usize, now: Instant) -> Result<Run, Option<Instant>> {
        let mut queue = self.queue.lock();
        if queue.running().len() >= workers {
            return Err(None);
        }
        queue.pop(now).ok_or_else(|| queue.next_due())
    }

    /// Ends a run. Gives the delay of the retry or the requeue that follows.
    pub fn finish(&self, run: &Run, outcome: Outcome, now: Instant) -> Option<Duration> {
        self.queue.lock().finish(run, outcome, now)
    }

    /// Keeps the key of a run that has not ended from starting again before `until`.
    pub fn pause(&self, run: &Run, until: Instant) {
        self.queue.lock().min_interval.pause(&run.key, until);
    }

    /// Takes back a run that is not needed after all.
    pub fn cancel(&self, run: &Run) {
        self.queue.lock().cancel(run);
    }

    /// Takes back a run that has not begun. Its key waits until [`Self::release`].
    pub fn hold(&self, run: Run, now: Instant) {
        self.queue.lock().hold(run, now);
    }

    pub fn release(&self, key: &Key) {
        self.queue.lock().release(key);
        self.notify_workers();
    }

    /// Keeps the items for which no run is on its way. Each gives a key, and the id of the event that is to wake it.
    pub fn retain_idle<T>(&self, items: &mut Vec<T>, key_and_event: impl Fn(&T) -> (&Key, u64), now: Instant) {
        let queue = self.advanced(now);
        let mut latest = HashMap::<&Key, u64>::new();
        for timer in queue.timers().iter() {
            let event = latest.entry(&timer.key).or_default();
            *event = if matches!(timer.source, Source::Retry | Source::Debounce(_)) {
                u64::MAX
            } else {
                timer.event.max(*event)
            };
        }
        items.retain(|item| {
            let (key, event) = key_and_event(item);
            !queue.is_waiting(key) && !queue.is_running(key) && latest.get(key).is_none_or(|set| *set < event)
        });
    }

    /// Drops the waiting keys that nothing has added for `age`. A standby needs this, since it runs no key.
    pub fn forget_idle(&self, age: Duration, now: Instant) {
        self.queue.lock().forget_idle(age, now);
    }

    /// The timers that a watch has set, each as its key and the object that it is for.
    pub fn timers_of(&self, watch: WatchId) -> Vec<(Key, Key)> {
        let of_watch = |timer: &Timer| match &timer.source {
            Source::Object(owner, object) if *owner == watch => Some((timer.key.clone(), object.clone())),
            _ => None,
        };
        self.queue.lock().timers().iter().filter_map(of_watch).collect()
    }

    /// Cancels some of [`Self::timers_of`], but none that an event from the id `first_kept` on has set.
    pub fn cancel_timers(&self, watch: WatchId, timers: Vec<(Key, Key)>, first_kept: u64) {
        let mut queue = self.queue.lock();
        timers.into_iter().for_each(|(key, object)| queue.cancel_timer(&key, watch, object, first_kept));
    }

    /// Has the workers try [`Self::pop`] again.
    pub fn notify_workers(&self) {
        self.work_ready.notify_one();
    }

    pub fn notified(&self) -> Notified<'_> {
        self.work_ready.notified()
    }

    /// How many keys wait at each priority. It walks them all.
    pub fn depths(&self, now: Instant) -> BTreeMap<i32, usize> {
        self.advanced(now).waiting.depths()
    }

    pub fn stats(&self, now: Instant) -> QueueStats {
        self.contents(0, now).stats
    }

    /// The counts, and the first `limit` waiting keys and timers.
    pub fn contents(&self, limit: usize, now: Instant) -> QueueContents {
        self.contents_from(0, limit, now)
    }

    /// As [`Self::contents`], less the first `offset` waiting keys and timers.
    pub fn contents_from(&self, offset: usize, limit: usize, now: Instant) -> QueueContents {
        let queue = self.advanced(now);
        let mut running = Vec::from_iter(queue.running().map(|(key, since)| (key.clone(), now - *since)));
        running.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        let blocked = running.iter().map(|(key, _)| key).chain(queue.held()).chain(queue.min_interval.keys());
        let again = blocked.filter_map(|key| queue.waiting.get(key));
        let page = queue.waiting.next_up().chain(again).skip(offset).take(limit);
        let waiting = page.map(|entry| (entry.key.clone(), entry.to_waiting())).collect();
        let timers = queue.timers();
        let stats = QueueStats {
            waiting: queue.waiting_count(),
            timers: timers.len(),
            running,
            adds: queue.waiting.added,
            timers_set: timers.set_count,
        };
        QueueContents { stats, waiting, timers: timers.iter().skip(offset).take(limit).cloned().collect() }
    }

    pub fn key_state(&self, key: &Key, max_timers: usize, now: Instant) -> KeyState {
        let queue = self.advanced(now);
        KeyState {
            running_for: queue.running().find(|(other, _)| *other == key).map(|(_, since)| now - *since),
            waiting: queue.waiting.get(key).map(|entry| entry.to_waiting()),
            is_held: queue.held().contains(key),
            paced_for: queue.min_interval.allowed_at(key).map(|allowed_at| allowed_at - now),
            timers: queue.timers().iter().filter(|timer| timer.key == *key).take(max_timers).cloned().collect(),
        }
    }

    /// The locked queue, with the timers that are due already turned into waiting keys.
    fn advanced(&self, now: Instant) -> MutexGuard<'_, Queue> {
        let mut queue = self.queue.lock();
        queue.advance(now);
        queue
    }
}
