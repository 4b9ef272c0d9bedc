//! A controller: starts its watches once their caches have synced, changes them, and sweeps.
//!
//! Like a watch, it takes the time as an argument and starts no task or thread itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::cache::{Cache, Grant};
use crate::config::{Backoff, OnSwap};
use crate::journal::Journal;
use crate::object::Key;
use crate::queue::Cause;
use crate::time::Moment;
use crate::watch::{Closing, Outlet, Runner, SweepReason, Watch, WatchPlan};

/// The least time between two sweeps that a controller starts by itself.
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub struct Controller {
    pub name: Arc<str>,
    pub outlet: Arc<Outlet>,
    state: Mutex<State>,
    /// Whether the initial lists are mapped, so that workers may run.
    open: AtomicBool,
}

#[derive(Default)]
struct State {
    /// `for` comes first.
    members: Vec<Member>,
    /// Whether the watches get events.
    started: bool,
    /// Each cache that is read, and how often it had synced when the controller last looked.
    arrivals: Vec<(Arc<Cache>, u64)>,
    next_automatic_sweep: Option<Instant>,
    sweeps: Sweeps,
}

#[derive(Clone)]
pub struct Member {
    pub watch: Arc<Watch>,
    /// The newest one, which the watch may be about to switch to.
    pub plan: WatchPlan,
}

#[derive(Clone, Copy, Default)]
pub struct Sweeps {
    pub count: u64,
    pub by_reason: [u64; SweepReason::ALL.len()],
    /// With its time, in Unix milliseconds.
    pub last: Option<(SweepReason, u64)>,
}

impl WatchPlan {
    /// What it watches, then what it reads.
    pub fn needs(&self) -> impl Iterator<Item = &Grant> {
        std::iter::once(&self.source).chain(&self.policy.reads)
    }
}

impl Member {
    /// Whether `plan` is a later version of this watch, and not another watch.
    pub fn continues_as(&self, plan: &WatchPlan) -> bool {
        self.plan.name == plan.name && Arc::ptr_eq(&self.watch.cache, &plan.source.cache)
    }
}

impl Controller {
    pub fn new(name: &str, journal: Arc<Journal>) -> Arc<Self> {
        let outlet = Arc::new(Outlet::new(journal));
        Arc::new(Self { name: name.into(), outlet, state: Mutex::default(), open: AtomicBool::new(false) })
    }

    pub fn members(&self) -> Vec<Member> {
        self.state.lock().members.clone()
    }

    pub fn is_started(&self) -> bool {
        self.state.lock().started
    }

    pub fn is_open(&self) -> bool {
        self.open.load(Ordering::Relaxed)
    }

    pub fn sweeps(&self) -> Sweeps {
        self.state.lock().sweeps
    }

    /// Makes the watches those of `plans`, and gives the runners of the new ones for the caller to drive.
    pub fn apply(&self, plans: Vec<WatchPlan>, backoff: Backoff, now: Moment) -> Vec<Runner> {
        self.outlet.queue.lock().backoff = backoff;
        let mut state = self.state.lock();
        let arrivals = plans.iter().flat_map(|plan| &plan.policy.reads).map(|Grant { cache, .. }| {
            let known = state.arrivals.iter().find(|(other, _)| Arc::ptr_eq(other, cache));
            known.cloned().unwrap_or_else(|| (cache.clone(), cache.arrivals()))
        });
        state.arrivals = arrivals.collect();

        let (mut old, mut runners) = (std::mem::take(&mut state.members), Vec::new());
        for mut plan in plans {
            let kept = old.iter().position(|member| member.continues_as(&plan)).map(|index| old.remove(index));
            let watch = if let Some(kept) = kept {
                if plan.policy.same_as(&kept.plan.policy) {
                    plan.policy = kept.plan.policy;
                } else {
                    kept.watch
                        .swap(plan.policy.clone(), if state.started { plan.tuning.on_swap } else { OnSwap::None });
                }
                kept.watch.retune(&plan);
                kept.watch
            } else {
                let watch = Watch::new(&plan, self.outlet.clone());
                if state.started {
                    watch.cache.subscribe(watch.clone(), now);
                }
                runners.push(Runner::new(watch.clone()));
                watch
            };
            state.members.push(Member { watch, plan });
        }
        // Only now, so that a watch and the one that replaces it leave no gap.
        old.iter().for_each(|member| member.watch.close(Closing::Drain));
        self.outlet.attention.notify_one();
        runners
    }

    /// Does whatever has become possible. Gives when to call again, if nothing rings before.
    pub fn step(&self, now: Moment) -> Option<Instant> {
        let state = &mut *self.state.lock();
        let settled =
            state.started || state.members.iter().flat_map(|member| member.plan.needs()).all(Grant::is_settled);
        for (cache, seen) in &mut state.arrivals {
            if std::mem::replace(seen, cache.arrivals()) != *seen && state.started {
                self.outlet.want_sweep(SweepReason::Read);
            }
        }
        if !settled || state.members.is_empty() {
            return None;
        }
        if !std::mem::replace(&mut state.started, true) {
            state.members.iter().for_each(|Member { watch, .. }| watch.cache.subscribe(watch.clone(), now));
            tracing::info!(controller = &*self.name, "synced");
        }
        if !self.is_open() && state.members.iter().all(|member| member.watch.is_listed()) {
            self.open.store(true, Ordering::Relaxed);
            self.outlet.work.notify_one();
        }
        let reason = self.outlet.wanted_sweep()?;
        if reason.is_automatic() {
            if state.next_automatic_sweep.is_some_and(|allowed| now.instant < allowed) {
                return state.next_automatic_sweep;
            }
            state.next_automatic_sweep = Some(now.instant + SWEEP_INTERVAL);
        }
        self.sweep_members(state, reason, now);
        None
    }

    /// Sweeps at once. Gives false if the controller has not started: its initial lists are yet to come.
    pub fn sweep(&self, reason: SweepReason, now: Moment) -> bool {
        let state = &mut *self.state.lock();
        if state.started {
            self.sweep_members(state, reason, now);
        }
        state.started
    }

    pub fn enqueue(&self, key: &Key, now: Moment) {
        self.outlet.queue.lock().add(key, 0, Cause::Enqueue.into(), None, now.instant);
        self.outlet.work.notify_one();
    }

    /// Sends a cached object through a watch as a generic event.
    pub fn trigger(&self, watch: &str, key: &Key, now: Moment) -> Result<(), TriggerError> {
        let state = self.state.lock();
        let Some(Member { watch, .. }) = state.members.iter().find(|member| member.watch.name == watch) else {
            let names = state.members.iter().map(|member| member.watch.name.as_str());
            return Err(TriggerError::NoWatch(crate::config::no_such("watch", watch, names)));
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
        std::mem::take(&mut self.state.lock().members).iter().for_each(|member| member.watch.close(Closing::Now));
    }

    fn sweep_members(&self, state: &mut State, reason: SweepReason, now: Moment) {
        // Taken ahead of the snapshots, so that every wish that is cleared is covered by them.
        self.outlet.take_wanted_sweep();
        state.members.iter().for_each(|Member { watch, .. }| watch.cache.sweep(&**watch, now));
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
