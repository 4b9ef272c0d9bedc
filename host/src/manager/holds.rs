//! Plans a new version of a reconciler before it goes live, and lets an operator approve what is held.

use std::sync::{Arc, Weak};

use kube_rewire_core::controller::apply::{Hold, HoldReason};
use kube_rewire_core::text::quote;
use kube_rewire_core::time::Moment;

use super::{Controllers, Refused, Reloads, Running};
use crate::reconciler::Reconciler;
use crate::reconciler::apply::{Applier, HeldPlan};

/// A parent on which a new version fails, and the live one does not.
#[derive(Debug, thiserror::Error)]
#[error("the plan of the controller {controller:?} failed on {parent}, which the live version handles")]
pub struct PlanError {
    controller: String,
    parent: String,
    /// This may hold a plugin's own text, so the error's message leaves it out.
    pub plugin_output: String,
}

impl Controllers {
    /// Plans `next` over every parent. It is cleared or held by what it would delete, unless it fails.
    pub(super) async fn plan_swap(&self, live: &Applier, next: &Applier, reloads: &Reloads) -> Result<(), PlanError> {
        let controller = &next.spec.config.name;
        let preview = next.preview();
        let parents = preview.parents(self.services.shard).await;
        let total = parents.len();
        let progress = |done: usize| {
            if done.is_multiple_of(100) {
                reloads
                    .set_pending(format!("the controller {controller:?} is being planned: {done} of {total} parents"));
            }
        };
        let trial = preview.trial(parents, progress).await;
        // Another kind of reconciler may have side effects, so it cannot be asked.
        if matches!(live.reconciler, Reconciler::Component(_)) {
            let live = live.preview();
            for (parent, plugin_output) in trial.failures {
                let name = parent.key().to_string();
                if live.trial(vec![parent], drop).await.failures.is_empty() {
                    return Err(PlanError { controller: controller.clone(), parent: name, plugin_output });
                }
            }
        }
        next.version.judge(trial.prunes, trial.writes, next.spec.config.delete_budget);
        Ok(())
    }

    /// Waits until a held version is approved. Meanwhile `status` shows its hold. Drop it to cancel.
    pub(super) async fn await_approval(&self, next: &Arc<Applier>, reloads: &Reloads) {
        let Some(hold) = next.version.hold() else { return };
        let controller = &next.spec.config.name;
        tracing::warn!(controller, "{}", hold.advice(controller));
        reloads.set_pending(hold.advice(controller));
        next.approved().await;
    }

    /// What waits for an approval. A reload's version comes first, since it would replace the one that runs.
    pub fn hold(&self, running: &Running) -> Option<Hold> {
        self.held_candidate(&running.config.name).map_or_else(|| running.applier.hold(), |next| next.version.hold())
    }

    /// [`Self::hold`], with all that it holds.
    pub fn held_plan(&self, running: &Running) -> Option<HeldPlan> {
        self.held_candidate(&running.config.name)
            .map_or_else(|| running.applier.held_plan(), |next| next.version.held_plan())
    }

    /// Approves the hold that has this id, and returns how many deletes that allows.
    pub async fn approve(&self, controller: &str, id: &str) -> Result<usize, Refused> {
        let running = self.writable(controller)?;
        let hold = self
            .hold(&running)
            .ok_or_else(|| Refused::NotFound(format!("the controller {controller:?} holds nothing")))?;
        let changed = || {
            Refused::NotFound(format!("{} does not name the deletes that are held now; see `rewire status`", quote(id)))
        };
        if hold.id != id {
            return Err(changed());
        }
        let applier = &running.applier;
        if let Some(next) = self.held_candidate(controller) {
            next.approve_version().await.map_err(Refused::Unavailable)?;
        } else if hold.reason == HoldReason::Version {
            applier.approve_version().await.map_err(Refused::Unavailable)?;
            running.controller().run_every_parent(Moment::now());
        } else {
            let keys = applier.approve_prunes(id).await.ok_or_else(changed)?;
            keys.iter().for_each(|key| running.controller().enqueue(key, Moment::now()));
        }
        tracing::info!(controller, id, deletes = hold.delete_count, "the hold is approved");
        Ok(hold.delete_count)
    }

    fn held_candidate(&self, controller: &str) -> Option<Arc<Applier>> {
        let candidates = self.candidates.lock().clone();
        candidates
            .iter()
            .filter_map(Weak::upgrade)
            .find(|next| next.spec.config.name == controller && next.version.hold().is_some())
    }
}
