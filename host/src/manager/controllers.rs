//! The live wiring: starts, changes and stops controllers, and keeps their informers running.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use kube_rewire_core::controller::{ActiveWatch, Controller, Settings};
use kube_rewire_core::object::Resource;
use kube_rewire_core::time::{Moment, sleep_until};
use kube_rewire_core::watch::{Runner, WatchThread};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::deletions::DeletionWatch;
use super::on_demand::OnDemand;
use super::workers::{WorkerSettings, Workers};
use super::{Lifecycle, Services};
use crate::config;
use crate::error::HostError;
use crate::k8s::{Cluster, Informer, Informers};
use crate::reconciler::Context;
use crate::reconciler::apply::{Applier, ParentKind, Records, Stranded};
use crate::replay::recording::Wiring;
use crate::sources::ControllerSpec;

/// A controller's name, and a kind whose objects were given its finalizer.
pub(super) type Finalized = (String, ParentKind);

pub struct Controllers {
    pub(super) cluster: Arc<Cluster>,
    pub(super) informers: Arc<Informers>,
    pub(super) records: Records,
    pub(super) services: Arc<Services>,
    pub(super) lifecycle: Arc<Lifecycle>,
    /// The controllers of the reload that is under way. One of them may be held.
    pub(super) candidates: Mutex<Vec<Weak<Applier>>>,
    pub(super) stranded: Mutex<BTreeMap<Finalized, Stranded>>,
    live: Mutex<Live>,
}

/// A configuration whose plugins are compiled and configured, and which does not run yet.
pub struct Candidate {
    pub(super) controllers: Vec<Arc<Applier>>,
    pub(super) informers: Vec<Arc<Informer>>,
}

#[derive(Default)]
struct Live {
    controllers: Vec<Running>,
    /// An informer runs for as long as it is held here.
    informers: Vec<Arc<Informer>>,
    /// For each name, cancelled when the workers of its latest controller have ended.
    workers_ended: HashMap<String, CancellationToken>,
}

#[derive(Clone)]
pub struct Running {
    pub config: Arc<config::Controller>,
    pub workers: Arc<Workers>,
    pub applier: Arc<Applier>,
    pub(super) deletions: Option<Arc<DeletionWatch>>,
    pub spec: Arc<ControllerSpec>,
    pub(super) on_demand: OnDemand,
}

impl Running {
    pub fn controller(&self) -> &Arc<Controller> {
        &self.workers.controller
    }

    /// Its watches, but for those of the kinds that are read under `"*"`.
    pub fn configured_watches(&self) -> Vec<ActiveWatch> {
        self.controller().watches().into_iter().take(self.spec.watches.len()).collect()
    }
}

impl Controllers {
    pub fn new(cluster: Arc<Cluster>, records: Records, services: Arc<Services>, lifecycle: Arc<Lifecycle>) -> Self {
        let (informers, candidates, stranded, live) = Default::default();
        Self { cluster, informers, records, services, lifecycle, candidates, stranded, live }
    }

    /// The running controllers, in the order of the configuration.
    pub fn all(&self) -> Vec<Running> {
        self.live.lock().controllers.clone()
    }

    /// Switches to `candidate`. Nothing here waits or can be refused, so a reload is all or nothing.
    pub(super) fn commit(self: &Arc<Self>, candidate: Candidate) {
        let live = &mut *self.live.lock();
        let now = Moment::now();
        self.candidates.lock().clear();
        if let Some(recorder) = self.services.recorder.get() {
            let watches = candidate.controllers.iter().flat_map(|applier| &applier.spec.watches);
            let watches =
                watches.map(|watch| (watch.policy.info.controller.as_str(), watch.name.as_str(), &watch.source.cache));
            recorder.rewire(&Wiring::new(candidate.informers.iter().map(|informer| &informer.cache), watches), now);
        }
        candidate.informers.iter().for_each(|informer| informer.start(&self.cluster));

        let mut old = std::mem::take(&mut live.controllers);
        live.workers_ended.retain(|_, ended| !ended.is_cancelled());
        for applier in candidate.controllers {
            let spec = applier.spec.clone();
            let existing = old.extract_if(.., |running| running.config.name == spec.config.name).next();
            let stopping = match &existing {
                Some(existing) => existing.workers.stopping.clone(),
                None => self.lifecycle.stopping.child_token(),
            };
            let (controllers, name) = (Arc::downgrade(self), spec.config.name.clone());
            let runtime = tokio::runtime::Handle::current();
            let start = move |resource: Resource| {
                let _entered = runtime.enter();
                controllers.upgrade().is_some_and(|controllers| controllers.start_informer(&name, resource))
            };
            let start = spec.config.any_kind.is_some().then(|| Box::new(start) as _);
            let context = Context::new(self.cluster.clone(), spec.tracker.clone(), start, stopping.clone());
            let on_demand = existing.as_ref().map(|old| old.on_demand.carried_over(&spec)).unwrap_or_default();
            let settings = WorkerSettings { size: spec.config.workers, applier: applier.clone(), context };
            let is_swapped = existing.as_ref().is_some_and(|old| !Arc::ptr_eq(&old.applier.version, &applier.version));
            let workers = match &existing {
                Some(existing) => {
                    existing.workers.configure(settings);
                    existing.workers.clone()
                }
                None => self.launch(&spec, settings, stopping, live),
            };
            let deletions = DeletionWatch::start(&workers.controller, &applier).map(Arc::new);
            let running = Running { config: spec.config.clone(), workers, applier, deletions, spec, on_demand };
            self.apply(&running, now);
            if is_swapped {
                running.controller().run_every_parent(now);
                let applier = running.applier.clone();
                tokio::spawn(async move { applier.store_version().await });
            }
            live.controllers.push(running);
        }
        for removed in old {
            removed.workers.stopping.cancel();
            removed.controller().close();
        }
        live.informers = candidate.informers;
    }

