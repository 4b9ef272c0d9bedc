//! One run of a controller, from asking its reconciler to the last write.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kube_rewire_core::controller::apply::{
    Desired, Hold, Invalid, ObjectId, Plan, Planner, Prune, Settled, SlowedKey, Step, Verdict, finalizer,
};
use kube_rewire_core::journal::ChangeAction;
use kube_rewire_core::object::{Key, Object};
use kube_rewire_core::queue::Run;
use kube_rewire_core::time::Moment;

use super::changes::{Change, Report};
use super::execution::Execution;
use super::finalizing::finalize;
use super::held::{HeldDelete, HeldPlan};
use super::memory::Memory;
use super::preview::Preview;
use super::record::{ParentKind, Record, Records};
use super::requests::{Api, Collection};
use super::version::Version;
use crate::k8s::{Cluster, Informers};
use crate::reconciler::answer::{Answer, Question};
use crate::reconciler::{Action, Context, Error, Payload, Reconciler};
use crate::sources::ControllerSpec;

/// A controller's reconciler and its write path, as one configuration has them.
pub struct Applier {
    pub spec: Arc<ControllerSpec>,
    pub reconciler: Reconciler,
    pub version: Arc<Version>,
    pub(crate) memory: Arc<Memory>,
    api: Api,
    cluster: (Arc<Cluster>, Arc<Informers>),
    records: Records,
}

impl Applier {
    /// `earlier` is the controller's applier under the configuration that runs.
    pub fn new(
        spec: Arc<ControllerSpec>,
        reconciler: Reconciler,
        cluster: (Arc<Cluster>, Arc<Informers>),
        records: Records,
        earlier: Option<&Self>,
    ) -> Self {
        let digest = spec.version();
        let can_delete = matches!(reconciler, Reconciler::Component(_)) && !spec.planner.kinds.is_empty();
        let same_version = earlier.map(|earlier| earlier.version.clone()).filter(|version| version.digest == digest);
        Self {
            version: same_version.unwrap_or_else(|| Arc::new(Version::new(digest, can_delete))),
            memory: earlier
                .map_or_else(|| Arc::new(Memory::new(&spec.config.name, records.clone())), |it| it.memory.clone()),
            api: Api::new(Some(cluster.0.clone()), &spec.config),
            spec,
            reconciler,
            cluster,
            records,
        }
    }

    pub fn preview(&self) -> Preview {
        Preview::new(self.spec.clone(), self.reconciler.clone(), Some(self.cluster.clone()))
    }

    /// The kind whose objects may get the controller's finalizer.
    pub fn parent_kind(&self) -> ParentKind {
        let resource = &self.planner().parents.resource;
        let namespaces = resource.namespaces.iter().cloned().collect();
        ParentKind { api_version: resource.api_version.clone(), kind: resource.kind.clone(), namespaces }
    }

    pub async fn run(&self, payload: Payload<'_>, context: &Context, report: &mut Report) -> Result<Action, Error> {
        if matches!(self.reconciler, Reconciler::Log) && self.spec.finalizing.is_none() {
            let question = Question { payload, parent: None, has_children: false, is_dry_run: false };
            return Ok(self.reconciler.ask(question, context.reader(), Some(context)).await?.action);
        }
        // This future is large. Unboxed, it would add its size to every worker's future.
        let outcome = Box::pin(self.reconcile(payload, context, report)).await;
        for change in &report.changes {
            self.memory.changes[change.action as usize].fetch_add(1, Relaxed);
        }
        outcome
    }

    /// Notes what a run wrote. Gives how its key is to be slowed, if it keeps rewriting its objects.
    pub fn slow_down(&self, run: &Run, report: &Report) -> Option<SlowedKey> {
        let written = report
            .changes
            .iter()
            .filter_map(|it| Some((it.object.clone(), it.after.as_ref()?.resource_version().into())));
        let written = Some(Vec::from_iter(written)).filter(|written| !written.is_empty())?;
        let parents = &self.planner().parents.resource;
        let parent = ObjectId::new(&parents.api_version, &parents.kind, &run.key);
        self.memory.loops.lock().ran(run, &parent, written, Moment::now().instant)
    }

