//! A watch: takes one cache's events through its predicates and its mapper to the controller's queue.
//!
//! A [`Watch`] is the shared side. Informers, reloads and the admin API use it, and no method of it waits for a plugin.
//! Its [`Runner`] calls the plugins, on a thread of its own unless they are quick, so a slow one delays its own watch only.

mod catch_up;
mod downstream;
mod inbox;
mod inline;
mod recent;
mod resync;
mod runner;
mod shadow;
mod spec;
mod stats;
mod sweep;
mod thread;
mod trial;
mod turns;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

pub use catch_up::CatchUp;
pub use downstream::{Downstream, Evaluation, Observers, Recorder, Tracer};
use inbox::Inbox;
pub use inline::Inline;
use inline::Offer;
use parking_lot::{Condvar, Mutex};
use recent::Recent;
pub use recent::RecentEvents;
pub use runner::{Runner, Step};
pub use shadow::Shadow;
pub use spec::{OnSwap, Role, WatchSettings, WatchSpec};
pub use stats::{LastFailure, Stats, histogram};
pub use sweep::SweepReason;
pub use thread::WatchThread;
pub use trial::TrialError;

use crate::cache::{Cache, Listing, Subscriber};
use crate::event::{Event, EventKind};
use crate::policy::Policy;
use crate::queue::WatchId;

pub struct Watch {
    id: WatchId,
    pub name: String,
    pub cache: Arc<Cache>,
    pub stats: Stats,
    downstream: Arc<Downstream>,
    shared: Mutex<Shared>,
    work_ready: Condvar,
    /// Unset where its runner is stepped by hand.
    thread: OnceLock<Weak<dyn Offer>>,
    recent: Mutex<Recent>,
    /// Its count tells how many watches the cache has.
    cache_watches: Arc<()>,
    /// Whether the controller's workers need not wait for this watch's first list any more.
    listed: AtomicBool,
}

struct Shared {
    inbox: Inbox,
    /// The policy that the runner uses now. A newer one may wait in the inbox.
    running: Arc<Policy>,
    settings: WatchSettings,
    shadow: Option<Arc<Shadow>>,
    /// Whether the runner has yet to see the latest settings and shadow.
    reconfigured: bool,
    /// Whether its thread is to look at the runner again, since that was stepped elsewhere.
    is_roused: bool,
    closing: Option<Closing>,
    /// The id of the event that the runner has in hand, or 0 if that is from a list.
    mapping: Option<u64>,
}

#[derive(Clone)]
pub enum Closing {
    /// The watch first maps the events that it has taken in, because its controller keeps running.
    Drain {
        /// The cache of the watch that replaces this one.
        successor: Option<Arc<Cache>>,
        /// Events from this id on may be the successor's.
        first_later_event: u64,
    },
    Now,
}

