//! Where a controller's watches send their results: the queue, the journal, and requests for a sweep.

use std::sync::Arc;
use std::time::Instant;

use opentelemetry::trace::SpanContext;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::SweepReason;
use crate::cache::Listing;
use crate::event::Event;
use crate::journal::{Journal, Pass};
use crate::policy::{Call, Decision, EventSummary, PolicyInfo};
use crate::queue::{Cause, WorkQueue};
use crate::reads::Tracker;

pub struct Downstream {
    pub queue: WorkQueue,
    pub journal: Arc<Journal>,
    pub reads: Arc<Tracker>,
    pub(crate) observers: Observers,
    /// Notified when the controller's `step` has something to do.
    pub needs_step: Arc<Notify>,
    wanted_sweep: Mutex<Option<SweepReason>>,
}

/// The parts of the host that follow what watches do. Each is absent while it is turned off.
#[derive(Default)]
pub struct Observers {
    pub recorder: Option<Arc<dyn Recorder>>,
    pub tracer: Option<Tracer>,
}

/// Records the listings and triggers that go to a single watch. It is called under the cache's lock, and must not wait.
pub trait Recorder: Send + Sync {
    fn listed(&self, to: &Arc<PolicyInfo>, listing: &Listing);
    fn triggered(&self, to: &Arc<PolicyInfo>, event: &Event);
}

/// Exports the spans of an evaluation, and returns the context of the event's span.
pub type Tracer = fn(Evaluation<'_>) -> Option<Arc<SpanContext>>;

/// One evaluation of an event.
pub struct Evaluation<'a> {
    pub event: &'a Event,
    pub info: &'a PolicyInfo,
    pub pass: Pass,
    pub calls: &'a [Call],
    pub decision: &'a Decision,
    /// The span of the event's previous attempt.
    pub earlier: Option<&'a SpanContext>,
}

impl Downstream {
    pub fn new(queue: WorkQueue, journal: Arc<Journal>, reads: Arc<Tracker>, observers: Observers) -> Self {
        let needs_step = reads.needs_step.clone();
        Self { queue, journal, reads, observers, needs_step, wanted_sweep: Mutex::new(None) }
    }

    pub fn want_sweep(&self, reason: SweepReason) {
        let mut wanted = self.wanted_sweep.lock();
        if wanted.is_none() || !reason.is_automatic() {
            *wanted = Some(reason);
            self.needs_step.notify_one();
        }
    }

    pub fn wanted_sweep(&self) -> Option<SweepReason> {
        *self.wanted_sweep.lock()
    }

    pub(crate) fn clear_wanted_sweep(&self) {
        *self.wanted_sweep.lock() = None;
    }

    /// Queues the key of a `for` object whose event no mapper answered.
    pub(super) fn add_own_key(&self, event: &Event, info: &Arc<PolicyInfo>, now: Instant) {
        let cause = Cause::Event(Arc::new(EventSummary::of(event, info)));
        self.queue.add(event.object.key(), event.priority(), cause, now);
    }
}
