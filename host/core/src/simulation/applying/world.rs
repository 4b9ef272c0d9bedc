//! One controller with children, its users and some strangers, moved one step at a time in the order that a seed picks.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::bug::Bug;
use super::cluster::Cluster;
use super::host::Host;
use super::ledger::{Ledger, Setup};
use super::reconciler::{PARENTS, parent_key};
use super::server::Server;
use super::users::{self, Act};
use crate::object::Key;
use crate::simulation::history::{Checked, History};
use crate::time::Moment;

type Move = fn(&mut World);

/// The ordinary steps, with their greatest weights.
const MOVES: [(Move, u32); 8] = [
    (World::act, 12),
    (World::send, 60),
    (World::step_watch, 50),
    (World::start_run, 20),
    (World::step_run, 120),
    (World::release, 10),
    (World::collect_garbage, 6),
    (World::pass_time, 3),
];

/// A seed turns each of these on or off.
const TROUBLES: [(Move, u32); 4] =
    [(World::relist, 4), (World::restart, 1), (World::restart_in_run, 4), (World::approve, 2)];

pub struct World {
    rng: Rng,
    bug: Option<Bug>,
    setup: Setup,
    cluster: Rc<RefCell<Cluster>>,
    host: Host,
    /// What users and strangers do at present.
    acts: Vec<Act>,
    /// How likely each informer is to get its turn, out of 4.
    speeds: [u8; 4],
    /// The server's version on which each key has last failed, if no trouble can have been the cause.
    failed_on: BTreeMap<Key, Option<usize>>,
}

impl World {
    pub fn new(seed: u64, mut history: History, bug: Option<Bug>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let setup = Setup::random(&mut rng);
        history.note("setup", format_args!("{setup:?}"));
        let mut server = Server::default();
        server.sets_defaults = rng.bool();
        let cluster = Cluster {
            rng: rng.fork(),
            now: Moment { instant: Instant::now(), unix_ms: 0 },
            history,
            server,
            ledger: Ledger::new(setup),
            verdict: Ok(()),
            held_since: None,
            requests_fail: false,
            writes: 0,
        };
        let host = Host::start(setup, &cluster, bug);
        let cluster = Rc::new(RefCell::new(cluster));
        Self { rng, bug, setup, cluster, host, acts: Vec::new(), speeds: [4; 4], failed_on: BTreeMap::new() }
    }

    pub fn into_history(self) -> History {
        std::mem::replace(&mut self.cluster.borrow_mut().history, History::new(false))
    }

    pub fn run(&mut self) -> Checked {
        users::edit_source(&mut self.cluster.borrow_mut());
        (0..4).for_each(|_| _ = users::edit_parent(&mut self.cluster.borrow_mut()));
        for _ in 0..3 {
            self.stir()?;
            self.come_to_rest()?;
            let cluster = &mut *self.cluster.borrow_mut();
            cluster.ledger.check_at_rest(&cluster.server, &mut cluster.history)?;
        }
        self.check_nothing_is_written("a further run", Self::enqueue_all)?;
        self.check_nothing_is_written("a restart", Self::restart)
    }

    /// Picks the troubles, and takes steps at random.
    fn stir(&mut self) -> Checked {
        let rng = &mut self.rng;
        self.cluster.borrow_mut().requests_fail = rng.u8(..3) == 0;
        self.speeds = [(); 4].map(|()| rng.u8(1..=4));
        self.acts = users::EDITS.into_iter().chain(users::TROUBLES.into_iter().filter(|_| rng.u8(..4) == 0)).collect();
        let troubles = Vec::from_iter(TROUBLES.into_iter().filter(|_| rng.u8(..5) < 2));
        let weighted = MOVES.into_iter().chain(troubles).map(|(step, most)| (step, rng.u32(most.div_ceil(4)..=most)));
        let moves = Vec::from_iter(weighted.flat_map(|(step, weight)| std::iter::repeat_n(step, weight as usize)));
        for _ in 0..self.rng.u32(50..400) {
            self.host.controller.step(self.now());
            moves[self.rng.usize(..moves.len())](self);
            self.cluster.borrow().verdict.clone()?;
        }
        Ok(())
    }

    /// Goes on without troubles, and approves each hold, until all that is left are retries that must fail again.
    fn come_to_rest(&mut self) -> Checked {
        self.cluster.borrow_mut().history.note("rest", format_args!("the troubles end"));
        self.cluster.borrow_mut().requests_fail = false;
        self.failed_on.clear();
        for _ in 0..10_000 {
            let now = self.now();
            let alarm = self.host.controller.step(now);
            (0..4).for_each(|_| self.send());
            let mut deadlines = Vec::from_iter((0..self.host.runners.len()).map(|it| self.host.step_watch(it, now)));
            let is_busy = self.is_busy() || self.cluster.borrow_mut().server.collect_garbage();
            for step in [Self::release, Self::start_run, Self::step_run, Self::step_run, Self::step_run] {
                step(self);
            }
            self.cluster.borrow().verdict.clone()?;
            let wants_sweep = self.host.controller.downstream.wanted_sweep().is_some() && alarm.is_none();
            if is_busy || wants_sweep || self.is_busy() {
                continue;
            }
            deadlines.extend([alarm, self.next_in_queue()]);
            match deadlines.into_iter().flatten().min() {
                Some(next) => self.cluster.borrow_mut().now = now + next.saturating_duration_since(now.instant),
                None if self.host.applier.fuse.borrow().blown_at.is_some() => self.approve(),
                None => return Ok(()),
            }
        }
        Err("the host never comes to rest".into())
    }

