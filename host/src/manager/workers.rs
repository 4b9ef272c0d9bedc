//! Hands a controller's keys to its reconciler, with at most `workers` runs at a time.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::FutureExt;
use kube_rewire_core::controller::apply::SlowedKey;
use kube_rewire_core::controller::{Controller, Next};
use kube_rewire_core::journal::RunEnd;
use kube_rewire_core::object::Key;
use kube_rewire_core::queue::{Cause, Outcome, Run};
use kube_rewire_core::reads::Session;
use kube_rewire_core::time::{Moment, RateLimit, go_duration, sleep_until};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::k8s::election::Leadership;
use crate::manager::failing_keys::FailingKeys;
use crate::manager::hot_keys::{HotKeys, LoopingKey};
use crate::manager::lagging;
use crate::manager::run_counts::RunCounts;
use crate::reconciler::apply::{Applier, Report};
use crate::reconciler::{Action, Context, Error, Payload, Reconciler};
use crate::telemetry;

/// What a reload may change. A run keeps the settings that it started with.
pub struct WorkerSettings {
    pub size: usize,
    pub applier: Arc<Applier>,
    pub context: Context,
}

pub struct Workers {
    pub controller: Arc<Controller>,
    settings: Mutex<Arc<WorkerSettings>>,
    leadership: Arc<Leadership>,
    /// Once cancelled, no more keys are handed out.
    pub stopping: CancellationToken,
    pub stats: RunCounts,
    /// Its lock is taken before the queue's.
    pub failing: Mutex<FailingKeys>,
    warnings: Mutex<RateLimit>,
    hot_keys: Mutex<HotKeys>,
    hot_key_warnings: Mutex<RateLimit>,
    /// Those who wait to hear whether a key's next run changes the cluster.
    observers: Mutex<HashMap<Key, Vec<oneshot::Sender<Option<bool>>>>>,
}

