//! Evaluates a watch's events one by one, and retries, parks and swaps between them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, Instant};

use opentelemetry::trace::SpanContext;

use super::catch_up::{CatchUp, CatchUpGuard};
use super::resync::Resync;
use super::{Closing, Evaluation, LastFailure, OnSwap, Role, Shadow, SweepReason, Watch, WatchSettings};
use crate::event::{Event, KeyRequest, LOW_PRIORITY, Occasion};
use crate::journal::{MapOutcome, Pass};
use crate::policy::{Decision, Evaluator, EventSummary, Failure, Mode, Policy, PolicyInfo};
use crate::queue::{Cause, Requester};
use crate::time::{Moment, RateLimit};

const RETRY_DELAYS_MS: [u64; 4] = [100, 200, 400, 800];
/// The most events that may wait for a retry. Further failures are parked at once.
const MAX_RETRYING: usize = 10_000;
const MAX_RETRYING_BYTES: usize = 32 << 20;
const MAX_PARKED: usize = 1000;
const MAX_PARKED_BYTES: usize = 16 << 20;
/// How many new events may go ahead of a retry that is due.
const EVENTS_PER_RETRY: u32 = 8;

pub struct Runner {
    pub(super) watch: Arc<Watch>,
    evaluator: Evaluator,
    settings: WatchSettings,
    shadow: Option<Arc<Shadow>>,
    resync: Option<Resync>,
    /// The events that wait for a retry, by due time and event id.
    retries: BTreeMap<(Instant, u64), Retry>,
    retrying_bytes: usize,
    events_since_retry: u32,
    /// The events that the mapper failed on too often, oldest first. The next swap tries them again.
    parked: VecDeque<Event>,
    parked_bytes: usize,
    catch_up: Option<CatchUpGuard>,
    warnings: RateLimit,
}

struct Retry {
    event: Event,
    attempt: Attempt,
}

/// Which of an event's evaluations this is.
struct Attempt {
    pass: Pass,
    /// How many retries the event has had.
    retries: usize,
    /// The span of the previous attempt.
    span: Option<Arc<SpanContext>>,
}

impl Attempt {
    fn fresh(pass: Pass) -> Self {
        Self { pass, retries: 0, span: None }
    }
}

pub enum Step {
    Worked,
    /// There is nothing to do until an event comes, or until this time.
    Idle(Option<Instant>),
    /// The policy was swapped. The caller runs the catch-up, if there is one, beside the watch.
    Swapped(Option<Box<CatchUp>>),
    Closed,
}

impl Runner {
    pub fn new(watch: Arc<Watch>) -> Self {
        let settings = watch.shared.lock().settings;
        Self {
            evaluator: live_evaluator(&watch, &watch.policy()),
            watch,
            settings,
            shadow: None,
            resync: None,
            retries: BTreeMap::new(),
            retrying_bytes: 0,
            events_since_retry: 0,
            parked: VecDeque::new(),
            parked_bytes: 0,
            catch_up: None,
            warnings: RateLimit::new(100, Duration::from_millis(200)),
        }
    }

    /// Does one piece of work.
    pub fn step(&mut self, now: Moment) -> Step {
        self.resync(now);
        let next_retry = self.retries.first_key_value().map(|((due, _), _)| *due);
        let retry_due = next_retry.is_some_and(|due| due <= now.instant);

        let mut shared = self.watch.shared.lock();
        if std::mem::take(&mut shared.reconfigured) {
            self.settings = shared.settings;
            self.shadow = shared.shadow.clone();
            if self.settings.resync != self.resync.as_ref().map(|resync| resync.period) {
                self.resync = self.settings.resync.map(|period| Resync::new(period, now.instant));
            }
        }
        let closing = shared.closing.clone();
        if matches!(closing, Some(Closing::Now)) {
            return Step::Closed;
        }
        if let Some((policy, on_swap)) = shared.inbox.swap.take() {
            self.watch.stats.note_swap(now.unix_ms);
            shared.running = policy.clone();
            drop(shared);
            let step = self.switch(&policy, on_swap, now);
            // The swap is counted last, so that a reader who sees it and no catch-up knows that the catch-up has ended.
            self.watch.stats.swaps.fetch_add(1, Release);
            return step;
        }
        let retry_first = retry_due && self.events_since_retry >= EVENTS_PER_RETRY;
        let (event, listed) = if retry_first { (None, false) } else { shared.inbox.pop() };
        shared.mapping = event.as_ref().map(|event| if event.occasion.is_initial_list() { 0 } else { event.id });
        drop(shared);

        if listed {
            self.release_workers();
        }
        if let Some(event) = event {
            self.events_since_retry = self.events_since_retry.saturating_add(1);
            if self.first_try(event, now) && closing.is_some() {
                return self.retire(now);
            }
        } else if let Some((_, retry)) = retry_due.then(|| self.retries.pop_first()).flatten() {
            self.events_since_retry = 0;
            self.retry(retry, now);
        } else if closing.is_some() {
            return self.retire(now);
        } else {
            return Step::Idle(next_retry.into_iter().chain(self.resync.as_ref().map(|resync| resync.wake_at)).min());
        }
        Step::Worked
    }