    fn is_busy(&self) -> bool {
        let host = &self.host;
        let is_working = !host.controller.may_run_keys() || !host.runs.is_empty() || !host.held.is_empty();
        is_working || host.lags(&self.cluster.borrow().server)
    }

    /// When the next key is due. One that has failed on the present state of the cluster does not count.
    fn next_in_queue(&self) -> Option<Instant> {
        let now = self.now().instant;
        let queue = self.host.controller.downstream.queue.contents(usize::MAX, now);
        let version = self.cluster.borrow().server.version();
        let timers = queue.timers.iter().filter(|timer| self.failed_on.get(&timer.key) != Some(&Some(version)));
        timers.map(|timer| timer.due).chain(queue.waiting.first().map(|_| now)).min()
    }

    fn check_nothing_is_written(&mut self, what: &str, cause: Move) -> Checked {
        let writes = self.cluster.borrow().writes;
        cause(self);
        self.come_to_rest()?;
        if self.cluster.borrow().writes == writes { Ok(()) } else { Err(format!("at rest, {what} writes")) }
    }

    fn now(&self) -> Moment {
        self.cluster.borrow().now
    }

    fn act(&mut self) {
        self.acts[self.rng.usize(..self.acts.len())](&mut self.cluster.borrow_mut());
    }

    fn send(&mut self) {
        let index = self.rng.usize(..self.host.informers.len());
        let (cluster, informer) = (&mut *self.cluster.borrow_mut(), &mut self.host.informers[index]);
        if self.rng.u8(..4) < self.speeds[index] && !informer.is_quiet(&cluster.server) {
            cluster.history.note("frame", format_args!("to {}", informer.cache.resource));
            informer.watch(&cluster.server, cluster.now);
        }
    }

    fn relist(&mut self) {
        let index = self.rng.usize(..self.host.informers.len());
        let (cluster, informer) = (&mut *self.cluster.borrow_mut(), &mut self.host.informers[index]);
        cluster.history.note("relist", format_args!("{}", informer.cache.resource));
        informer.list(&cluster.server, cluster.now);
    }

    fn step_watch(&mut self) {
        let (index, now) = (self.rng.usize(..self.host.runners.len()), self.now());
        self.host.step_watch(index, now);
    }

    fn start_run(&mut self) {
        self.host.start_run(&self.cluster);
    }

    fn step_run(&mut self) {
        let Some(index) = self.rng.choice(0..self.host.runs.len()) else { return };
        let now = self.now().instant;
        self.failed_on.extend(self.host.step_run(index, now));
    }

    fn release(&mut self) {
        if let Some(index) = self.rng.choice(0..self.host.held.len()) {
            self.host.release(index, &self.cluster.borrow().server);
        }
    }

    fn collect_garbage(&mut self) {
        let cluster = &mut *self.cluster.borrow_mut();
        if cluster.server.collect_garbage() {
            cluster.history.note("garbage collected", format_args!("at {}", cluster.server.version()));
        }
    }

    fn pass_time(&mut self) {
        let cluster = &mut *self.cluster.borrow_mut();
        cluster.now = cluster.now + Duration::from_millis([300, 300, 25_000, 70_000][self.rng.usize(..4)]);
    }

    fn enqueue_all(&mut self) {
        (0..PARENTS).for_each(|index| self.host.controller.enqueue(&parent_key(index), self.now()));
    }

    /// Kills the host wherever its runs are, and starts another.
    fn restart(&mut self) {
        let cluster = &mut *self.cluster.borrow_mut();
        let what = if self.host.runs.is_empty() { "restart" } else { "restart in a run" };
        cluster.history.note(what, format_args!("at {}", cluster.server.version()));
        cluster.ledger.begin_period(BTreeSet::new());
        self.host = Host::start(self.setup, cluster, self.bug);
    }

    fn restart_in_run(&mut self) {
        if !self.host.runs.is_empty() {
            self.restart();
        }
    }

    fn approve(&mut self) {
        let (cluster, fuse) = (&mut *self.cluster.borrow_mut(), &mut *self.host.applier.fuse.borrow_mut());
        let Some(hold) = fuse.hold() else { return };
        cluster.history.note("approval", format_args!("{:?}", hold.deletes));
        cluster.ledger.begin_period(hold.deletes.iter().filter_map(|id| id.key()).collect());
        cluster.held_since = None;
        fuse.approve().iter().for_each(|key| self.host.controller.enqueue(key, cluster.now));
    }
}