    /// The deletes that wait for an approval: those of this version's plan, or else those beyond the budget.
    pub fn hold(&self) -> Option<Hold> {
        self.version.hold().or_else(|| self.memory.fuse.lock().hold())
    }

    /// [`Self::hold`], with all that it holds.
    pub fn held_plan(&self) -> Option<HeldPlan> {
        self.version.held_plan().or_else(|| {
            let fuse = self.memory.fuse.lock();
            let hold = fuse.hold()?;
            let held = Vec::from_iter(fuse.held().map(|(parent, child)| (parent.clone(), child.clone())));
            drop(fuse);
            let deletes = held.into_iter().map(|(parent, child)| HeldDelete::cached(parent, child, self.planner()));
            Some(HeldPlan { hold, deletes: deletes.collect(), writes: Arc::default() })
        })
    }

    /// Lets the held version run. It is stored first, so that the other replicas follow.
    pub async fn approve_version(&self) -> Result<(), String> {
        self.memory.store_version(&self.version.digest, self.version.hold().map(|hold| hold.id)).await?;
        self.version.approve(&self.memory);
        Ok(())
    }

    /// Lets the prunes that are held be made, if `id` still names them. Gives the keys that must run for that.
    pub async fn approve_prunes(&self, id: &str) -> Option<Vec<Key>> {
        let keys = {
            let mut fuse = self.memory.fuse.lock();
            fuse.hold().is_some_and(|hold| hold.id == id).then(|| fuse.approve())
        };
        // If this is not stored, the next host holds prunes again, which is safe.
        if let Err(trouble) = self.memory.store_fuse().await {
            tracing::warn!(controller = self.spec.config.name, "{trouble}");
        }
        keys
    }