impl Workers {
    pub fn new(
        controller: Arc<Controller>,
        settings: WorkerSettings,
        leadership: Arc<Leadership>,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            controller,
            settings: Mutex::new(settings.into()),
            leadership,
            stopping,
            stats: RunCounts::default(),
            failing: Mutex::default(),
            warnings: Mutex::new(RateLimit::new(100, Duration::from_millis(100))),
            hot_keys: Mutex::default(),
            hot_key_warnings: Mutex::new(RateLimit::new(10, Duration::from_secs(10))),
            observers: Mutex::default(),
        })
    }

    pub fn size(&self) -> usize {
        self.settings.lock().size
    }

    pub fn hot_keys(&self) -> Vec<LoopingKey> {
        self.hot_keys.lock().list(Moment::now().instant)
    }

    /// Tells whether the key's next run changes the cluster, unless that run fails or the host cannot tell.
    pub(super) fn effect_of_next_run(&self, key: &Key) -> oneshot::Receiver<Option<bool>> {
        let (sender, receiver) = oneshot::channel();
        let mut observers = self.observers.lock();
        let of_key = observers.entry(key.clone()).or_default();
        of_key.retain(|earlier| !earlier.is_closed());
        of_key.push(sender);
        receiver
    }

    pub fn configure(&self, settings: WorkerSettings) {
        *self.settings.lock() = settings.into();
        self.controller.downstream.queue.notify_workers();
    }

    /// Ends when it is stopping and the last run has ended. Dropping it cancels the runs.
    pub async fn run(self: Arc<Self>) {
        let downstream = &self.controller.downstream;
        let mut running = JoinSet::new();
        let mut stopping = std::pin::pin!(self.stopping.cancelled());
        loop {
            let next_timer = loop {
                match self.take() {
                    Ok(run) => running.spawn(self.leadership.clone().during_term(self.clone().work(run))),
                    Err(next_timer) => break next_timer,
                };
            };
            tokio::select! {
                biased;
                () = &mut stopping => break,
                Some(_) = running.join_next() => {}
                () = downstream.queue.notified() => {}
                () = sleep_until(next_timer) => {}
            }
        }
        while running.join_next().await.is_some() {}
    }

    /// Takes the next key that may run now. Otherwise returns when the next timer is due, if that would bring one.
    fn take(&self) -> Result<(Run, Moment), Option<Instant>> {
        if !self.controller.may_run_keys() || self.stopping.is_cancelled() || !self.leadership.leads() {
            return Err(None);
        }
        let now = Moment::now();
        loop {
            let (key, awaited) = match self.controller.next(self.size(), now.instant)? {
                Next::Run(run) => return Ok((run, now)),
                Next::Held(key, awaited) => (key, awaited),
            };
            let caught_up = lagging::caught_up(self.settings.lock().context.cluster().clone(), awaited);
            let controller = self.controller.clone();
            tokio::spawn(self.stopping.clone().run_until_cancelled_owned(async move {
                caught_up.await;
                controller.downstream.queue.release(&key);
            }));
        }
    }

    /// Runs keys for as long as there are any, which spares a task and a turn of `run` for each.
    async fn work(self: Arc<Self>, (mut run, mut started): (Run, Moment)) {
        loop {
            self.reconcile(run, started).await;
            // A reconciler that never waits must not keep the informers from their turn.
            tokio::task::consume_budget().await;
            let Ok(next) = self.take() else { return };
            (run, started) = next;
            // The run that ended may have left a timer or a key for another worker.
            if self.size() > 1 {
                self.controller.downstream.queue.notify_workers();
            }
        }
    }

    async fn reconcile(&self, run: Run, started: Moment) {
        let settings = self.settings.lock().clone();
        let controller = &*self.controller.name;
        let span = telemetry::ReconcileSpan::start(controller, &run, started);
        let payload =
            Payload { controller, run: &run, traceparent: span.as_ref().map(telemetry::ReconcileSpan::traceparent) };
        self.stats.waited.observe(run.waited.as_secs_f64());
        let downstream = &self.controller.downstream;
        let observers = self.observers.lock().remove(&run.key).map(|all| (all, downstream.reads.baseline()));
        // The log reconciler reads nothing. It needs a session only to clear what another has read.
        let has_session = !matches!(settings.applier.reconciler, Reconciler::Log)
            || settings.applier.spec.finalizing.is_some()
            || downstream.reads.is_used();
        let session = has_session.then(|| Arc::new(Session::begin(&downstream.reads, &run.key)));
        let own_context = session.clone().map(|session| settings.context.for_run(session));
        let context = own_context.as_ref().unwrap_or(&settings.context);
        let mut report = Report::default();
        let result = AssertUnwindSafe(settings.applier.run(payload, context, &mut report))
            .catch_unwind()
            .await
            .unwrap_or_else(|panic| {
                self.stats.panics.fetch_add(1, Relaxed);
                let message =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(Error::from(format!("the reconciler panicked: {}", message.unwrap_or("no message"))))
            });
        let outcome = match &result {
            Ok(Action::RequeueAfter(delay)) if !delay.is_zero() => Outcome::RequeueAfter(*delay),
            Ok(_) => Outcome::Success,
            Err(error) if error.is_terminal() => Outcome::TerminalFailure,
            Err(_) => Outcome::Failure,
        };
        self.stats.timeouts.fetch_add(result.as_ref().is_err_and(|error| error.timed_out).into(), Relaxed);
        let now = tokio::time::Instant::now().into_std();
        if let Some(session) = session {
            if let Some((observers, baseline)) = observers {
                let effect = result.as_ref().ok().and_then(|_| baseline.is_changed_by(&session.writes()));
                observers.into_iter().for_each(|observer| _ = observer.send(effect));
            }
            session.end(&run, result.is_ok(), now);
        }
        self.follow_up(&run, &report, &settings.applier, now);
        let error = result.err().map(|error| error.to_string());
        let again_in = {
            // The lock is held across `finish`, so that the key's next run cannot be noted before this one.
            let mut failing = self.failing.lock();
            let again_in = downstream.queue.finish(&run, outcome, now);
            failing.ran(&run.key, error.as_deref(), again_in, started + (now - started.instant));
            again_in
        };
        let ending = RunEnd {
            took: now - started.instant,
            outcome,
            error,
            again_in,
            change_count: report.changes.len(),
            changes: report.notes(),
        };
        self.stats.ended(outcome, ending.took);
        if let Some(span) = span {
            span.end(ending.error.as_deref());
        }
        if let Some(error) = &ending.error
            && let Some(unlogged) = self.warnings.lock().admit(now)
        {
            let key = run.key.as_str();
            let attempt = run.attempt;
            let retry_in = again_in.map(go_duration);
            let unlogged = Some(unlogged).filter(|count| *count > 0);
            let terminal = outcome == Outcome::TerminalFailure;
            tracing::warn!(controller, key, attempt, terminal, retry_in, unlogged, "the reconcile failed: {error}");
        }
        downstream.journal.ran(controller, &run, started.unix_ms, ending);
        self.warn_if_hot(&run, started, now);
    }

    /// Has a key run again if its reply was out of date, and slows one that keeps rewriting its objects.
    fn follow_up(&self, run: &Run, report: &Report, applier: &Applier, now: Instant) {
        let queue = &self.controller.downstream.queue;
        if report.runs_again {
            queue.add(&run.key, run.priority, Cause::Requeue, now);
        }
        if let Some(SlowedKey { key, runs, object, pause_ms }) = applier.slow_down(run, report) {
            queue.pause(run, now + Duration::from_millis(pause_ms));
            if self.hot_key_warnings.lock().admit(now).is_some() {
                let controller = &*self.controller.name;
                tracing::warn!(
                    controller,
                    key,
                    runs,
                    pause_ms,
                    "a loop: the key keeps rewriting {object}, so it is slowed"
                );
            }
        }
    }

    fn warn_if_hot(&self, run: &Run, started: Moment, ended: Instant) {
        let hot = self.hot_keys.lock().ran(run, started, ended);
        if let Some(LoopingKey { key, runs, since, watch, kind, object }) = hot
            && let Some(unlogged) = self.hot_key_warnings.lock().admit(ended)
        {
            let controller = &*self.controller.name;
            let unlogged = Some(unlogged).filter(|count| *count > 0);
            tracing::warn!(
                controller,
                key,
                runs,
                since,
                watch,
                unlogged,
                "a hot key: each run is followed by a change to {kind} {object}, which wakes it again. If the \
                 reconciler makes that change, have it write only what differs, or drop the event with a predicate"
            );
        }
    }
}
