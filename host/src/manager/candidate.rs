//! Prepares a reload and runs its trial. This is off the event path, and changes nothing that runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube_rewire_core::cache::Grant;
use kube_rewire_core::controller::ActiveWatch;
use kube_rewire_core::object::Resource;
use kube_rewire_core::text::no_such;
use kube_rewire_core::time::{Moment, go_duration};
use kube_rewire_core::watch::{TrialError, WatchSpec};
use kube_rewire_sandbox::Sandbox;
use tokio_util::sync::CancellationToken;

use super::controllers::Candidate;
use super::last_good::LateRejection;
use super::{Controllers, Reloads, Running};
use crate::config::{Config, Place, Problem, Problems};
use crate::k8s::Informer;
use crate::reconciler::Reconciler;
use crate::sources::Inputs;
use crate::{reconciler, sources};

/// How long a configuration that removes something must stay unchanged. Half a file can be valid YAML.
const HOLD: Duration = Duration::from_secs(5);
const SYNC_LIMIT: Duration = Duration::from_secs(60);
/// A watch's trial ends after this long. Only events on which both versions run out of time can take it there.
const TRIAL_LIMIT: Duration = Duration::from_secs(20);

/// Makes a configuration ready for [`Controllers::commit`].
pub struct Preparer {
    pub controllers: Arc<Controllers>,
    pub reloads: Arc<Reloads>,
    pub sandbox: Sandbox,
    /// The functions of a program that embeds the host, by the controller's name.
    pub reconcilers: BTreeMap<String, Reconciler>,
}

