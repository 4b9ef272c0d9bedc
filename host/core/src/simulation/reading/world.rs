//! One controller whose reconcilers read and write, moved one step at a time in the order that a seed picks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::bug::Bug;
use super::cluster::{API_VERSION, ITEM, Informer, NAMES, Server, State, WIDGET, key};
use super::reconciler::{Knowledge, Question, Reconcile};
use super::wiring::{WIRINGS, Wiring, informers};
use crate::controller::{Controller, Next};
use crate::object::Key;
use crate::queue::{Outcome, WorkQueue};
use crate::reads::{Awaited, Session, Write, Written};
use crate::simulation::history::{Checked, History};
use crate::simulation::pacing::Pacing;
use crate::time::Moment;
use crate::watch::{Downstream, Observers, Runner, Step};

const WORKERS: usize = 3;

type Move = fn(&mut World) -> Checked;

/// The ordinary steps, with their greatest weights.
const MOVES: [(Move, u32); 8] = [
    (World::write, 12),
    (World::send, 60),
    (World::step_watch, 40),
    (World::start_run, 15),
    (World::read, 40),
    (World::finish_run, 15),
    (World::release, 6),
    (World::pass_time, 3),
];

/// A seed turns each of these on or off.
const TROUBLES: [(Move, u32); 4] =
    [(World::relist, 6), (World::reload, 1), (World::write_in_run, 6), (World::fail_run, 6)];

pub struct World {
    rng: Rng,
    now: Moment,
    history: History,
    bug: Option<Bug>,
    server: Server,
    informers: [Informer; 5],
    wiring: Wiring,
    backlog: usize,
    pacing: Pacing,
    controller: Arc<Controller>,
    runners: Vec<Runner>,
    runs: Vec<Reconcile>,
    held: Vec<(Key, Vec<Awaited>)>,
    /// What each key's latest run knew.
    knowledge: BTreeMap<Key, Knowledge>,
    /// The keys that the audit need not name: their latest run wrote, or read from informers before a reload.
    unaudited: BTreeSet<Key>,
    /// The keys whose latest run wrote, each with whether `readers` has been off since. No own write makes a key stale.
    writers: BTreeMap<Key, bool>,
    /// The states that each key has written since the latest reload, and that its next run must see.
    written: BTreeMap<Key, Vec<State>>,
}

impl World {
    pub fn new(seed: u64, history: History, bug: Option<Bug>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let downstream = Downstream::new(WorkQueue::new(None), Arc::default(), Arc::default(), Observers::default());
        Self {
            backlog: if rng.u8(..6) == 0 { 2 } else { 1000 },
            pacing: Pacing::of(seed),
            rng,
            now: Moment { instant: Instant::now(), unix_ms: 0 },
            history,
            bug,
            server: Server::default(),
            informers: informers(),
            wiring: WIRINGS[0],
            controller: Controller::new("test", downstream),
            runners: Vec::new(),
            runs: Vec::new(),
            held: Vec::new(),
            knowledge: BTreeMap::new(),
            unaudited: BTreeSet::new(),
            writers: BTreeMap::new(),
            written: BTreeMap::new(),
        }
    }

    pub fn into_history(self) -> History {
        // Watches and caches hold each other.
        self.controller.close();
        self.history
    }

    pub fn run(&mut self) -> Checked {
        (0..self.rng.u8(..20)).try_for_each(|_| self.write())?;
        self.informers.iter_mut().for_each(|informer| informer.list(&self.server, self.now));
        self.reload()?;
        for _ in 0..4 {
            let troubles = Vec::from_iter(TROUBLES.into_iter().filter(|_| self.rng.u8(..5) < 2));
            let weighted = MOVES.into_iter().chain(troubles).map(|(step, most)| (step, self.rng.u32(1..=most)));
            let moves = Vec::from_iter(weighted.flat_map(|(step, weight)| std::iter::repeat_n(step, weight as usize)));
            for _ in 0..self.rng.u32(10..120) {
                self.controller.step(self.now);
                moves[self.rng.usize(..moves.len())](self)?;
            }
            self.come_to_rest()?;
            self.check_no_key_is_stale()?;
        }
        Ok(())
    }

