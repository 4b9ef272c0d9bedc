//! Finds out what a reconciler would write for each parent, and writes nothing. `rewire plan` and a swap's trial use it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube_rewire_core::cache::Grant;
use kube_rewire_core::controller::apply::{ObjectId, Plan, Prune, Settled, Step, Verdict};
use kube_rewire_core::event::LOW_PRIORITY;
use kube_rewire_core::journal::ChangeAction;
use kube_rewire_core::object::{Key, Object, Resource};
use kube_rewire_core::policy::{Evaluator, Mode};
use kube_rewire_core::queue::{Cause, Run, Shard};
use kube_rewire_core::reads::{Session, Tracker, Wiring};
use kube_rewire_core::time::Moment;
use parking_lot::Mutex;

use super::changes::{Change, Report};
use super::execution::Execution;
use super::held::Writes;
use super::requests::Api;
use crate::k8s::{Cluster, Informer, Informers};
use crate::reconciler::answer::Question;
use crate::reconciler::{Error, Payload, Reader, Reconciler};
use crate::sources::ControllerSpec;

/// How many parents are planned at a time, while some wait for the API server.
const PARALLEL: usize = 8;

pub struct Preview {
    spec: Arc<ControllerSpec>,
    reconciler: Reconciler,
    /// It has read sets of its own, so that a preview leaves those of live runs alone.
    reader: Reader,
    api: Api,
}

/// What a version would do, as far as the caches can tell.
#[derive(Default)]
pub struct Trial {
    pub prunes: Vec<Prune>,
    pub writes: Writes,
    /// The parents whose run would fail, each with why.
    pub failures: Vec<(Object, String)>,
}

/// A parent that wants objects which are not its own. It prunes nothing until it has them.
struct Blocked {
    parent: Object,
    conflicts: Vec<(ObjectId, String)>,
    prunes: Vec<Prune>,
}

impl Trial {
    /// A child that moves between parents is free once its present parent has deleted it. Other conflicts are failures.
    fn unblock(&mut self, mut blocked: Vec<Blocked>) {
        let mut seen = 0;
        while seen < self.prunes.len() && !blocked.is_empty() {
            let deletes = self.prunes[seen..].iter().filter(|prune| !prune.only_unmarks);
            let deleted = BTreeSet::from_iter(deletes.map(|prune| ObjectId::of(&prune.object)));
            seen = self.prunes.len();
            blocked.iter_mut().for_each(|it| it.conflicts.retain(|(child, _)| !deleted.contains(child)));
            self.prunes.extend(blocked.extract_if(.., |it| it.conflicts.is_empty()).flat_map(|it| it.prunes));
        }
        self.failures
            .extend(blocked.into_iter().filter_map(|it| Some((it.parent, it.conflicts.into_iter().next()?.1))));
    }
}

impl Preview {
    /// The caches of `spec` must have synced. Without a `cluster`, no dry run is made and `"*"` starts no informer.
    pub fn new(
        spec: Arc<ControllerSpec>,
        reconciler: Reconciler,
        cluster: Option<(Arc<Cluster>, Arc<Informers>)>,
    ) -> Self {
        let tracker = Arc::<Tracker>::default();
        let sources = Vec::from_iter(spec.grants().cloned());
        tracker.rewire(Wiring { sources, ..Wiring::default() });
        let api = Api::new(cluster.as_ref().map(|(cluster, _)| cluster.clone()), &spec.config);
        let start = cluster.filter(|_| spec.config.any_kind.is_some()).map(|(cluster, informers)| {
            let (tracker, started, runtime) =
                (tracker.clone(), Mutex::new(Vec::<Arc<Informer>>::new()), tokio::runtime::Handle::current());
            Arc::new(move |resource: Resource| {
                let (_entered, mut started, informer) = (runtime.enter(), started.lock(), informers.get(&resource));
                informer.start(&cluster);
                let sources =
                    tracker.sources().into_iter().chain([Grant { cache: informer.cache.clone(), optional: true }]);
                tracker.rewire(Wiring { sources: sources.collect(), ..Wiring::default() });
                started.push(informer);
                true
            }) as _
        });
        Self { spec, reconciler, reader: Reader { tracker, start, session: None }, api }
    }

