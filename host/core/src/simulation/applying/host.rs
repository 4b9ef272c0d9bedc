//! One process of the host: its informers, its controller, and the runs that are under way.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::applier::Applier;
use super::bug::Bug;
use super::cluster::{Api, Cluster};
use super::deletions::Deletions;
use super::execution::Execution;
use super::informer::Informer;
use super::ledger::{Intent, Setup};
use super::reconciler::SELECTOR;
use super::server::{API_VERSION, ITEM, SOURCE, Server, WIDGET};
use crate::controller::apply::{ChildKind, Fuse, Planner, finalizer, parents_policy};
use crate::controller::{Controller, Next, Settings};
use crate::object::Key;
use crate::policy::{Factory, Policy, native};
use crate::queue::{Backoff, Cause, Outcome, Run, WorkQueue};
use crate::reads::{Awaited, Readers, Session};
use crate::time::Moment;
use crate::watch::{Downstream, Observers, OnSwap, Role, Runner, Step, WatchSettings, WatchSpec};

const NAME: &str = "test";
const WORKERS: usize = 2;
const BACKOFF: Backoff = Backoff { initial: Duration::from_millis(200), max: Duration::from_secs(20) };

pub struct Host {
    pub informers: [Informer; 4],
    pub controller: Arc<Controller>,
    pub applier: Rc<Applier>,
    pub runners: Vec<Runner>,
    pub runs: Vec<Running>,
    pub held: Vec<(Key, Vec<Awaited>)>,
}

pub struct Running {
    run: Run,
    /// The server's version, if every cache had reached it when the run began, and no request was to fail.
    saw: Option<usize>,
    future: Pin<Box<dyn Future<Output = Execution>>>,
}

impl Host {
    pub fn start(setup: Setup, cluster: &Cluster, bug: Option<Bug>) -> Self {
        let informers = [
            Informer::new(WIDGET, SELECTOR, false),
            Informer::new(ITEM, "", setup.metadata_only),
            Informer::new(SOURCE, "", false),
            Informer::new(WIDGET, &finalizer(NAME), true),
        ];
        let [parents, children, sources, finalizing] = &informers;
        let downstream = Downstream::new(WorkQueue::new(None), Arc::default(), Arc::default(), Observers::default());
        let controller = Controller::new(NAME, downstream);
        let settings = Settings { backoff: BACKOFF, has_children: true, ..Settings::default() };
        let watches = watches(&controller, [parents, children, sources], setup, bug);
        let runners = controller.apply(watches, settings, cluster.now);

        let deletions = Deletions::new(&controller);
        [parents, finalizing].iter().for_each(|informer| informer.cache.subscribe(deletions.clone(), cluster.now));
        let mut fuse = Fuse::default();
        fuse.blown_at = cluster.held_since.clone().filter(|_| bug != Some(Bug::HoldLostInRestart));
        let kind = ChildKind { grant: children.grant(), adopt: setup.adopt, prune: setup.prune };
        let applier = Rc::new(Applier {
            planner: Planner::new(NAME, parents.cache.clone(), vec![kind]),
            finalizing: finalizing.cache.clone(),
            deletions,
            settled: RefCell::default(),
            fuse: fuse.into(),
            budget: setup.budget,
            bug,
        });
        Self { informers, controller, applier, runners, runs: Vec::new(), held: Vec::new() }
    }

    pub fn lags(&self, server: &Server) -> bool {
        self.informers.iter().any(|informer| !informer.is_quiet(server))
    }

    /// Gives when the watch next has something to do.
    pub fn step_watch(&mut self, index: usize, now: Moment) -> Option<Instant> {
        if let Step::Idle(deadline) = self.runners[index].step(now) { deadline } else { Some(now.instant) }
    }

