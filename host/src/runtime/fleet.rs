//! Makes a checked configuration the running one: starts, changes and stops controllers.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::Runtime;
use super::candidate::Candidate;
use crate::cluster::Informer;
use crate::config;
use crate::controller::Controller;
use crate::error::HostError;
use crate::reconciler::{Context, Reconciler};
use crate::record::Wiring;
use crate::time::{Moment, sleep_until};
use crate::watch::Runner;
use crate::workers::{Crew, Workers};

#[derive(Default)]
pub(super) struct Fleet {
    pub controllers: Vec<Running>,
    /// Held here, and so kept running.
    informers: Vec<Arc<Informer>>,
    /// For each name, cancelled when the workers of its latest controller have ended.
    workers_ended: HashMap<String, CancellationToken>,
}

#[derive(Clone)]
pub struct Running {
    pub config: Arc<config::Controller>,
    pub workers: Arc<Workers>,
    pub(super) reconciler: Reconciler,
}

impl Running {
    pub fn controller(&self) -> &Arc<Controller> {
        &self.workers.controller
    }
}

impl Runtime {
    /// Nothing here waits or can be refused, so a reload is all or nothing.
    pub(super) fn commit(self: &Arc<Self>, candidate: Candidate) {
        let (fleet, now) = (&mut *self.fleet.lock(), Moment::now());
        if let Some(recorder) = self.recorder.get() {
            let watches = candidate.plans.iter().flat_map(|(plan, _)| &plan.watches);
            let watches = watches
                .map(|watch| (watch.policy.outline.controller.as_str(), watch.name.as_str(), &watch.source.cache));
            recorder.rewire(&Wiring::new(candidate.informers.iter().map(|informer| &informer.cache), watches), now);
        }
        candidate.informers.iter().for_each(|informer| informer.start(&self.cluster));

        let mut old = std::mem::take(&mut fleet.controllers);
        fleet.workers_ended.retain(|_, ended| !ended.is_cancelled());
        for (plan, reconciler) in candidate.plans {
            let kept = old.extract_if(.., |running| running.config.name == plan.config.name).next();
            let stopping =
                kept.as_ref().map_or_else(|| self.stopping.child_token(), |kept| kept.workers.stopping.clone());
            let caches = plan.watches.iter().flat_map(|watch| watch.needs()).cloned().collect();
            let context = Context::new(self.cluster.clone(), caches, stopping.clone());
            let crew = Crew { size: plan.config.workers, reconciler: reconciler.clone(), context };
            let workers = match kept {
                Some(kept) => {
                    kept.workers.replace_crew(crew);
                    kept.workers
                }
                None => self.launch(&plan.config.name, crew, stopping, fleet),
            };
            workers
                .controller
                .apply(plan.watches, plan.config.backoff, now)
                .into_iter()
                .for_each(|runner| self.drive(runner));
            fleet.controllers.push(Running { config: Arc::new(plan.config), workers, reconciler });
        }
        for removed in old {
            removed.workers.stopping.cancel();
            removed.controller().close();
        }
        fleet.informers = candidate.informers;
    }

    /// Stops every watch and informer.
    pub fn close(&self) {
        let fleet = std::mem::take(&mut *self.fleet.lock());
        fleet.controllers.iter().for_each(|running| running.controller().close());
    }

    /// The caches that the running configuration names, those of shadows too.
    pub fn caches(&self) -> Vec<Arc<crate::cache::Cache>> {
        self.fleet.lock().informers.iter().map(|informer| informer.cache.clone()).collect()
    }

    fn launch(&self, name: &str, crew: Crew, stopping: CancellationToken, fleet: &mut Fleet) -> Arc<Workers> {
        let controller = Controller::new(name, self.journal.clone());
        if let Some(recorder) = self.recorder.get() {
            _ = controller.outlet.recorder.set(recorder.clone());
        }
        controller.outlet.queue.lock().shard = self.shard;
        let workers = Workers::new(controller.clone(), crew, self.leadership.clone(), stopping.clone());

        let mut bell = self.informers.bell.subscribe();
        tokio::spawn(stopping.run_until_cancelled_owned(async move {
            loop {
                let deadline = controller.step(Moment::now());
                tokio::select! {
                    Ok(()) = bell.changed() => {}
                    () = controller.outlet.attention.notified() => {}
                    () = sleep_until(deadline) => {}
                }
            }
        }));

        let ended = CancellationToken::new();
        let (predecessor, work) = (fleet.workers_ended.insert(name.to_owned(), ended.clone()), workers.clone().run());
        self.workers.spawn(self.aborting.clone().run_until_cancelled_owned(async move {
            let _ended = ended.drop_guard();
            // A controller that was removed and came back may still be running a key.
            if let Some(predecessor) = predecessor {
                predecessor.cancelled().await;
            }
            work.await;
        }));
        workers
    }

    /// A watch without its thread would lose events in silence, so that ends the host.
    fn drive(self: &Arc<Self>, runner: Runner) {
        let runtime = Arc::downgrade(self);
        let run = move || {
            if let (Err(_), Some(runtime)) = (catch_unwind(AssertUnwindSafe(|| runner.run())), runtime.upgrade()) {
                runtime.fail(HostError::failure("a watch panicked"));
            }
        };
        if let Err(error) = std::thread::Builder::new().name("watch".into()).spawn(run) {
            self.fail(HostError::failure(format!("cannot start a watch's thread: {error}")));
        }
    }
}