    fn resync(&mut self, now: Moment) {
        let Some(resync) = self.resync.as_mut().filter(|resync| resync.wake_at <= now.instant) else { return };
        let shared = self.watch.shared.lock();
        let held_up = shared.closing.is_some() || shared.inbox.has_listing(Occasion::Resync);
        drop(shared);
        if held_up {
            resync.wake_at = now.instant + Duration::from_millis(1);
            return;
        }
        let slots = resync.due(self.watch.cache.slot_count(), now.instant);
        // Until the first list is mapped, that list stands in for a resync.
        if !slots.is_empty() && self.watch.is_listed() {
            self.watch.cache.resync(&*self.watch, slots, now);
        }
    }

    /// Evaluates an event for the first time. Returns whether a plugin failed.
    fn first_try(&mut self, event: Event, now: Moment) -> bool {
        let decision = self.evaluator.evaluate(&event);
        if let Some(shadow) = &self.shadow {
            shadow.offer(&event, &decision, now.instant.elapsed(), self.settings.backlog);
        }
        let failed = !decision.failures.is_empty();
        if let Some(index) = decision.dropped_by {
            self.watch.downstream.reads.dropped(&event, self.evaluator.info(), index);
        }
        self.watch.stats.events[event.kind as usize].fetch_add(1, Relaxed);
        // A list that costs the time limit for each object would hold up the other watches' keys for hours.
        if decision.timed_out() {
            self.release_workers();
        }
        self.apply_decision(&event, decision, Attempt::fresh(Pass::First), now);
        if event.occasion == Occasion::Live {
            self.watch.remember(event);
        }
        failed
    }

    fn retry(&mut self, Retry { event, attempt }: Retry, now: Moment) {
        self.retrying_bytes -= event.size();
        let decision =
            if attempt.pass == Pass::Retry { self.evaluator.map(&event) } else { self.evaluator.evaluate(&event) };
        self.apply_decision(&event, decision, attempt, now);
        self.publish_counts();
    }

    /// Queues a decision's requests, or retries or parks its event, and writes it to the journal.
    fn apply_decision(&mut self, event: &Event, mut decision: Decision, attempt: Attempt, now: Moment) {
        let Attempt { pass, retries, span: earlier } = attempt;
        let watch = &self.watch;
        let info = &self.evaluator.policy.info;
        let span = self.evaluator.instances.traced_calls.as_mut().map(std::mem::take).and_then(|calls| {
            let tracer = watch.downstream.observers.tracer?;
            tracer(Evaluation { event, info, pass, calls: &calls, decision: &decision, earlier: earlier.as_deref() })
        });
        let requester = || Requester {
            watch: watch.id,
            event: Arc::new(EventSummary { span: span.clone(), ..EventSummary::of(event, info) }),
            at: event.at.instant,
            catching_up: false,
            debounce: self.settings.debounce,
        };
        if !decision.requests.is_empty()
            && let Err(fault) = watch.downstream.queue.add_requests(requester(), &decision.requests, now.instant)
        {
            decision.requests = Vec::new();
            info.mappers()[0].failures[fault.kind as usize].fetch_add(1, Relaxed);
            decision.failures.push(Failure { plugin: info.mapper_names(), in_mapper: true, fault });
        }
        if self.settings.role == Role::For && event.occasion.is_initial_list() {
            // Until a key has run, nothing that it will read can wake it. Its timer stands as well.
            let is_late = |it: &&KeyRequest| !it.after.is_zero() && watch.downstream.reads.needs_first_run(&it.key);
            for request in decision.requests.iter().filter(is_late) {
                watch.downstream.queue.add(&request.key, LOW_PRIORITY, Cause::Event(requester().event), now.instant);
            }
        }
        watch.stats.dropped.fetch_add(decision.dropped_by.is_some().into(), Relaxed);
        watch.stats.requests.fetch_add(decision.requests.len() as u64, Relaxed);
        if decision.dropped_by.is_none() && !decision.mapper_failed() {
            watch.stats.keys.0.observe(decision.requests.len() as f64);
        }

        let has_room = self.retries.len() < MAX_RETRYING && self.retrying_bytes < MAX_RETRYING_BYTES;
        let delay = RETRY_DELAYS_MS.get(retries).filter(|_| has_room);
        let outcome = match (decision.mapper_failed(), delay) {
            (false, _) => MapOutcome::Mapped,
            (true, Some(delay)) => {
                let due = now.instant + Duration::from_millis(*delay);
                let attempt = Attempt { pass: Pass::Retry, retries: retries + 1, span };
                self.schedule_retry(due, Retry { event: event.clone(), attempt });
                MapOutcome::ToRetry
            }
            (true, None) => {
                self.park(event.clone(), now);
                MapOutcome::Parked
            }
        };
        for failure in &decision.failures {
            self.report(event, failure, pass, outcome, now);
        }
        self.watch.downstream.journal.decided(event, self.evaluator.info(), pass, &decision, outcome);
    }