    /// Waits until the version is approved, here or on the leader.
    pub async fn approved(&self) {
        let mut first = None;
        for poll in (0u32..).take_while(|_| !self.version.is_cleared()) {
            if poll % 40 == 0
                && let Ok(Record { version, approved, .. }) = self.memory.read().await
            {
                // The leader's plan may differ a little from this one. An older approval of another plan does not count.
                let is_new = *first.get_or_insert_with(|| approved.clone()) != approved;
                let is_of_this_plan = approved == self.version.hold().map(|hold| hold.id);
                if version.as_ref() == Some(&self.version.digest) && approved.is_some() && (is_new || is_of_this_plan) {
                    self.version.approve(&self.memory);
                }
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    fn planner(&self) -> &Planner {
        &self.spec.planner
    }

    async fn reconcile(&self, payload: Payload<'_>, context: &Context, report: &mut Report) -> Result<Action, Error> {
        let key = &payload.run.key;
        let mut execution =
            Execution { api: &self.api, session: context.reader().session.as_deref(), is_dry_run: false, report };
        let cached = self.planner().parents.get(key);
        let has_children = self.spec.finalizing.is_some();
        if has_children {
            if self.finalize(key, cached.as_ref(), &mut execution).await? {
                return Ok(Action::Done);
            }
            self.memory.try_loading_once().await;
            if cached.as_ref().is_some_and(|object| self.planner().is_child(object)) {
                return Ok(Action::Done);
            }
        }
        // The finalizer's cache may have seen a deletion that this one has yet to see.
        let is_going = |parent: &Object| parent.deleting() || self.memory.deletions.lock().has(parent);
        let parent = cached.as_ref().filter(|parent| !is_going(parent));
        if parent.is_none() {
            self.forget(key, &mut execution).await?;
        } else if !self.is_cleared().await {
            return Ok(Action::Done);
        }
        let question = Question { payload, parent, has_children, is_dry_run: false };
        let Answer { action, desired, is_outdated } =
            self.reconciler.ask(question, context.reader(), Some(context)).await?;
        execution.report.runs_again = is_outdated;
        if desired.children.is_none() && desired.status.is_none() {
            self.memory.fuse.lock().forget(key);
            return Ok(action);
        }
        // The reconciler may have seen a later state than `parent`, and the reply must not be taken for another object's.
        let present = self.planner().parents.get(key).filter(|it| self.planner().is_living_parent(it) && !is_going(it));
        match (parent, present) {
            (Some(parent), Some(present)) if parent.uid() == present.uid() => {
                self.apply(parent, &desired, &mut execution).await?
            }
            (_, present) => execution.report.runs_again = present.is_some(),
        }
        Ok(action)
    }

    /// Returns whether the key's parent was waiting for the finalizer.
    async fn finalize(
        &self,
        key: &Key,
        cached: Option<&Object>,
        execution: &mut Execution<'_>,
    ) -> Result<bool, String> {
        let labelled = self.spec.finalizing.as_ref().and_then(|cache| cache.get(key));
        let is_waiting =
            |parent: &&Object| parent.deleting() && parent.has_finalizer(&finalizer(&self.spec.config.name));
        let Some(parent) = labelled.iter().chain(cached).find(is_waiting) else { return Ok(false) };
        let deletion = *self.memory.deletions.lock().of(parent);
        if deletion.is_done {
            return Ok(false);
        }
        finalize(execution, self.planner(), parent, deletion.is_orphaning).await?;
        self.memory.deletions.lock().of(parent).is_done = true;
        // A reconciler may have a finalizer of its own.
        execution.report.runs_again = true;
        Ok(true)
    }

    /// The key has no living parent. That deletes nothing, but the children of an orphaning delete lose their marks.
    async fn forget(&self, key: &Key, execution: &mut Execution<'_>) -> Result<(), String> {
        self.memory.settled.lock().remove(key);
        self.memory.fuse.lock().forget(key);
        for orphan in self.planner().orphans(key) {
            execution.prune(&orphan, "it no longer has an owner").await;
            execution.report.failure(&orphan.object).map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// Whether the version may run. One that no host has run before is planned first.
    async fn is_cleared(&self) -> bool {
        let version = &self.version;
        if version.is_cleared() {
            return true;
        }
        let _turn = version.planning.lock().await;
        if version.is_cleared() || version.hold().is_some() {
            return version.is_cleared();
        }
        if self.memory.load().await.is_ok_and(|record| record.version.as_ref() == Some(&version.digest)) {
            version.clear();
            return true;
        }
        let preview = self.preview();
        let trial = preview.trial(preview.parents(self.records.shard).await, drop).await;
        let controller = &self.spec.config.name;
        match version.judge(trial.prunes, trial.writes, self.spec.config.delete_budget) {
            Some(hold) => tracing::warn!(controller, "{}", hold.advice(controller)),
            None => self.store_version().await,
        }
        version.is_cleared()
    }

    /// Notes that the version has been planned, so that a restart need not do it again.
    pub async fn store_version(&self) {
        if self.version.is_cleared()
            && self.spec.component.is_some()
            && self.spec.finalizing.is_some()
            && let Err(trouble) = self.memory.store_version(&self.version.digest, None).await
        {
            tracing::warn!(controller = self.spec.config.name, "{trouble}");
        }
    }

    async fn apply(&self, parent: &Object, desired: &Desired, execution: &mut Execution<'_>) -> Result<(), Error> {
        let planner = self.planner();
        if desired.status.is_some() && !planner.parents.has_status() {
            self.api.rediscover(&planner.parents).await;
        }
        let mut settled = self.memory.settled.lock().remove(parent.key()).unwrap_or_default();
        let outcome = match planner.plan(parent, desired, &settled) {
            Ok(plan) => self.execute(plan, parent.clone(), &mut settled, execution).await.map_err(Error::from),
            Err(invalid @ Invalid::NoStatusSubresource(_)) => Err(Error::terminal(Error::of_reply(invalid))),
            Err(invalid) => Err(Error::of_reply(invalid)),
        };
        self.memory.settled.lock().insert(parent.key().clone(), settled);
        outcome?;
        execution.report.failure(parent).map_or(Ok(()), |failure| Err(failure.into()))
    }

    /// A write that fails is in the report, and ends the run before the next part of the plan.
    async fn execute(
        &self,
        mut plan: Plan,
        seen: Object,
        settled: &mut Settled,
        execution: &mut Execution<'_>,
    ) -> Result<(), String> {
        let planner = self.planner();
        let mut parent = seen.clone();
        if self.is_being_orphaned(&plan, &parent).await? {
            return Ok(());
        }
        if plan.adds_finalizer {
            if let Err(trouble) = self.memory.store_finalized(self.parent_kind()).await {
                tracing::debug!(controller = planner.controller, "{trouble}");
            }
            let Some(patched) = execution.add_finalizer(&planner.parents, &parent, &planner.controller).await else {
                return Ok(());
            };
            plan.status.iter_mut().for_each(|status| status.judge(Some(patched.clone()), true));
            parent = patched;
        }
        if !execution.children(&mut plan, &parent, settled).await {
            return Ok(());
        }
        // A reply to a state that is past may lack a child which the present one has.
        let is_known =
            |present: &Object| present.equals(&seen) || present.resource_version() == parent.resource_version();
        if !plan.prunes.is_empty()
            && (execution.report.runs_again || !planner.parents.get(parent.key()).is_some_and(|it| is_known(&it)))
        {
            execution.report.runs_again = true;
            return Ok(());
        }
        if self.prune(parent.key(), plan.prunes, execution).await?
            && let Some(status) = &mut plan.status
        {
            execution.step(status, settled).await;
        }
        Ok(())
    }

    /// Whether a child lacks its owner reference because of a deletion that the `for` cache has yet to see.
    ///
    /// To put the reference back would have the garbage collector delete what the user asked to keep.
    async fn is_being_orphaned(&self, plan: &Plan, parent: &Object) -> Result<bool, String> {
        let is_updated = |step: &Step| matches!(step.verdict, Verdict::Update(_) | Verdict::Unsure(_));
        let touches_a_child = plan.children.iter().any(is_updated) || !plan.prunes.is_empty();
        if !touches_a_child || self.planner().orphans(parent.key()).is_empty() {
            return Ok(false);
        }
        let live = self.api.get(&Collection::of(&self.planner().parents), parent.key()).await;
        let live = live.map_err(|error| format!("cannot read the parent: {error}"))?;
        Ok(live.is_none_or(|live| live.deleting() || live.uid() != parent.uid()))
    }

    /// Makes the prunes that the budget allows. Returns whether they all went well.
    async fn prune(&self, key: &Key, mut prunes: Vec<Prune>, execution: &mut Execution<'_>) -> Result<bool, String> {
        if prunes.is_empty() {
            self.memory.fuse.lock().forget(key);
            return Ok(true);
        }
        self.memory.load().await.map_err(|trouble| format!("nothing is pruned, because {trouble}"))?;
        let controller = &self.spec.config.name;
        let (held, new_hold) = {
            let fuse = &mut *self.memory.fuse.lock();
            let was_whole = fuse.blown_at.is_none();
            let held = fuse.admit(key, &mut prunes, self.spec.config.delete_budget, Moment::now());
            (held, was_whole && fuse.blown_at.is_some())
        };
        if new_hold {
            let budget = self.spec.config.delete_budget;
            tracing::warn!(
                controller,
                "more than {budget} prunes in a minute exceed deleteBudget, so all are held; `rewire status` says how to approve them"
            );
        }
        let mut all_went_well = true;
        for prune in &prunes {
            let is_made = execution.prune(prune, "the reply no longer has it").await;
            self.memory.fuse.lock().ended(prune, is_made);
            all_went_well &= is_made;
        }
        if !held.is_empty() {
            let why = "the reply no longer has it, and deleteBudget is exceeded";
            execution
                .report
                .changes
                .extend(held.iter().map(|prune| Change::of(ChangeAction::Hold, &prune.object, why)));
            self.memory.store_fuse().await?;
        }
        Ok(all_went_well)
    }
}