    /// Goes on without writes until nothing is left to do at any time. Runs still overtake informers and watches.
    fn come_to_rest(&mut self) -> Checked {
        self.history.note("rest", format_args!("the writes end"));
        for _ in 0..10_000 {
            let alarm = self.controller.step(self.now);
            let lags = self.informers.iter().any(|informer| !informer.is_quiet(&self.server));
            (0..8).try_for_each(|_| self.send())?;
            let mut deadlines = Vec::from_iter((0..self.runners.len()).rev().map(|index| self.step_runner(index)));
            for step in [Self::release, Self::start_run, Self::read] {
                step(self)?;
            }
            if self.rng.bool() {
                self.finish_run()?;
            }
            let queue = self.controller.downstream.queue.contents(1, self.now.instant);
            let is_busy = lags || !(self.runs.is_empty() && self.held.is_empty());
            deadlines.push(queue.waiting.first().map(|(key, _)| {
                let state = self.controller.downstream.queue.key_state(key, 0, self.now.instant);
                self.now.instant + state.paced_for.unwrap_or_default()
            }));
            deadlines.extend([alarm, queue.timers.first().map(|timer| timer.due), is_busy.then_some(self.now.instant)]);
            if self.controller.downstream.wanted_sweep().is_some() && alarm.is_none() {
                continue;
            }
            let Some(next) = deadlines.into_iter().flatten().min() else { return Ok(()) };
            self.now = self.now + next.saturating_duration_since(self.now.instant);
        }
        Err("the host never comes to rest".into())
    }

