//! Takes a configuration through all that comes before the switch, off the event path and with nothing live changed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::Runtime;
use crate::cache::Grant;
use crate::cluster::Informer;
use crate::config::{Config, Place, Problem, Problems, no_such};
use crate::controller::Member;
use crate::load::{self, ControllerPlan, Inputs};
use crate::reconciler::{self, Reconciler};
use crate::time::{Moment, go_duration};
use crate::watch::WatchPlan;

/// How long a configuration that removes something must stay unchanged. Half a file can be valid YAML.
const HOLD: Duration = Duration::from_secs(5);
const SYNC_LIMIT: Duration = Duration::from_secs(60);
/// A watch's trial ends after this long. Only events on which both versions run out of time can take it there.
const TRIAL_LIMIT: Duration = Duration::from_secs(20);

pub struct Candidate {
    pub(super) plans: Vec<(ControllerPlan, Reconciler)>,
    pub(super) informers: Vec<Arc<Informer>>,
}

pub(super) struct Rejected {
    pub reason: String,
    /// Whether the same configuration may do later.
    pub passing: bool,
}

/// What a candidate would do to what runs.
#[derive(Default)]
struct Change {
    /// Watches that end, also those that go on under their name with another informer.
    removed: Vec<Member>,
    /// Caches that a controller does not have yet.
    new_needs: Vec<Grant>,
    swapped: Vec<(Member, WatchPlan)>,
}

impl Runtime {
    /// Compiles and configures the plugins, and reads the reconcilers' files. It blocks.
    pub(super) fn wire(&self, config: &Config, inputs: &Inputs) -> Result<Candidate, Problems> {
        let mut informers = Vec::<Arc<Informer>>::new();
        let wired = load::wire(config, inputs, &self.sandbox, &mut |resource| {
            let informer = self.informers.get(resource);
            if !informers.iter().any(|known| Arc::ptr_eq(known, &informer)) {
                informers.push(informer.clone());
            }
            informer.cache.clone()
        });
        let mut problems = wired.as_ref().err().map(|problems| problems.0.clone()).unwrap_or_default();

        let (running, mut reconcilers) = (self.controllers(), Vec::new());
        for controller in &config.controllers {
            // An unchanged one keeps its connections.
            let same = running
                .iter()
                .find(|r| r.config.name == controller.name && r.config.reconciler == controller.reconciler);
            let known = self.reconcilers.get(&controller.name).or(same.map(|same| &same.reconciler));
            match known.cloned().map_or_else(|| reconciler::configured(&controller.reconciler), Ok) {
                Ok(reconciler) => reconcilers.push(reconciler),
                Err(why) => problems.push(Problem {
                    at: controller.at.clone(),
                    message: format!("controller {:?}: {why}", controller.name),
                }),
            }
        }
        // A reload may remove a controller and bring it back, but at the start an unknown name is a slip.
        let names = || config.controllers.iter().map(|controller| controller.name.as_str());
        for name in self.reconcilers.keys().filter(|name| running.is_empty() && !names().any(|known| known == *name)) {
            let at = Place { file: self.origin.to_string().into(), ..Place::default() };
            problems.push(Problem {
                at,
                message: format!("the program has a reconciler, but {}", no_such("controller", name, names())),
            });
        }
        match wired {
            Ok(plans) if problems.is_empty() => {
                Ok(Candidate { plans: plans.into_iter().zip(reconcilers).collect(), informers })
            }
            _ => Err(Problems(problems)),
        }
    }

    fn change(&self, candidate: &Candidate) -> Change {
        let (running, mut change) = (self.controllers(), Change::default());
        let mut live: Vec<Member> = running.iter().flat_map(|running| running.controller().members()).collect();
        for (plan, _) in &candidate.plans {
            let mut old: Vec<Member> =
                live.extract_if(.., |member| member.plan.policy.outline.controller == plan.config.name).collect();
            let had = |need: &&Grant| old.iter().any(|member| member.plan.needs().any(|known| known == *need));
            change.new_needs.extend(plan.watches.iter().flat_map(WatchPlan::needs).filter(|need| !had(need)).cloned());
            for watch in &plan.watches {
                let kept = old.extract_if(.., |member| member.continues_as(watch));
                change
                    .swapped
                    .extend(kept.filter(|m| !watch.policy.same_as(&m.plan.policy)).map(|m| (m, watch.clone())));
            }
            change.removed.extend(old);
        }
        change.removed.extend(live);
        change
    }

    /// Holds, syncs and tries a candidate whose sources were first seen at `seen`. Dropping the future cancels it.
    pub(super) async fn vet(&self, candidate: &Candidate, seen: Instant) -> Result<(), Rejected> {
        let Change { removed, new_needs, swapped } = self.change(candidate);
        if let Some(Member { plan, .. }) = removed.first() {
            let (watch, controller, hold) = (&plan.name, &plan.policy.outline.controller, go_duration(HOLD));
            let what = format!("it removes or replaces the watch {watch:?} of {controller:?}");
            self.set_pending(format!("{what}, so it must stay unchanged for {hold}"));
            tokio::time::sleep_until((seen + HOLD).into()).await;
        }
        candidate.informers.iter().for_each(|informer| informer.start(&self.cluster));
        self.sync(&new_needs).await?;

        self.set_pending("its plugins are on trial".into());
        let cancelled = CancellationToken::new();
        let _cancel = cancelled.clone().drop_guard();
        let trials = tokio::task::spawn_blocking(move || {
            swapped.iter().try_for_each(|(member, plan)| {
                let (now, controller) = (Moment::now(), &plan.policy.outline.controller);
                let proceed = || !cancelled.is_cancelled() && now.instant.elapsed() < TRIAL_LIMIT;
                let trial = member.watch.trial(&plan.policy, now, proceed);
                trial.map_err(|why| format!("the trial of the watch {:?} of {controller:?} failed: {why}", plan.name))
            })
        });
        trials
            .await
            .unwrap_or_else(|error| Err(error.to_string()))
            .map_err(|reason| Rejected { reason, passing: false })
    }

    async fn sync(&self, needs: &[Grant]) -> Result<(), Rejected> {
        let (mut bell, deadline) = (self.informers.bell.subscribe(), tokio::time::Instant::now() + SYNC_LIMIT);
        while let Some(Grant { cache, .. }) = needs.iter().find(|need| !need.is_settled()) {
            let trouble = cache.trouble().map(|trouble| format!(": {}", trouble.message)).unwrap_or_default();
            self.set_pending(format!("{} has yet to sync{trouble}", cache.resource));
            if tokio::time::timeout_at(deadline, bell.changed()).await.is_err() {
                let reason = format!("{} did not sync within {}{trouble}", cache.resource, go_duration(SYNC_LIMIT));
                return Err(Rejected { reason, passing: true });
            }
        }
        Ok(())
    }

    pub(super) fn set_pending(&self, what: String) {
        self.config.lock().pending = Some(what);
    }
}
