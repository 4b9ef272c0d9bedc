//! A watch: takes one cache's events through its predicates and its mapper to the controller's queue.
//!
//! A [`Watch`] is the shared side, which informers, reloads and the admin API reach without ever waiting for a plugin.
//! Its [`Runner`] calls the plugins, on a thread of its own, so a slow plugin delays its own watch only.

mod catch_up;
mod inbox;
mod outlet;
mod recent;
mod resync;
mod runner;
mod shadow;
mod trial;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use inbox::Inbox;
pub use outlet::{Outlet, SweepReason};
use parking_lot::{Condvar, Mutex};
use recent::Recent;
pub use runner::Runner;
pub use shadow::Shadow;
pub use trial::LIVE_VERSION_HANDLES;
#[cfg(test)]
pub use {catch_up::CatchUp, runner::Step};

use crate::cache::{Cache, Grant, Listing, Subscriber};
use crate::config::{OnSwap, Role};
use crate::counts::KeyCounts;
use crate::event::{Event, EventKind};
use crate::object::Key;
use crate::policy::{FaultKind, Policy};
use crate::queue::Account;

/// A watch as a configuration wants it.
#[derive(Clone)]
pub struct WatchPlan {
    pub name: String,
    /// The cache that it watches.
    pub source: Grant,
    pub policy: Arc<Policy>,
    pub shadow: Option<Arc<Policy>>,
    pub tuning: Tuning,
}

/// What can change with no catch-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    pub role: Role,
    pub resync: Option<Duration>,
    pub backlog: usize,
    pub on_swap: OnSwap,
}

pub struct Watch {
    account: Account,
    pub name: String,
    pub cache: Arc<Cache>,
    pub stats: Stats,
    outlet: Arc<Outlet>,
    shared: Mutex<Shared>,
    stirred: Condvar,
    recent: Recent,
    /// Whether the controller's workers need not wait for this watch's first list any more.
    listed: AtomicBool,
}

struct Shared {
    inbox: Inbox,
    /// The version that the runner has taken.
    running: Arc<Policy>,
    tuning: Tuning,
    shadow: Option<Arc<Shadow>>,
    /// Whether the runner has yet to see the tuning and the shadow.
    retuned: bool,
    closing: Option<Closing>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Closing {
    /// The controller goes on, so the events that the watch has taken in still count.
    Drain,
    Now,
}

#[derive(Default)]
pub struct Stats {
    /// First tries, by the kind of event.
    pub events: [AtomicU64; 4],
    pub dropped: AtomicU64,
    pub requests: AtomicU64,
    /// Of each event that the mapper answered.
    pub keys: KeyCounts,
    pub failures: AtomicU64,
    pub discarded: AtomicU64,
    pub swaps: AtomicU64,
    pub retrying: AtomicUsize,
    pub parked: AtomicUsize,
    pub catching_up: AtomicUsize,
    pub last_failure: Mutex<Option<LastFailure>>,
}

#[derive(Clone)]
pub struct LastFailure {
    pub unix_ms: u64,
    pub object: Key,
    pub plugin: String,
    pub kind: FaultKind,
    pub message: String,
}

impl Watch {
    pub fn new(plan: &WatchPlan, outlet: Arc<Outlet>) -> Arc<Self> {
        static ACCOUNTS: AtomicU64 = AtomicU64::new(0);
        let (running, tuning) = (plan.policy.clone(), plan.tuning);
        let shadow = plan.shadow.as_ref().map(|shadow| Shadow::start(shadow, &plan.policy));
        Arc::new(Self {
            account: ACCOUNTS.fetch_add(1, Relaxed),
            name: plan.name.clone(),
            cache: plan.source.cache.clone(),
            stats: Stats::default(),
            outlet,
            shared: Mutex::new(Shared {
                inbox: Inbox::default(),
                running,
                tuning,
                shadow,
                retuned: true,
                closing: None,
            }),
            stirred: Condvar::new(),
            recent: Recent::default(),
            listed: AtomicBool::new(false),
        })
    }