    pub fn start_run(&mut self, shared: &Rc<RefCell<Cluster>>) {
        let cluster = &mut *shared.borrow_mut();
        match self.controller.may_run_keys().then(|| self.controller.next(WORKERS, cluster.now.instant)) {
            Some(Ok(Next::Held(key, awaited))) => {
                cluster.history.note("held", format_args!("{key}"));
                self.held.push((key, awaited));
            }
            Some(Ok(Next::Run(run))) => {
                cluster.history.note("reconcile", format_args!("{}", run.key));
                let (key, applier) = (run.key.clone(), self.applier.clone());
                let intent = Intent { key: key.clone(), reply: None, has_failed_child: false, permit: None };
                let mut execution = Execution {
                    api: Api { cluster: shared.clone(), intent, bug: applier.bug },
                    session: Session::begin(&self.controller.downstream.reads, &key),
                    has_failed: false,
                    runs_again: false,
                };
                let future = Box::pin(async move {
                    applier.reconcile(&key, &mut execution).await;
                    execution
                });
                let saw = (!cluster.requests_fail && !self.lags(&cluster.server)).then(|| cluster.server.version());
                self.runs.push(Running { run, saw, future });
            }
            _ => {}
        }
    }

    /// Takes a run to its next pause. If it ends in failure, gives its key and the version that it saw.
    pub fn step_run(&mut self, index: usize, now: Instant) -> Option<(Key, Option<usize>)> {
        let polled = self.runs[index].future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(Execution { api, session, has_failed, runs_again }) = polled else { return None };
        let Running { run, saw, .. } = self.runs.remove(index);
        api.note(if has_failed { "failed reconcile" } else { "done" });
        session.end(&run, !has_failed, now);
        let queue = &self.controller.downstream.queue;
        if runs_again {
            queue.add(&run.key, run.priority, Cause::Requeue, now);
        }
        queue.finish(&run, if has_failed { Outcome::Failure } else { Outcome::Success }, now);
        has_failed.then_some((run.key, saw))
    }

    /// Compares the caches for which a key is held with the server, as the host does after a second.
    pub fn release(&mut self, index: usize, server: &Server) {
        let awaited = &mut self.held[index].1;
        for change in awaited.iter_mut() {
            for cache in change.lagging() {
                let informer = self.informers.iter().find(|informer| informer.cache.id == cache.id).unwrap();
                let live = server.get(&cache.resource.kind, &change.object).and_then(|it| informer.object(&it));
                change.compare(&cache, live.as_ref());
            }
        }
        awaited.retain(|change| !change.lagging().is_empty());
        if awaited.is_empty() {
            self.controller.downstream.queue.release(&self.held.remove(index).0);
        }
    }
}

impl Drop for Host {
    /// Watches and caches hold each other.
    fn drop(&mut self) {
        self.controller.close();
    }
}

fn watches(controller: &Controller, informers: [&Informer; 3], setup: Setup, bug: Option<Bug>) -> Vec<WatchSpec> {
    let [parents, children, sources] = informers;
    let readers = |informer: &Informer| Readers {
        tracker: controller.downstream.reads.clone(),
        source: informer.cache.clone(),
        is_for_watch: false,
    };
    let own = native::mapper(|event| Ok(vec![native::request(event.object.key().as_str(), event)]));
    let of_source = readers(sources);
    let of_source = native::mapper(move |event| {
        Ok(of_source.of(event).iter().map(|key| native::request(key.as_str(), event)).collect())
    });
    let of_children = match bug {
        Some(Bug::ChildrenWakeNobody) => policy(ITEM, native::mapper(|_| Ok(Vec::new()))),
        _ => parents_policy(NAME, ITEM, readers(children), true),
    };
    let spec = |informer: &Informer, role, policy| WatchSpec {
        name: informer.cache.resource.kind.clone(),
        source: informer.grant(),
        policy,
        shadow: None,
        settings: WatchSettings { role, resync: None, backlog: setup.backlog, on_swap: OnSwap::Diff, debounce: None },
    };
    vec![
        spec(parents, Role::For, policy(WIDGET, own)),
        spec(children, Role::Watches, of_children),
        spec(sources, Role::Watches, policy(SOURCE, of_source)),
    ]
}

fn policy(kind: &str, mapper: Factory) -> Arc<Policy> {
    let mut policy = native::policy(kind, "1", Vec::new(), vec![mapper]);
    let info = Arc::get_mut(&mut Arc::get_mut(&mut policy).unwrap().info).unwrap();
    (info.api_version, info.kind, info.wakes_readers) = (API_VERSION.into(), kind.into(), true);
    policy
}
