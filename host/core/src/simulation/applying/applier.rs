//! One run, from asking the reconciler to the last write, in the order of `host/src/reconciler/apply/applier.rs`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::bug::Bug;
use super::cluster::pause;
use super::deletions::Deletions;
use super::execution::Execution;
use super::ledger::Parent;
use super::reconciler::{ITEMS, READ_PATH, Reply, item_key, reconcile};
use super::server::{API_VERSION, Answer, WIDGET};
use crate::cache::Cache;
use crate::controller::apply::{Fuse, MARK_ANNOTATION, Mark, Plan, Planner, Prune, Settled, Verdict, parent_label};
use crate::object::{Key, Object};
use crate::reads::{Lookups, Read, Target};

/// The write path, and what it remembers until the process ends.
pub struct Applier {
    pub planner: Planner,
    /// The parents that have the finalizer's label, outside the selector too.
    pub finalizing: Arc<Cache>,
    pub deletions: Arc<Deletions>,
    pub settled: RefCell<BTreeMap<Key, Settled>>,
    pub fuse: RefCell<Fuse>,
    pub budget: usize,
    pub bug: Option<Bug>,
}

impl Applier {
    pub async fn reconcile(&self, key: &Key, execution: &mut Execution) {
        let cached = self.planner.parents.get(key);
        if self.finalize(key, cached.as_ref(), execution).await {
            return;
        }
        let is_going =
            |it: &Object| it.deleting() || self.deletions.has_begun(it) && self.bug != Some(Bug::FinalizedParentRuns);
        let Some(parent) = cached.filter(|parent| !is_going(parent)) else { return self.forget(key, execution).await };
        let Some(reply) = ask(&parent, execution).await else {
            execution.has_failed = true;
            return;
        };
        let present = self.planner.parents.get(key).filter(|it| self.planner.is_living_parent(it) && !is_going(it));
        match present {
            Some(present) if present.uid() == parent.uid() => self.apply(&parent, reply, execution).await,
            _ => execution.runs_again = present.is_some(),
        }
    }

    /// Returns whether the key's parent was waiting for the finalizer.
    async fn finalize(&self, key: &Key, cached: Option<&Object>, execution: &mut Execution) -> bool {
        let labelled = self.finalizing.get(key);
        let Some(parent) = labelled.iter().chain(cached).find(|it| self.deletions.is_waiting(it)) else { return false };
        let deletion = self.deletions.of(parent);
        if deletion.is_done {
            return false;
        }
        let listed = execution.api.list(&parent_label(&self.planner.controller, key)).await;
        execution.conclude(&listed);
        for child in listed.into_iter().flatten() {
            if let Some(prune) = self.planner.prune(parent, child, &self.planner.kinds[0]) {
                execution.prune(&Prune { only_unmarks: prune.only_unmarks || deletion.is_orphaning, ..prune }).await;
            }
        }
        if !execution.has_failed {
            execution.remove_finalizer(parent, &self.planner.controller).await;
        }
        if !execution.has_failed {
            execution.api.note("finalized");
            self.deletions.finish(parent);
            execution.runs_again = true;
        }
        true
    }

    async fn forget(&self, key: &Key, execution: &mut Execution) {
        self.settled.borrow_mut().remove(key);
        self.fuse.borrow_mut().forget(key);
        for orphan in self.planner.orphans(key) {
            if !execution.prune(&orphan).await {
                return;
            }
        }
    }

    async fn apply(&self, parent: &Object, reply: Reply, execution: &mut Execution) {
        let mut desired = reply.desired();
        execution.api.intent.reply = reply.children.map(|wanted| (Parent::of(parent), wanted.into_keys().collect()));
        if self.bug == Some(Bug::SilenceTakenForNone) {
            desired.children.get_or_insert_with(|| "[]".into());
        }
        let mut settled = self.settled.borrow_mut().remove(parent.key()).unwrap_or_default();
        let mut plan = self.planner.plan(parent, &desired, &settled).unwrap();
        self.plant_bug(parent, &mut plan);
        self.execute(plan, parent, &mut settled, execution).await;
        self.settled.borrow_mut().insert(parent.key().clone(), settled);
    }