/// Why a reload is rejected.
#[derive(Debug, thiserror::Error)]
pub(super) enum Rejected {
    #[error(transparent)]
    Invalid(#[from] Problems),
    /// A remote source gave no content.
    #[error("{0}")]
    Unavailable(String),
    /// The same configuration may sync later, so it is tried again.
    #[error("{0} did not sync within {limit}{1}", limit = go_duration(SYNC_LIMIT))]
    NotSynced(Box<Resource>, String),
    #[error("{context}: {error}, {}", .error.plugin_output)]
    Trial { context: String, error: TrialError },
    /// The state ConfigMap says so.
    #[error("before this start, a host found that {}", .0.reason)]
    Earlier(LateRejection),
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

impl Rejected {
    /// The reason on one line, without anything that a plugin said.
    pub(super) fn without_plugin_output(&self) -> String {
        match self {
            Self::Invalid(Problems(problems)) => {
                Vec::from_iter(problems.iter().map(|it| format!("{}: {}", it.at, it.message))).join("; ")
            }
            Self::Trial { context, error } => format!("{context}: {error}"),
            Self::Unavailable(_) | Self::NotSynced(..) | Self::Earlier(_) | Self::Task(_) => self.to_string(),
        }
    }
}

/// What a candidate would do to what runs.
#[derive(Default)]
struct Change {
    /// The watches that end. One that keeps its name but gets another informer is among them.
    removed: Vec<ActiveWatch>,
    /// Caches that a controller does not have yet.
    new_needs: Vec<Grant>,
    swapped: Vec<(ActiveWatch, WatchSpec)>,
}

impl Preparer {
    /// Compiles and configures the plugins, and reads the reconcilers' files. It blocks.
    pub(super) fn build(
        &self,
        config: &Config,
        inputs: &Inputs,
        cancelled: &CancellationToken,
    ) -> Result<Candidate, Problems> {
        let mut informers = Vec::<Arc<Informer>>::new();
        let running = self.controllers.all();
        let tracker = |name: &str| {
            let same = running.iter().find(|running| running.config.name == name);
            same.map(|running| running.controller().downstream.reads.clone()).unwrap_or_default()
        };
        let mut cache = |resource: &Resource| {
            let informer = self.controllers.informers.get(resource);
            for needed in informer.namespaces.iter().chain([&informer]) {
                if !informers.iter().any(|known| Arc::ptr_eq(known, needed)) {
                    informers.push(needed.clone());
                }
            }
            informer.cache.clone()
        };
        let built = sources::build(config, inputs, &self.sandbox, &|| cancelled.is_cancelled(), &mut cache, &tracker);
        if built.is_ok() {
            sources::warn_of_wrong_kinds(config, inputs, &self.sandbox);
        }
        let mut problems = built.as_ref().err().map(|problems| problems.0.clone()).unwrap_or_default();

        let mut reconcilers = Vec::new();
        for controller in &config.controllers {
            // An unchanged reconciler keeps its connections.
            let previous = running.iter().find(|running| running.config.name == controller.name);
            let same = previous.filter(|previous| previous.config.reconciler == controller.reconciler);
            let known = self.reconcilers.get(&controller.name).or(same.map(|same| &same.reconciler));
            let open_runs = &self.controllers.services.open_runs;
            match known.cloned().map_or_else(|| reconciler::configured(&controller.reconciler, open_runs), Ok) {
                Ok(reconciler) => reconcilers.push(reconciler),
                Err(why) => {
                    let message = format!("controller {:?}: {why}", controller.name);
                    problems.push(Problem::new(controller.at.clone(), message));
                }
            }
        }
        // A reload may remove a controller and bring it back, but at the start an unknown name is a mistake.
        let names = || config.controllers.iter().map(|controller| controller.name.as_str());
        for name in self.reconcilers.keys().filter(|name| running.is_empty() && !names().any(|known| known == *name)) {
            let message = format!("the program has a reconciler, but {}", no_such("controller", name, names()));
            problems.push(Problem::new(Place::whole_file(&self.reloads.origin), message));
        }
        match built {
            Ok(specs) if problems.is_empty() => {
                Ok(Candidate { specs: specs.into_iter().zip(reconcilers).collect(), informers })
            }
            _ => Err(Problems(problems)),
        }
    }

    fn change(&self, candidate: &Candidate) -> Change {
        let mut change = Change::default();
        let running = self.controllers.all();
        let mut live = Vec::from_iter(running.iter().flat_map(Running::configured_watches));
        for (spec, _) in &candidate.specs {
            let mut old: Vec<ActiveWatch> =
                live.extract_if(.., |active| active.spec.policy.info.controller == spec.config.name).collect();
            let had = |need: &&Grant| old.iter().any(|active| active.spec.needs().any(|known| known == *need));
            change.new_needs.extend(spec.watches.iter().flat_map(WatchSpec::needs).filter(|need| !had(need)).cloned());
            let same = running.iter().find(|running| running.config.name == spec.config.name);
            let reads = spec.reads.iter().filter(|read| same.is_none_or(|same| !same.spec.reads.contains(read)));
            change.new_needs.extend(reads.filter(|read| !had(read)).cloned());
            for watch in &spec.watches {
                let continued = old.extract_if(.., |active| active.continues_as(watch));
                let swapped = continued.filter(|active| !watch.policy.same_as(&active.spec.policy));
                change.swapped.extend(swapped.map(|active| (active, watch.clone())));
            }
            change.removed.extend(old);
        }
        change.removed.extend(live);
        change
    }

    /// Waits out [`HOLD`] from `seen` if a watch is removed, syncs new caches, and runs the trials. Drop it to cancel.
    pub(super) async fn verify(&self, candidate: &Candidate, seen: Instant) -> Result<(), Rejected> {
        let Change { removed, new_needs, swapped } = self.change(candidate);
        if let Some(ActiveWatch { spec, .. }) = removed.first() {
            let what = format!("it removes or replaces the watch {:?} of {:?}", spec.name, spec.policy.info.controller);
            self.reloads.set_pending(format!("{what}, so it must stay unchanged for {}", go_duration(HOLD)));
            tokio::time::sleep_until((seen + HOLD).into()).await;
        }
        candidate.informers.iter().for_each(|informer| informer.start(&self.controllers.cluster));
        self.sync(&new_needs).await?;

        self.reloads.set_pending("its plugins are on trial".into());
        let cancelled = CancellationToken::new();
        let _cancel = cancelled.clone().drop_guard();
        let trials = tokio::task::spawn_blocking(move || {
            swapped.iter().try_for_each(|(active, spec)| {
                let now = Moment::now();
                let controller = &spec.policy.info.controller;
                let proceed = || !cancelled.is_cancelled() && now.instant.elapsed() < TRIAL_LIMIT;
                let trial = active.watch.trial(&spec.policy, now, proceed);
                let context = format!("the trial of the watch {:?} of {controller:?} failed", spec.name);
                trial.map_err(|error| Rejected::Trial { context, error })
            })
        });
        trials.await?
    }

    async fn sync(&self, needs: &[Grant]) -> Result<(), Rejected> {
        let mut status_changed = self.controllers.informers.status_changed.subscribe();
        let deadline = tokio::time::Instant::now() + SYNC_LIMIT;
        while let Some(Grant { cache, .. }) = needs.iter().find(|need| !need.is_settled()) {
            let trouble = cache.trouble().map(|trouble| format!(": {}", trouble.message)).unwrap_or_default();
            self.reloads.set_pending(format!("{} has yet to sync{trouble}", cache.resource));
            if tokio::time::timeout_at(deadline, status_changed.changed()).await.is_err() {
                return Err(Rejected::NotSynced(Box::new(cache.resource.clone()), trouble));
            }
        }
        Ok(())
    }
}
