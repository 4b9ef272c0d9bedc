//! A controller: starts its watches once their caches have synced, changes them, and sweeps.
//!
//! Like a watch, it takes the time as an argument and starts no task or thread itself.

mod audit;
mod runs;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

pub use audit::{Because, StaleKey, Why};
use parking_lot::Mutex;
pub use runs::Next;

use crate::cache::{Cache, Grant};
use crate::event::{Event, LOW_PRIORITY};
use crate::object::Key;
use crate::queue::{Backoff, Cause};
use crate::reads::Wiring;
use crate::time::Moment;
use crate::watch::{Closing, Downstream, OnSwap, Runner, SweepReason, Watch, WatchSpec};

/// The least time between two sweeps that a controller starts by itself.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub struct Controller {
    pub name: Arc<str>,
    pub downstream: Arc<Downstream>,
    state: Mutex<State>,
    /// Whether the initial lists are mapped, so that workers may run.
    may_run_keys: AtomicBool,
}

/// A controller's settings beside its watches.
#[derive(Clone, Default)]
pub struct Settings {
    pub backoff: Backoff,
    /// The least time between two starts of one key.
    pub min_interval: Duration,
    /// What the reconciler may read, beside all that the watches need.
    pub reads: Vec<Grant>,
    pub ignore_own_writes: bool,
}

#[derive(Default)]
struct State {
    /// The `for` watch comes first.
    watches: Vec<ActiveWatch>,
    reads: Vec<Grant>,
    /// Whether the watches get events.
    started: bool,
    /// Each cache that is read, and how often it had synced when the controller last looked.
    sync_counts: Vec<(Arc<Cache>, u64)>,
    next_automatic_sweep: Option<Instant>,
    sweeps: Sweeps,
}

#[derive(Clone)]
pub struct ActiveWatch {
    pub watch: Arc<Watch>,
    /// The newest spec, which the watch may be about to switch to.
    pub spec: WatchSpec,
}

#[derive(Clone, Copy, Default)]
pub struct Sweeps {
    pub count: u64,
    pub by_reason: [u64; SweepReason::ALL.len()],
    /// The latest sweep's reason, and its time in Unix milliseconds.
    pub last: Option<(SweepReason, u64)>,
}

impl ActiveWatch {
    /// Whether `spec` has this watch's name and kind, whatever its namespaces and selectors.
    fn is_replaced_by(&self, spec: &WatchSpec) -> bool {
        self.spec.name == spec.name && self.watch.cache.resource.kind == spec.source.cache.resource.kind
    }

    /// Whether `spec` is a later version of this watch, and not another watch.
    pub fn continues_as(&self, spec: &WatchSpec) -> bool {
        self.spec.name == spec.name && Arc::ptr_eq(&self.watch.cache, &spec.source.cache)
    }
}

impl Controller {
    pub fn new(name: &str, downstream: Downstream) -> Arc<Self> {
        let downstream = Arc::new(downstream);
        Arc::new(Self { name: name.into(), downstream, state: Mutex::default(), may_run_keys: AtomicBool::new(false) })
    }

    pub fn watches(&self) -> Vec<ActiveWatch> {
        self.state.lock().watches.clone()
    }

    pub fn is_started(&self) -> bool {
        self.state.lock().started
    }

    pub fn may_run_keys(&self) -> bool {
        self.may_run_keys.load(Ordering::Relaxed)
    }

    pub fn sweeps(&self) -> Sweeps {
        self.state.lock().sweeps
    }

    /// Adds, updates and removes watches to match `specs`. Returns the new watches' runners, for the caller to drive.
    pub fn apply(&self, specs: Vec<WatchSpec>, settings: Settings, now: Moment) -> Vec<Runner> {
        let Settings { backoff, min_interval, reads, ignore_own_writes } = settings;
        self.downstream.queue.set_backoff(backoff);
        self.downstream.queue.set_min_interval(min_interval);
        self.downstream.queue.set_keeps_causes(ignore_own_writes);
        let mut state = self.state.lock();
        let wiring = Wiring {
            sources: specs.iter().flat_map(WatchSpec::needs).chain(&reads).cloned().collect(),
            waking: specs.iter().filter(|it| it.policy.info.wakes_readers).map(|it| it.source.cache.id).collect(),
            ignore_own_writes,
        };
        state.reads = reads;
        let sync_counts = specs.iter().flat_map(|spec| &spec.policy.reads).map(|Grant { cache, .. }| {
            let known = state.sync_counts.iter().find(|(other, _)| Arc::ptr_eq(other, cache));
            known.cloned().unwrap_or_else(|| (cache.clone(), cache.sync_count()))
        });
        state.sync_counts = sync_counts.collect();

        let mut old = std::mem::take(&mut state.watches);
        let mut runners = Vec::new();
        let first_later_event = Event::reserve_ids(0);
        for mut spec in specs {
            let kept = old.iter().position(|active| active.continues_as(&spec)).map(|index| old.remove(index));
            let watch = if let Some(kept) = kept {
                if spec.policy.same_as(&kept.spec.policy) {
                    spec.policy = kept.spec.policy;
                } else {
                    let on_swap = if state.started { spec.settings.on_swap } else { OnSwap::None };
                    kept.watch.swap(spec.policy.clone(), on_swap);
                }
                kept.watch.reconfigure(&spec);
                kept.watch
            } else {
                let replaced = old.iter().find(|active| active.is_replaced_by(&spec));
                let watch = Watch::new(&spec, self.downstream.clone(), replaced.map(|active| &*active.watch));
                if state.started {
                    watch.cache.subscribe(watch.clone(), now);
                }
                runners.push(Runner::new(watch.clone()));
                watch
            };
            state.watches.push(ActiveWatch { watch, spec });
        }
        // Removed watches close last, so that no event falls between a watch and the one that replaces it.
        for removed in old {
            let successor = state.watches.iter().find(|active| removed.is_replaced_by(&active.spec));
            let successor = successor.map(|active| active.watch.cache.clone());
            removed.watch.close(Closing::Drain { successor, first_later_event });
        }
        self.rewire_reads(&state, wiring, now);
        self.downstream.needs_step.notify_one();
        runners
    }