    async fn execute(&self, mut plan: Plan, seen: &Object, settled: &mut Settled, execution: &mut Execution) {
        let mut parent = seen.clone();
        let is_being_orphaned = self.is_being_orphaned(&plan, seen, execution).await;
        if !execution.conclude(&is_being_orphaned) || is_being_orphaned == Ok(true) {
            return;
        }
        if plan.adds_finalizer {
            let Some(patched) = execution.add_finalizer(&parent, &self.planner.controller).await else { return };
            plan.status.iter_mut().for_each(|status| status.judge(Some(patched.clone()), true));
            parent = patched;
        }
        if !execution.children(&mut plan, &parent, settled).await && self.bug != Some(Bug::PruneAfterFailure) {
            return;
        }
        let is_known =
            |present: Object| present.equals(seen) || present.resource_version() == parent.resource_version();
        if !plan.prunes.is_empty()
            && (execution.runs_again || !self.planner.parents.get(seen.key()).is_some_and(is_known))
        {
            execution.api.note("prunes put off");
            execution.runs_again = true;
        } else if self.prune(seen.key(), plan.prunes, execution).await
            && let Some(status) = &mut plan.status
        {
            execution.step(status, settled).await;
        }
    }

    /// Whether a child lacks its owner reference because of a deletion that the `for` cache has yet to see.
    async fn is_being_orphaned(&self, plan: &Plan, parent: &Object, execution: &Execution) -> Answer<bool> {
        let updates = plan.children.iter().any(|step| matches!(step.verdict, Verdict::Update(_) | Verdict::Unsure(_)));
        if !updates && plan.prunes.is_empty() || self.planner.orphans(parent.key()).is_empty() {
            return Ok(false);
        }
        let live = execution.api.get(WIDGET, parent.key()).await?;
        Ok(live.is_none_or(|live| live.deleting() || live.uid() != parent.uid()))
    }

    /// Makes the prunes that the budget allows. Returns whether they all went well.
    async fn prune(&self, key: &Key, mut prunes: Vec<Prune>, execution: &mut Execution) -> bool {
        if prunes.is_empty() {
            self.fuse.borrow_mut().forget(key);
            return true;
        }
        let held = self.admit(key, &mut prunes, execution);
        let mut all_went_well = true;
        for prune in &prunes {
            let is_made = execution.prune(prune).await;
            self.fuse.borrow_mut().ended(prune, is_made);
            all_went_well &= is_made;
        }
        if !held.is_empty() {
            execution.api.note("prunes held");
            let stored = execution.api.send(false, |cluster| {
                cluster.held_since.clone_from(&self.fuse.borrow().blown_at);
                Ok(())
            });
            let stored = stored.await;
            all_went_well &= execution.conclude(&stored);
        }
        all_went_well
    }

    fn admit(&self, key: &Key, prunes: &mut Vec<Prune>, execution: &mut Execution) -> Vec<Prune> {
        let cluster = execution.api.cluster.borrow();
        execution.api.intent.permit = Some(cluster.ledger.permit(cluster.now.instant, cluster.held_since.is_some()));
        if self.bug == Some(Bug::FuseForEachRun) && prunes.len() <= self.budget && cluster.held_since.is_none() {
            return Vec::new();
        }
        self.fuse.borrow_mut().admit(key, prunes, self.budget, cluster.now)
    }

    fn plant_bug(&self, parent: &Object, plan: &mut Plan) {
        let kind = &self.planner.kinds[0];
        match self.bug {
            Some(Bug::NoFinalizer) => plan.adds_finalizer = false,
            Some(Bug::ChangedChildReplaced) => {
                let changed = plan.children.extract_if(.., |step| matches!(step.verdict, Verdict::Update(_)));
                plan.prunes.extend(changed.filter_map(|step| self.planner.prune(parent, step.existing?, kind)));
            }
            Some(Bug::LabelTakenForMark) => {
                let copy = |object: Object| {
                    let mark: Mark = serde_json::from_str(&object.annotation(MARK_ANNOTATION)?).ok()?;
                    let is_copy = mark.parent_uid == parent.uid() && mark.child.name != object.key().name();
                    is_copy.then(|| Prune { cache: kind.grant.cache.clone(), object, mark, only_unmarks: !kind.prune })
                };
                plan.prunes.extend((0..ITEMS).filter_map(|index| copy(kind.grant.cache.get(&item_key(index))?)));
            }
            _ => {}
        }
    }
}

/// Calls the reconciler as a component is called: its reads are recorded only after it has returned.
async fn ask(parent: &Object, execution: &mut Execution) -> Option<Reply> {
    pause().await;
    let mut lookups = Lookups::new(execution.session.tracker.clone());
    let target = lookups.target(API_VERSION, WIDGET, parent.key(), Some(parent));
    lookups.looked_at(target, READ_PATH);
    let reply = reconcile(parent, |kind, key, path| {
        let (lookup, mut found) = lookups.read(Read::new(API_VERSION, kind, Target::Get(key))).unwrap();
        lookups.looked_at(lookup, path);
        found.pop()
    });
    pause().await;
    let is_outdated = lookups.record(&execution.session);
    execution.runs_again = is_outdated && reply.is_some();
    reply
}