    fn schedule_retry(&mut self, due: Instant, retry: Retry) {
        self.retrying_bytes += retry.event.size();
        self.retries.insert((due, retry.event.id), retry);
    }

    fn park(&mut self, event: Event, now: Moment) {
        let downstream = &self.watch.downstream;
        if self.settings.role == Role::For {
            downstream.add_own_key(&event, self.evaluator.info(), now.instant);
        }
        if event.occasion != Occasion::Sweep {
            downstream.want_sweep(SweepReason::Parked);
        }
        // Each sweep brings a bad object again, and its copies must not push out other events.
        if event.occasion != Occasion::Live {
            let same_kind = |old: &Event| old.occasion != Occasion::Live && old.kind == event.kind;
            let copy = self.parked.iter().position(|old| same_kind(old) && old.object.key() == event.object.key());
            self.parked_bytes -= copy.and_then(|at| self.parked.remove(at)).map_or(0, |old| old.size());
        }
        self.parked_bytes += event.size();
        while (self.parked.len() >= MAX_PARKED || self.parked_bytes > MAX_PARKED_BYTES)
            && let Some(oldest) = self.parked.pop_front()
        {
            self.parked_bytes -= oldest.size();
        }
        self.parked.push_back(event);
    }

    fn report(&mut self, event: &Event, failure: &Failure, pass: Pass, outcome: MapOutcome, now: Moment) {
        let object = event.object.key();
        *self.watch.stats.last_failure.lock() = Some(LastFailure::new(failure, object, now.unix_ms));
        self.watch.stats.failures.fetch_add(1, Relaxed);
        self.publish_counts();
        let next = match outcome {
            _ if !failure.in_mapper => "the event goes through",
            MapOutcome::Parked => "the event is parked",
            _ if pass == Pass::Retry => return,
            _ => "the event will be retried",
        };
        if let Some(unlogged) = self.warnings.admit(now.instant) {
            let PolicyInfo { controller, watch, .. } = &**self.evaluator.info();
            let event = event.kind.as_str();
            let unlogged = Some(unlogged).filter(|count| *count > 0);
            tracing::warn!(controller, watch, event, object = object.as_str(), unlogged, "{failure}; {next}");
        }
    }

    fn switch(&mut self, policy: &Arc<Policy>, on_swap: OnSwap, now: Moment) -> Step {
        let old = std::mem::replace(&mut self.evaluator, live_evaluator(&self.watch, policy)).policy;
        self.parked_bytes = 0;
        for event in std::mem::take(&mut self.parked) {
            self.schedule_retry(now.instant, Retry { event, attempt: Attempt::fresh(Pass::Unparked) });
        }
        self.publish_counts();
        self.catch_up = None;
        match on_swap {
            OnSwap::None => Step::Swapped(None),
            OnSwap::All => {
                self.watch.downstream.want_sweep(SweepReason::Swap);
                Step::Swapped(None)
            }
            OnSwap::Diff => {
                let (catch_up, guard) = CatchUp::new(&self.watch, &old, policy, now);
                self.catch_up = Some(guard);
                Step::Swapped(Some(Box::new(catch_up)))
            }
        }
    }

    /// Ends a watch that was removed. What it has not mapped is left to a sweep.
    fn retire(&mut self, now: Moment) -> Step {
        for (_, retry) in std::mem::take(&mut self.retries) {
            self.park(retry.event, now);
        }
        let mut shared = self.watch.shared.lock();
        if !shared.inbox.is_empty() {
            self.watch.discard(&mut shared, now.instant);
        }
        let closing = shared.closing.clone();
        drop(shared);
        if let Some(Closing::Drain { successor, first_later_event }) = closing {
            self.watch.cancel_timers(successor.as_deref(), first_later_event);
        }
        Step::Closed
    }

    fn release_workers(&self) {
        if !self.watch.listed.swap(true, Relaxed) {
            self.watch.downstream.needs_step.notify_one();
        }
    }

    fn publish_counts(&self) {
        self.watch.stats.retrying.store(self.retries.len(), Relaxed);
        self.watch.stats.parked.store(self.parked.len(), Relaxed);
    }
}

fn live_evaluator(watch: &Watch, policy: &Arc<Policy>) -> Evaluator {
    let mut evaluator = Evaluator::new(policy, Mode::Live);
    evaluator.instances.traced_calls = watch.downstream.observers.tracer.map(|_| Vec::new());
    evaluator
}