    /// The version that really runs.
    pub fn policy(&self) -> Arc<Policy> {
        self.shared.lock().running.clone()
    }

    pub fn backlog(&self) -> usize {
        self.shared.lock().inbox.backlog()
    }

    pub fn recent(&self) -> Vec<Event> {
        self.recent.to_vec()
    }

    pub fn is_listed(&self) -> bool {
        self.listed.load(Relaxed)
    }

    /// Has the runner switch to `policy` between two events.
    pub fn swap(&self, policy: Arc<Policy>, on_swap: OnSwap) {
        let swap = &mut self.shared.lock().inbox.swap;
        // A version that never ran hands its catch-up on.
        let on_swap = match (swap.take().map(|(_, earlier)| earlier), on_swap) {
            (Some(OnSwap::All), _) => OnSwap::All,
            (Some(earlier), OnSwap::None) => earlier,
            _ => on_swap,
        };
        *swap = Some((policy, on_swap));
        self.stirred.notify_one();
    }

    /// Takes the plan's tuning and shadow. A shadow counts afresh when either side changes.
    pub fn retune(&self, plan: &WatchPlan) {
        let mut shared = self.shared.lock();
        let kept = shared.shadow.take();
        shared.shadow = plan.shadow.as_ref().map(|shadow| {
            kept.filter(|kept| kept.compares(shadow, &plan.policy))
                .unwrap_or_else(|| Shadow::start(shadow, &plan.policy))
        });
        (shared.tuning, shared.retuned) = (plan.tuning, true);
        self.stirred.notify_one();
    }

    pub fn shadow(&self) -> Option<Arc<Shadow>> {
        self.shared.lock().shadow.clone()
    }

    pub fn close(&self, closing: Closing) {
        self.cache.unsubscribe(self);
        self.shared.lock().closing = Some(closing);
        self.stirred.notify_one();
    }

    /// Blocks until the runner has something to do, or until `deadline`.
    fn wait(&self, deadline: Option<Instant>) {
        let mut shared = self.shared.lock();
        if shared.inbox.is_empty() && !shared.retuned && shared.closing.is_none() {
            match deadline {
                Some(deadline) => _ = self.stirred.wait_until(&mut shared, deadline),
                None => self.stirred.wait(&mut shared),
            }
        }
    }

    /// Gives up on the backlog, and has a sweep stand in for it.
    fn discard(&self, shared: &mut Shared, now: Instant) -> usize {
        let (events, outline) = (shared.inbox.discard(), &shared.running.outline);
        for event in &events {
            // A sweep cannot bring back an object that is gone.
            if shared.tuning.role == Role::For {
                self.outlet.deliver_own_key(event, outline, now);
            }
            self.outlet.journal.discarded(event, outline);
        }
        self.stats.discarded.fetch_add(events.len() as u64, Relaxed);
        self.outlet.want_sweep(SweepReason::Overflow);
        events.len()
    }
}

impl Subscriber for Watch {
    fn event(&self, event: &Event) {
        let mut shared = self.shared.lock();
        if let Some(recorder) = self.outlet.recorder.get().filter(|_| event.kind == EventKind::Generic) {
            recorder.triggered(&shared.running.outline, event);
        }
        if shared.inbox.backlog() >= shared.tuning.backlog {
            let (first, events) = (self.outlet.wanted_sweep().is_none(), self.discard(&mut shared, event.at.instant));
            if first {
                let controller = &shared.running.outline.controller;
                tracing::warn!(controller, watch = self.name, events, "the backlog overflowed and was discarded");
            }
        }
        shared.inbox.push(event.clone());
    }

    fn listing(&self, listing: Listing) {
        let mut shared = self.shared.lock();
        if let Some(recorder) = self.outlet.recorder.get() {
            recorder.listed(&shared.running.outline, &listing);
        }
        shared.inbox.push_listing(listing);
    }

    fn wake(&self) {
        self.stirred.notify_one();
        self.recent.release();
    }

    fn is_outpaced(&self, now: Instant) -> bool {
        self.shared.lock().inbox.is_outpaced(now)
    }
}