    /// With `readers` no key is stale, and the audit agrees. Without, the audit names every key that is.
    fn check_no_key_is_stale(&mut self) -> Checked {
        let audited = Vec::from_iter(self.controller.stale_keys(self.now.instant).into_iter().map(|stale| stale.key));
        let wakes_readers = !self.wiring.waking.is_empty();
        for key in self.server.objects.values().filter(|state| state.kind == WIDGET).map(|state| key(state.name)) {
            let knowledge = self.knowledge.get(&key).ok_or_else(|| format!("{key} has never run"))?;
            match knowledge.outdated(&self.server) {
                Some(_) if self.writers.get(&key) == Some(&true) && !audited.contains(&key) => {}
                Some(why) if wakes_readers => return Err(format!("{key} is stale: {why}")),
                Some(_) if audited.contains(&key) => _ = self.history.note("found by the audit", format_args!("{key}")),
                Some(why) if !self.unaudited.contains(&key) => return Err(format!("the audit overlooks {key}: {why}")),
                None if wakes_readers && audited.contains(&key) => {
                    return Err(format!("the audit wrongly names {key}"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn reload(&mut self) -> Checked {
        self.writers.values_mut().for_each(|was_off| *was_off |= self.wiring.waking.is_empty());
        self.wiring = WIRINGS[self.rng.usize(..WIRINGS.len())];
        self.history.note(self.wiring.name, format_args!("is the wiring"));
        self.written.clear();
        self.unaudited.extend((0..NAMES).map(key));
        self.runners.extend(self.wiring.apply(
            &self.controller,
            &self.informers,
            self.backlog,
            &mut self.pacing,
            self.bug,
            self.now,
        ));
        Ok(())
    }

    fn write(&mut self) -> Checked {
        let kind = if self.rng.u8(..4) == 0 { WIDGET } else { ITEM };
        let (old, new) = self.server.write(kind, self.rng.u8(..NAMES), &mut self.rng);
        self.history.note("write", format_args!("{old:?} to {new:?}"));
        Ok(())
    }

    fn send(&mut self) -> Checked {
        let index = self.rng.usize(..self.informers.len());
        if !self.informers[index].is_quiet(&self.server) {
            self.history.note("frame", format_args!("to informer {index}"));
            self.informers[index].watch(&self.server, self.now);
        }
        Ok(())
    }

    fn relist(&mut self) -> Checked {
        let index = self.rng.usize(..self.informers.len());
        self.history.note("relist", format_args!("informer {index}"));
        self.informers[index].list(&self.server, self.now);
        Ok(())
    }

    fn step_watch(&mut self) -> Checked {
        let index = self.rng.usize(..self.runners.len());
        self.step_runner(index);
        Ok(())
    }

    /// Gives when the watch next has something to do.
    fn step_runner(&mut self, index: usize) -> Option<Instant> {
        match self.runners[index].step(self.now) {
            Step::Idle(deadline) => return deadline,
            Step::Closed => drop(self.runners.remove(index)),
            Step::Worked | Step::Swapped(_) => _ = self.history.note("mapped", format_args!("by runner {index}")),
        }
        Some(self.now.instant)
    }

    fn start_run(&mut self) -> Checked {
        match self.controller.may_run_keys().then(|| self.controller.next(WORKERS, self.now.instant)) {
            Some(Ok(Next::Held(key, awaited))) => {
                self.history.note("held", format_args!("{key}"));
                self.held.push((key, awaited));
            }
            Some(Ok(Next::Run(run))) => {
                self.history.note("reconcile", format_args!("{}", run.key));
                self.check_own_writes_are_seen(&run.key)?;
                self.unaudited.remove(&run.key);
                self.writers.remove(&run.key);
                let session = Session::begin(&self.controller.downstream.reads, &run.key);
                self.runs.push(Reconcile::begin(run, session, self.bug));
            }
            _ => {}
        }
        Ok(())
    }

    fn check_own_writes_are_seen(&mut self, key: &Key) -> Checked {
        for written in self.written.remove(key).unwrap_or_default() {
            let cached = self.controller.downstream.reads.read(&mut Question::get(ITEM, written.name).read()).unwrap();
            // A cache that lacks a deleted object agrees with the server, even if it has yet to see it come and go.
            let Some(stored) = self.server.objects.get(&(ITEM, written.name)) else { continue };
            let is_behind = match cached.first() {
                Some(object) => stored.uid == written.uid && State::of(ITEM, object).version < written.version,
                None => *stored == written,
            };
            if is_behind {
                return Err(format!("{key} runs before the cache shows its write of {written:?}"));
            }
        }
        Ok(())
    }

    /// Compares the caches that lag with the server, as the host does after a second.
    fn release(&mut self) -> Checked {
        let Some(index) = self.rng.choice(0..self.held.len()) else { return Ok(()) };
        let awaited = &mut self.held[index].1;
        for change in awaited.iter_mut() {
            for cache in change.lagging() {
                let informer = self.informers.iter().find(|informer| informer.cache.id == cache.id).unwrap();
                let named = self.server.objects.values().filter(|state| key(state.name) == change.object);
                change.compare(&cache, named.filter_map(|state| informer.object(*state)).next().as_ref());
            }
        }
        awaited.retain(|change| !change.lagging().is_empty());
        if awaited.is_empty() {
            self.controller.downstream.queue.release(&self.held.remove(index).0);
        }
        Ok(())
    }

    fn read(&mut self) -> Checked {
        let Some(reconcile) = self.rng.choice(&mut self.runs) else { return Ok(()) };
        let question = reconcile.read(&mut self.rng);
        self.history.note("read", format_args!("{} asks {question:?}", reconcile.run.key));
        Ok(())
    }

    fn write_in_run(&mut self) -> Checked {
        let Some(Reconcile { run, session, .. }) = self.rng.choice(&self.runs) else { return Ok(()) };
        let name = self.rng.u8(..NAMES);
        let (old, new) = self.server.write(ITEM, name, &mut self.rng);
        let what = match (old, new.map(|state| state.version.to_string())) {
            (old, None) => Written::Deleted { uid: old.map(|state| state.uid.to_string()) },
            (None, Some(version)) => Written::Created { version },
            (Some(old), Some(version)) => Written::Updated { version, previous: Some(old.version.to_string()) },
        };
        session.wrote([Write::new(API_VERSION, ITEM, key(name), what).unwrap()]);
        self.unaudited.insert(run.key.clone());
        self.writers.entry(run.key.clone()).or_default();
        self.written.entry(run.key.clone()).or_default().extend(new);
        self.history.note("write in a run", format_args!("{}: {old:?} to {new:?}", run.key));
        Ok(())
    }

    fn finish_run(&mut self) -> Checked {
        self.end_run("done", Outcome::Success)
    }

    fn fail_run(&mut self) -> Checked {
        let outcome = if self.rng.bool() { Outcome::Failure } else { Outcome::TerminalFailure };
        self.end_run("failed reconcile", outcome)
    }

    fn end_run(&mut self, what: &'static str, outcome: Outcome) -> Checked {
        let Some(index) = self.rng.choice(0..self.runs.len()) else { return Ok(()) };
        let mut reconcile = self.runs.remove(index);
        reconcile.before_end();
        let Reconcile { run, session, knowledge, .. } = reconcile;
        self.history.note(what, format_args!("{}", run.key));
        self.knowledge.insert(run.key.clone(), knowledge);
        session.end(&run, matches!(outcome, Outcome::Success), self.now.instant);
        self.controller.downstream.queue.finish(&run, outcome, self.now.instant);
        Ok(())
    }

    fn pass_time(&mut self) -> Checked {
        self.now = self.now + Duration::from_millis([1, 300, 70_000][self.rng.usize(..3)]);
        Ok(())
    }
}
