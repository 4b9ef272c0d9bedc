//! After a swap, queues what the new version requests and the old one did not.
//!
//! It runs beside the watch, with instances of its own, so that the version that was just replaced for being slow
//! cannot hold up live events.

use std::iter::Chain;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::turns::Seat;
use super::{SweepReason, Watch};
use crate::cache::Listing;
use crate::event::{Event, LOW_PRIORITY};
use crate::journal::{MapOutcome, Pass};
use crate::policy::{Decision, Evaluator, EventSummary, Mode, Policy};
use crate::queue::Requester;
use crate::time::Moment;

/// The runner holds this while the catch-up should go on. Dropping it cancels the catch-up.
pub type CatchUpGuard = Arc<()>;

/// A catch-up that fails on an event, or is dropped before its end, makes the controller sweep.
pub struct CatchUp {
    watch: Arc<Watch>,
    /// The replaced version. It becomes `None` once one of its calls times out.
    old: Option<Evaluator>,
    new: Evaluator,
    events: Chain<std::vec::IntoIter<Event>, Listing>,
    guard: std::sync::Weak<()>,
    complete: bool,
    /// Whether the new mapper failed. The catch-up goes on, since the sweep may be put off and misses deleted objects.
    failed: bool,
}

impl CatchUp {
    pub(super) fn new(watch: &Arc<Watch>, old: &Arc<Policy>, new: &Arc<Policy>, now: Moment) -> (Self, CatchUpGuard) {
        let guard = CatchUpGuard::default();
        watch.stats.catching_up.fetch_add(1, Relaxed);
        let catch_up = Self {
            watch: watch.clone(),
            old: Some(Evaluator::new(old, Mode::DryRun)),
            new: Evaluator::new(new, Mode::DryRun),
            events: watch.recent().to_vec().into_iter().chain(watch.cache.snapshot(usize::MAX, now)),
            guard: Arc::downgrade(&guard),
            complete: false,
            failed: false,
        };
        (catch_up, guard)
    }

    pub(super) fn spawn(mut self: Box<Self>) {
        // If the thread cannot start, the catch-up is dropped, which requests a sweep.
        _ = std::thread::Builder::new().name("catch-up".into()).spawn(move || {
            let mut seat = Seat::new();
            seat.take_turn();
            while self.step(Instant::now()) {
                seat.take_turn();
            }
        });
    }

    /// Compares the versions on one event. Gives whether to go on.
    pub fn step(&mut self, now: Instant) -> bool {
        let Some(event) = self.events.next() else {
            self.complete = true;
            return false;
        };
        if self.guard.strong_count() == 0 {
            return false;
        }
        let mut new = self.new.evaluate(&event);
        if new.timed_out() {
            return false;
        }
        self.failed |= new.mapper_failed();
        if new.requests.is_empty() {
            return true;
        }
        let old = self.old.as_mut().map_or_else(Decision::default, |old| old.evaluate(&event));
        if old.timed_out() {
            self.old = None;
        }
        // A predicate that fails now may have dropped the event when it came, so then the old requests prove nothing.
        if old.failures.is_empty() {
            new.requests.retain(|request| old.request(&request.key).is_none_or(|old| request.after < old.after));
        }
        new.requests.iter_mut().for_each(|request| request.priority = request.priority.min(LOW_PRIORITY));
        if new.requests.is_empty() {
            return true;
        }
        let info = self.new.info();
        let summary = Arc::new(EventSummary::of(&event, info));
        let debounce = self.watch.shared.lock().settings.debounce;
        let requester =
            Requester { watch: self.watch.id, event: summary, at: event.at.instant, catching_up: true, debounce };
        if self.watch.downstream.queue.add_requests(requester, &new.requests, now).is_err() {
            return false;
        }
        self.watch.downstream.journal.decided(&event, info, Pass::CatchUp, &new, MapOutcome::Mapped);
        true
    }
}

impl Drop for CatchUp {
    fn drop(&mut self) {
        if self.failed || !self.complete {
            self.watch.downstream.want_sweep(SweepReason::CatchUp);
        }
        self.watch.stats.catching_up.fetch_sub(1, Relaxed);
    }
}