    /// The living parents that the `for` watch lets through at a start, in order.
    pub async fn parents(&self, shard: Option<Shard>) -> Vec<Object> {
        let spec = self.spec.clone();
        let find = move || {
            let planner = &spec.planner;
            let mut evaluator = Evaluator::new(&spec.watches[0].policy, Mode::DryRun);
            let mut keys = BTreeSet::new();
            for event in planner.parents.snapshot(usize::MAX, Moment::now()) {
                let decision = evaluator.evaluate(&event);
                keys.extend(decision.mapper_failed().then(|| event.object.key().clone()));
                keys.extend(decision.requests.into_iter().map(|request| request.key));
            }
            let keys = keys.iter().filter(|key| shard.is_none_or(|shard| shard.of(key) == shard));
            keys.filter_map(|key| planner.parents.get(key)).filter(|parent| planner.is_living_parent(parent)).collect()
        };
        tokio::task::spawn_blocking(find).await.unwrap_or_default()
    }

    /// The changes for each parent, in order. A failure of the reconciler is one for the parent itself.
    pub fn changes(&self, parents: Vec<Object>) -> impl Stream<Item = (Key, Vec<Change>)> {
        let of_parent = async |parent: Object| {
            let mut report = Report::default();
            match self.plan(&parent).await {
                Ok(plan) => try_out(&self.api, plan, &parent, &mut report).await,
                Err(error) => report.changes.push(Change::of(ChangeAction::Error, &parent, error.to_string())),
            }
            (parent.key().clone(), report.changes)
        };
        stream::iter(parents).map(of_parent).buffered(if self.api.is_offline() { 1 } else { PARALLEL })
    }

    /// Plans for each parent, with no request to the API server. `progress` hears how many are done.
    pub async fn trial(&self, parents: Vec<Object>, progress: impl Fn(usize)) -> Trial {
        let mut trial = Trial::default();
        let mut blocked = Vec::new();
        let offline = Api::new(None, &self.spec.config);
        for (done, parent) in parents.into_iter().enumerate() {
            progress(done);
            match self.plan(&parent).await {
                Ok(mut plan) => {
                    let prunes = std::mem::take(&mut plan.prunes);
                    match Vec::from_iter(plan.children.iter().filter_map(conflict)) {
                        conflicts if conflicts.is_empty() => trial.prunes.extend(prunes),
                        conflicts => blocked.push(Blocked { parent: parent.clone(), conflicts, prunes }),
                    }
                    if !trial.writes.is_cut {
                        let mut report = Report::default();
                        try_out(&offline, plan, &parent, &mut report).await;
                        trial.writes.add(parent.key(), report.changes);
                    }
                }
                Err(error) => trial.failures.push((parent, error.to_string())),
            }
        }
        trial.unblock(blocked);
        trial
    }

    async fn plan(&self, parent: &Object) -> Result<Plan, Error> {
        let key = parent.key().clone();
        let run =
            Run { key, priority: LOW_PRIORITY, attempt: 1, waited: Duration::ZERO, causes: Cause::Enqueue.into() };
        // Only the cache's endpoint needs a session, to count the run's reads.
        let session = matches!(self.reconciler, Reconciler::Http(_))
            .then(|| Arc::new(Session::begin(&self.reader.tracker, &run.key)));
        let reader = Reader { session, ..self.reader.clone() };
        let payload = Payload { controller: &self.spec.config.name, run: &run, traceparent: None };
        let question = Question { payload, parent: Some(parent), has_children: true, is_dry_run: true };
        let answer = self.reconciler.ask(question, &reader, None).await;
        reader.session.iter().for_each(|session| session.end(&run, true, Moment::now().instant));
        self.spec.planner.plan(parent, &answer?.desired, &Settled::default()).map_err(Error::of_reply)
    }
}

async fn try_out(api: &Api, mut plan: Plan, parent: &Object, report: &mut Report) {
    let mut execution = Execution { api, session: None, is_dry_run: true, report };
    let mut settled = Settled::default();
    if execution.children(&mut plan, parent, &mut settled).await {
        for prune in &plan.prunes {
            execution.prune(prune, "the reply no longer has it").await;
        }
        if let Some(status) = &mut plan.status {
            execution.step(status, &mut settled).await;
        }
    }
}

fn conflict(step: &Step) -> Option<(ObjectId, String)> {
    let Verdict::Conflict(why) = &step.verdict else { return None };
    Some((step.id.clone(), format!("it wants {}, but {why}", step.id)))
}