    /// Lets a controller that reads `"*"` read one more kind. Returns false if it may have no more.
    fn start_informer(&self, controller: &str, resource: Resource) -> bool {
        let live = &mut *self.live.lock();
        let Some(running) = live.controllers.iter_mut().find(|it| it.config.name == controller) else { return false };
        let informer = self.informers.get(&resource);
        let is_added = running.on_demand.add(&running.spec, &informer);
        if is_added {
            informer.start(&self.cluster);
            self.apply(running, Moment::now());
        }
        is_added
    }

    fn apply(&self, Running { config, workers, spec, on_demand, .. }: &Running, now: Moment) {
        let watches = spec.watches.iter().chain(on_demand.watches()).cloned().collect();
        let reads = spec.reads.iter().cloned().chain(on_demand.grants()).collect();
        let settings = Settings {
            backoff: config.backoff,
            min_interval: config.min_interval,
            reads,
            ignore_own_writes: config.ignore_own_writes,
            has_children: config.children.is_some(),
        };
        workers.controller.apply(watches, settings, now).into_iter().for_each(|runner| self.spawn_watch(runner));
    }

    /// Stops every watch and informer.
    pub fn close(&self) {
        let live = std::mem::take(&mut *self.live.lock());
        live.controllers.iter().for_each(|running| running.controller().close());
    }

    /// The caches that the running configuration names, those of shadows too, and those that are read under `"*"`.
    pub fn caches(&self) -> Vec<Arc<kube_rewire_core::cache::Cache>> {
        let live = self.live.lock();
        let on_demand = live.controllers.iter().flat_map(|running| running.on_demand.grants()).map(|it| it.cache);
        let mut known = HashSet::new();
        live.informers.iter().map(|it| it.cache.clone()).chain(on_demand).filter(|it| known.insert(it.id)).collect()
    }

    fn launch(
        &self,
        spec: &ControllerSpec,
        settings: WorkerSettings,
        stopping: CancellationToken,
        live: &mut Live,
    ) -> Arc<Workers> {
        let name = &spec.config.name;
        let controller = Controller::new(name, self.services.downstream(spec.tracker.clone()));
        let workers = Workers::new(controller.clone(), settings, self.services.leadership.clone(), stopping.clone());

        let mut status_changed = self.informers.status_changed.subscribe();
        tokio::spawn(stopping.run_until_cancelled_owned(async move {
            loop {
                let deadline = controller.step(Moment::now());
                tokio::select! {
                    Ok(()) = status_changed.changed() => {}
                    () = controller.downstream.needs_step.notified() => {}
                    () = sleep_until(deadline) => {}
                }
            }
        }));

        let ended = CancellationToken::new();
        let predecessor = live.workers_ended.insert(name.to_owned(), ended.clone());
        let work = workers.clone().run();
        self.lifecycle.workers.spawn(self.lifecycle.aborting.clone().run_until_cancelled_owned(async move {
            let _ended = ended.drop_guard();
            // A controller that was removed and came back may still be running a key.
            if let Some(predecessor) = predecessor {
                predecessor.cancelled().await;
            }
            work.await;
        }));
        workers
    }

    /// Runs a watch on its own thread. Without the thread it would silently lose events, so a failure ends the host.
    fn spawn_watch(&self, runner: Runner) {
        let lifecycle = self.lifecycle.clone();
        let thread = WatchThread::new(runner);
        let run = move || {
            if catch_unwind(AssertUnwindSafe(|| thread.run())).is_err() {
                lifecycle.fail(HostError::failure("a watch panicked"));
            }
        };
        if let Err(error) = std::thread::Builder::new().name("watch".into()).spawn(run) {
            self.lifecycle.fail(HostError::failure(format!("cannot start a watch's thread: {error}")));
        }
    }
}
