//! One controller and all around it, moved one step at a time in the order that a seed picks.

mod schedule;
mod troubles;

use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures::FutureExt;
use parking_lot::Mutex;

use super::history::{Checked, History};
use super::informer::{Change, Informer};
use super::ledger::Ledger;
use super::logic::{FaultInjector, Logic};
use super::pacing::Pacing;
use super::server::NAMESPACES;
use crate::cache::Phase;
use crate::controller::Controller;
use crate::journal::Entry;
use crate::queue::{Outcome, Run, Source, WorkQueue};
use crate::time::Moment;
use crate::watch::{CatchUp, Downstream, Observers, OnSwap, Runner, Step, Watch, WatchSpec};

const WORKERS: usize = 3;

/// A watch, which may have been removed.
struct SimulatedWatch {
    informer: usize,
    spec: WatchSpec,
    watch: Arc<Watch>,
    /// The runner, until the watch has closed.
    runner: Option<Runner>,
    removed: bool,
    /// The strongest catch-up that any of the watch's pending swaps asks for.
    on_swap: OnSwap,
}

pub struct World {
    rng: Rng,
    now: Moment,
    history: History,
    ledger: Ledger,
    injector: Arc<Mutex<FaultInjector>>,
    /// The `for` kind, and an optional one.
    informers: [Informer; 2],
    status_changed: tokio::sync::watch::Receiver<()>,
    controller: Arc<Controller>,
    /// When the controller asked to be called.
    alarm: Option<Instant>,
    watches: Vec<SimulatedWatch>,
    catch_ups: Vec<CatchUp>,
    runs: Vec<Run>,
    versions: u32,
    /// The share of reconciles that do not simply succeed.
    mishaps: f32,
    small_backlogs: bool,
    resyncs: bool,
    pacing: Pacing,
    entries_read: usize,
    sweeps_read: u64,
}

impl World {
    pub fn new(seed: u64, history: History) -> Self {
        let (mut rng, (sender, status_changed)) = (Rng::with_seed(seed), tokio::sync::watch::channel(()));
        let downstream = Downstream::new(WorkQueue::new(None), Arc::default(), Arc::default(), Observers::default());
        Self {
            injector: Arc::new(Mutex::new(FaultInjector { poison: rng.u8(..4) == 0, rng: rng.fork(), flakiness: 0.0 })),
            small_backlogs: rng.u8(..4) == 0,
            rng,
            now: Moment { instant: Instant::now(), unix_ms: 0 },
            history,
            ledger: Ledger::default(),
            informers: [
                Informer::new(vec![None], sender.clone()),
                Informer::new(NAMESPACES.map(|name| Some(name.into())).into(), sender),
            ],
            status_changed,
            controller: Controller::new("test", downstream),
            alarm: None,
            watches: Vec::new(),
            catch_ups: Vec::new(),
            runs: Vec::new(),
            versions: 0,
            mishaps: 0.0,
            resyncs: false,
            pacing: Pacing::of(seed),
            entries_read: 0,
            sweeps_read: 0,
        }
    }

    pub fn into_history(self) -> History {
        // Watches and caches hold each other.
        self.controller.close();
        self.history
    }

    /// Ends all trouble but poison, and goes on until nothing is left to do at any time.
    fn come_to_rest(&mut self) -> Checked {
        self.history.note("rest", format_args!("the trouble ends"));
        (self.injector.lock().flakiness, self.mishaps, self.resyncs) = (0.0, 0.0, false);
        self.informers.iter_mut().for_each(|informer| (informer.is_served, informer.forbidden) = (true, None));
        self.reload(&[])?;
        for _ in 0..10_000 {
            let mut deadlines = Vec::new();
            for informer in 0..self.informers.len() {
                while !self.informers[informer].is_quiet() {
                    self.send_from(informer)?;
                }
            }
            while !self.catch_ups.is_empty() {
                self.step_catch_up()?;
            }
            self.observe()?;
            let sweeps = self.sweeps_read;
            for watch in 0..self.watches.len() {
                deadlines.push(self.step_runner(watch)?);
                self.observe()?;
            }
            self.start_run()?;
            while !self.runs.is_empty() {
                self.finish_run()?;
                self.start_run()?;
            }
            let queue = self.controller.downstream.queue.contents(1, self.now.instant);
            let timer = queue.timers.first().map(|timer| timer.due);
            // A timer that came due meanwhile has made its key wait.
            let waiting = queue.waiting.first().filter(|_| self.controller.may_run_keys());
            let paced_for = waiting
                .and_then(|(key, _)| self.controller.downstream.queue.key_state(key, 0, self.now.instant).paced_for);
            let waiting = waiting.map(|_| self.now.instant + paced_for.unwrap_or_default());
            if let Some(left) = paced_for {
                self.history.note("paced", format_args!("for {left:?}"));
            }
            if let Some(timer) = queue.timers.first().filter(|timer| matches!(timer.source, Source::Debounce(_))) {
                self.history.note("debounced", format_args!("{}", timer.key));
            }
            let again = (sweeps != self.sweeps_read).then_some(self.now.instant);
            let Some(next) = deadlines.into_iter().chain([timer, waiting, self.alarm, again]).flatten().min() else {
                return Ok(());
            };
            self.now = self.now + next.saturating_duration_since(self.now.instant);
        }
        Err("the host never comes to rest".into())
    }