impl Watch {
    /// A watch that `replaces` another takes over its timers, so that each object keeps one for each key.
    pub fn new(spec: &WatchSpec, downstream: Arc<Downstream>, replaces: Option<&Self>) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let shared = Shared {
            inbox: Inbox::default(),
            running: spec.policy.clone(),
            settings: spec.settings,
            shadow: spec.shadow.as_ref().map(|shadow| Shadow::start(shadow, &spec.policy)),
            reconfigured: true,
            is_roused: false,
            closing: None,
            mapping: None,
        };
        Arc::new(Self {
            id: replaces.map_or_else(|| NEXT_ID.fetch_add(1, Relaxed), |old| old.id),
            name: spec.name.clone(),
            cache: spec.source.cache.clone(),
            stats: Stats::default(),
            downstream,
            shared: Mutex::new(shared),
            work_ready: Condvar::new(),
            thread: OnceLock::new(),
            recent: Mutex::default(),
            cache_watches: spec.source.cache.watches.clone(),
            listed: AtomicBool::new(false),
        })
    }

    /// The policy that the runner uses now, which lags behind [`Self::swap`].
    pub fn policy(&self) -> Arc<Policy> {
        self.shared.lock().running.clone()
    }

    pub fn backlog(&self) -> usize {
        self.shared.lock().inbox.backlog()
    }

    pub fn recent(&self) -> RecentEvents {
        self.recent.lock().snapshot()
    }

    fn remember(&self, event: Event) {
        // The cache itself holds one count.
        self.recent.lock().push(event, Arc::strong_count(&self.cache_watches) > 2);
    }

    pub fn is_listed(&self) -> bool {
        self.listed.load(Relaxed)
    }

    /// Every live event below this id has had its keys queued. It is 0 while a list, a retry or a swap is under way.
    pub fn mapped_until(&self) -> u64 {
        let shared = self.shared.lock();
        let is_unsure = self.stats.retrying.load(Relaxed) > 0 || self.stats.catching_up.load(Relaxed) > 0;
        let next = shared.mapping.into_iter().chain(shared.inbox.next_id()).min();
        if is_unsure { 0 } else { next.unwrap_or(u64::MAX) }
    }

    /// Has the runner switch to `policy` between two events.
    pub fn swap(&self, policy: Arc<Policy>, on_swap: OnSwap) {
        let swap = &mut self.shared.lock().inbox.swap;
        // If the previous swap is still pending, this one must also do the catch-up that it asked for.
        let on_swap = match (swap.take().map(|(_, earlier)| earlier), on_swap) {
            (Some(OnSwap::All), _) => OnSwap::All,
            (Some(earlier), OnSwap::None) => earlier,
            _ => on_swap,
        };
        *swap = Some((policy, on_swap));
        self.work_ready.notify_one();
    }

    /// Applies the spec's settings and shadow. A shadow's counts restart when its policy or the live one changes.
    pub fn reconfigure(&self, spec: &WatchSpec) {
        let mut shared = self.shared.lock();
        let kept = shared.shadow.take();
        shared.shadow = spec.shadow.as_ref().map(|shadow| {
            kept.filter(|kept| kept.compares(shadow, &spec.policy))
                .unwrap_or_else(|| Shadow::start(shadow, &spec.policy))
        });
        shared.settings = spec.settings;
        shared.reconfigured = true;
        self.work_ready.notify_one();
    }

    pub fn shadow(&self) -> Option<Arc<Shadow>> {
        self.shared.lock().shadow.clone()
    }

    pub fn close(&self, closing: Closing) {
        self.cache.unsubscribe(self);
        self.shared.lock().closing = Some(closing);
        self.work_ready.notify_one();
    }

    /// Blocks until the runner has something to do, or until `deadline`.
    fn wait(&self, deadline: Option<Instant>) {
        let mut shared = self.shared.lock();
        if shared.inbox.is_empty() && !shared.reconfigured && shared.closing.is_none() && !shared.is_roused {
            match deadline {
                Some(deadline) => _ = self.work_ready.wait_until(&mut shared, deadline),
                None => self.work_ready.wait(&mut shared),
            }
        }
        shared.is_roused = false;
    }

    fn rouse(&self) {
        self.shared.lock().is_roused = true;
        self.work_ready.notify_one();
    }

    /// Cancels the timers of the objects that a removed watch leaves unwatched. Those of deleted objects still fire,
    /// because nothing would set them again.
    fn cancel_timers(&self, successor: Option<&Cache>, first_later_event: u64) {
        let mut timers = self.downstream.queue.timers_of(self.id);
        timers.retain(|(_, object)| {
            self.cache.get(object).is_some() && successor.is_none_or(|it| it.get(object).is_none())
        });
        self.downstream.queue.cancel_timers(self.id, timers, first_later_event);
    }

    /// Gives up on the backlog, and has a sweep stand in for it.
    fn discard(&self, shared: &mut Shared, now: Instant) -> usize {
        let events = shared.inbox.discard(shared.closing.is_some());
        let info = &shared.running.info;
        for event in &events {
            // A sweep cannot bring back an object that is gone.
            if shared.settings.role == Role::For {
                self.downstream.add_own_key(event, info, now);
            }
            self.downstream.journal.discarded(event, info);
        }
        self.stats.discarded.fetch_add(events.len() as u64, Relaxed);
        self.downstream.want_sweep(SweepReason::Overflow);
        events.len()
    }
}

impl Subscriber for Watch {
    fn event(&self, event: &Event) {
        let mut shared = self.shared.lock();
        if let Some(recorder) = self.downstream.observers.recorder.as_ref().filter(|_| event.kind == EventKind::Generic)
        {
            recorder.triggered(&shared.running.info, event);
        }
        if shared.inbox.is_full(shared.settings.backlog) {
            let is_first_overflow = self.downstream.wanted_sweep().is_none();
            let events = self.discard(&mut shared, event.at.instant);
            if is_first_overflow {
                let controller = &shared.running.info.controller;
                tracing::warn!(controller, watch = self.name, events, "the backlog overflowed and was discarded");
            }
        }
        shared.inbox.push(event.clone());
    }

    fn found_by_list(&self, event: &Event, allowance: usize) {
        let taken = self.shared.lock().inbox.push_found(event, allowance);
        if !taken {
            self.event(event);
        }
    }

    fn listing(&self, listing: Listing) {
        let mut shared = self.shared.lock();
        if let Some(recorder) = &self.downstream.observers.recorder {
            recorder.listed(&shared.running.info, &listing);
        }
        shared.inbox.push_listing(listing);
    }

    fn wake(&self) {
        if !self.thread.get().and_then(Weak::upgrade).is_some_and(Inline::offer) {
            self.work_ready.notify_one();
        }
    }

    fn is_outpaced(&self, now: Instant) -> bool {
        self.shared.lock().inbox.is_outpaced(now)
    }
}