    /// Starts the watches, releases the workers and sweeps, as each becomes possible. Returns when to call again,
    /// unless `needs_step` is notified or a cache's status changes first.
    pub fn step(&self, now: Moment) -> Option<Instant> {
        let state = &mut *self.state.lock();
        let settled = state.started
            || state.watches.iter().flat_map(|active| active.spec.needs()).chain(&state.reads).all(Grant::is_settled);
        self.wake(self.downstream.reads.missed_by_stand_ins(), now);
        for (cache, seen) in &mut state.sync_counts {
            if std::mem::replace(seen, cache.sync_count()) != *seen && state.started {
                self.downstream.want_sweep(SweepReason::Read);
            }
        }
        if !settled || state.watches.is_empty() {
            return None;
        }
        if !std::mem::replace(&mut state.started, true) {
            state.watches.iter().for_each(|ActiveWatch { watch, .. }| watch.cache.subscribe(watch.clone(), now));
            tracing::info!(controller = &*self.name, "synced");
        }
        if !self.may_run_keys() && state.watches.iter().all(|active| active.watch.is_listed()) {
            self.may_run_keys.store(true, Ordering::Relaxed);
            self.downstream.queue.notify_workers();
        }
        let reason = self.downstream.wanted_sweep()?;
        if reason.is_automatic() {
            if state.next_automatic_sweep.is_some_and(|allowed| now.instant < allowed) {
                return state.next_automatic_sweep;
            }
            state.next_automatic_sweep = Some(now.instant + SWEEP_INTERVAL);
        }
        self.sweep_watches(state, reason, now);
        None
    }

    /// Sweeps at once. Gives false if the controller has not started: its initial lists are yet to come.
    pub fn sweep(&self, reason: SweepReason, now: Moment) -> bool {
        let state = &mut *self.state.lock();
        if state.started {
            self.sweep_watches(state, reason, now);
        }
        state.started
    }

    pub fn enqueue(&self, key: &Key, now: Moment) {
        self.downstream.queue.add(key, 0, Cause::Enqueue, now.instant);
    }

    /// Sends a cached object through a watch as a generic event.
    pub fn trigger(&self, watch: &str, key: &Key, now: Moment) -> Result<(), TriggerError> {
        let state = self.state.lock();
        let Some(ActiveWatch { watch, .. }) = state.watches.iter().find(|active| active.watch.name == watch) else {
            let names = state.watches.iter().map(|active| active.watch.name.as_str());
            return Err(TriggerError::NoWatch(crate::text::no_such("watch", watch, names)));
        };
        if !state.started {
            Err(TriggerError::NotSynced)
        } else if watch.cache.trigger(&**watch, key, now) {
            Ok(())
        } else {
            Err(TriggerError::NotCached(format!("{key} is not in the cache of {}", watch.cache.resource)))
        }
    }

    pub fn close(&self) {
        std::mem::take(&mut self.state.lock().watches).iter().for_each(|active| active.watch.close(Closing::Now));
        self.downstream.reads.rewire(Wiring::default());
    }

    /// Runs the keys whose read sets would not wake them under the new wiring, and those that have none.
    fn rewire_reads(&self, state: &State, wiring: Wiring, now: Moment) {
        let reads = &self.downstream.reads;
        let woke_readers = reads.wakes_readers();
        self.wake(reads.rewire(wiring), now);
        reads.retain_counts(|name| state.watches.iter().any(|active| active.watch.name == name));
        if let Some(ActiveWatch { watch, .. }) = state.watches.first()
            && state.started
            && !woke_readers
            && reads.wakes_readers()
        {
            watch.cache.sweep_some(&**watch, |key| reads.needs_first_run(key), now);
        }
    }

    fn wake(&self, keys: Vec<Key>, now: Moment) {
        keys.iter().for_each(|key| self.downstream.queue.add(key, LOW_PRIORITY, Cause::Enqueue, now.instant));
    }

    fn sweep_watches(&self, state: &mut State, reason: SweepReason, now: Moment) {
        // The request is cleared before the snapshots are taken, so that they cover every request that was cleared.
        self.downstream.clear_wanted_sweep();
        state.watches.iter().for_each(|ActiveWatch { watch, .. }| watch.cache.sweep(&**watch, now));
        // A sweep brings no object that is gone, or that has left a list. The read sets know of those.
        self.wake(self.downstream.reads.changed_keys(), now);
        state.sweeps.count += 1;
        state.sweeps.by_reason[reason as usize] += 1;
        state.sweeps.last = Some((reason, now.unix_ms));
        tracing::info!(controller = &*self.name, ?reason, "sweeping");
    }
}

#[derive(Debug, thiserror::Error)]
pub enum TriggerError {
    #[error("{0}")]
    NoWatch(String),
    #[error("{0}")]
    NotCached(String),
    #[error("the controller has not synced yet")]
    NotSynced,
}