    /// Calls the controller if the host would, and tells the ledger what has happened.
    fn observe(&mut self) -> Checked {
        let journal = &self.controller.downstream.journal;
        let entries: Vec<Entry> = journal.decisions(self.entries_read, |_, _| true).into_iter().rev().collect();
        self.entries_read += entries.len();
        for entry in entries {
            let running = self.watches[Logic::of(&entry.summary.info).watch].watch.policy();
            self.ledger.decided(&entry, Logic::of(&running.info), &mut self.history)?;
        }
        let notified = self.controller.downstream.needs_step.notified().now_or_never().is_some();
        if notified
            | self.status_changed.borrow_and_update().has_changed()
            | self.alarm.is_some_and(|at| at <= self.now.instant)
        {
            self.alarm = self.controller.step(self.now);
        }
        let sweeps = self.controller.sweeps();
        if let Some((reason, _)) = sweeps.last.filter(|_| sweeps.count > self.sweeps_read) {
            self.sweeps_read = sweeps.count;
            self.ledger.swept(reason, self.history.note("sweep", format_args!("{reason:?}")), self.now.instant)?;
        }
        Ok(())
    }

    fn write(&mut self) -> Checked {
        self.informers[self.rng.usize(..2)].server.write(&mut self.rng, &mut self.history);
        Ok(())
    }

    fn send(&mut self) -> Checked {
        let informer = self.rng.usize(..2);
        self.send_from(informer)
    }

    fn send_from(&mut self, informer: usize) -> Checked {
        let was_synced = self.informers[informer].cache.phase() == Phase::Synced;
        let changes = self.informers[informer].step(&mut self.rng, self.now, &mut self.history)?;
        if !was_synced && self.informers[informer].cache.phase() == Phase::Synced {
            let tick = self.history.note("synced", format_args!("server {informer}"));
            self.watching(informer).into_iter().for_each(|watch| self.ledger.listed(watch, tick));
        }
        self.show(&self.watching(informer), &changes)
    }

    fn show(&mut self, watches: &[usize], changes: &[Change]) -> Checked {
        if self.controller.is_started() && !changes.is_empty() {
            let tick = self.history.note("shown", format_args!("{changes:?} to the watches {watches:?}"));
            watches.iter().for_each(|watch| changes.iter().for_each(|change| self.ledger.shown(*watch, *change, tick)));
        }
        self.observe()
    }

    fn watching(&self, informer: usize) -> Vec<usize> {
        self.wanted().into_iter().filter(|watch| self.watches[*watch].informer == informer).collect()
    }

    fn wanted(&self) -> Vec<usize> {
        (0..self.watches.len()).filter(|watch| !self.watches[*watch].removed).collect()
    }

    fn step_watch(&mut self) -> Checked {
        let open: Vec<usize> = (0..self.watches.len()).filter(|watch| self.watches[*watch].runner.is_some()).collect();
        let watch = open[self.rng.usize(..open.len())];
        self.step_runner(watch).map(drop)
    }

    /// Gives when the watch next has something to do.
    fn step_runner(&mut self, watch: usize) -> Checked<Option<Instant>> {
        let simulated = &mut self.watches[watch];
        let Some(runner) = &mut simulated.runner else { return Ok(None) };
        let (before, backlog) = (simulated.watch.policy(), simulated.watch.backlog());
        match runner.step(self.now) {
            Step::Worked => {}
            Step::Idle(deadline) => return Ok(deadline),
            Step::Swapped(catch_up) => self.catch_ups.extend(catch_up.map(|it| *it)),
            Step::Closed => simulated.runner = None,
        }
        let after = simulated.watch.policy();
        if !Arc::ptr_eq(&before, &after) {
            let (old, new) = (Logic::of(&before.info), Logic::of(&after.info));
            let (what, on_swap) = (if backlog > 0 { "swap with a backlog" } else { "swap" }, simulated.on_swap);
            self.ledger.swapped(old, new, on_swap, self.history.note(what, format_args!("to {new:?}, {on_swap:?}")));
            simulated.on_swap = OnSwap::None;
        }
        Ok(Some(self.now.instant))
    }

    fn step_catch_up(&mut self) -> Checked {
        let chosen = self.rng.choice(0..self.catch_ups.len());
        if let Some(ended) = chosen.filter(|chosen| !self.catch_ups[*chosen].step(self.now.instant)) {
            self.catch_ups.remove(ended);
        }
        Ok(())
    }

    fn start_run(&mut self) -> Checked {
        if self.controller.may_run_keys()
            && let Ok(run) = self.controller.downstream.queue.pop(WORKERS, self.now.instant)
        {
            let tick = self.history.note("reconcile", format_args!("{}", run.key));
            self.ledger.started(&run, self.pacing.min_interval, tick, self.now.instant)?;
            self.runs.push(run);
        }
        Ok(())
    }

    fn finish_run(&mut self) -> Checked {
        let Some(run) = self.rng.choice(0..self.runs.len()).map(|chosen| self.runs.remove(chosen)) else {
            return Ok(());
        };
        let (what, outcome) = match (self.rng.f32() < self.mishaps).then(|| self.rng.u8(..6)) {
            None => ("done", Outcome::Success),
            Some(0) => ("terminal failure", Outcome::TerminalFailure),
            Some(1) => ("requeue", Outcome::RequeueAfter(Duration::from_secs(self.rng.u64(1..100)))),
            Some(_) => ("failed reconcile", Outcome::Failure),
        };
        self.history.note(what, format_args!("{}", run.key));
        self.ledger.finished(&run, outcome, self.now.instant);
        self.controller.downstream.queue.finish(&run, outcome, self.now.instant);
        Ok(())
    }

    fn pass_time(&mut self) -> Checked {
        self.now = self.now + Duration::from_millis([1, 50, 300, 1000, 20_000][self.rng.usize(..5)]);
        Ok(())
    }
}
