//! A running host's state, as `status` shows it. Nothing here waits for a plugin.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use kube_rewire_core::cache::{Grant, Phase};
use kube_rewire_core::controller::ActiveWatch;
use kube_rewire_core::controller::apply::Hold;
use kube_rewire_core::time::{Moment, rfc3339};

use crate::k8s::election::LeaseName;
use crate::manager::descriptors::Shortage;
use crate::manager::{Controllers, Reloads, Running, Services};
use crate::server::api::*;

/// The parts of a host that its servers read.
#[derive(Clone)]
pub struct HostView {
    pub controllers: Arc<Controllers>,
    pub services: Arc<Services>,
    pub reloads: Arc<Reloads>,
}

impl HostView {
    pub fn waiting_for(&self) -> Vec<String> {
        let mut reasons = self.controllers.waiting_for(self.reloads.status().pending.as_deref());
        if !reasons.is_empty()
            && let Some(shortage) = Shortage::now()
        {
            reasons.insert(0, shortage.to_string());
        }
        reasons
    }

    pub fn status(&self) -> Status {
        let waiting_for = self.waiting_for();
        let recorder = self.services.recorder.get();
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: rfc3339(self.services.started.unix_ms),
            now: rfc3339(Moment::now().unix_ms),
            ready: waiting_for.is_empty(),
            waiting_for,
            descriptor_shortage: Shortage::now().map(|shortage| shortage.to_string()),
            standby: !self.services.leadership.leads(),
            lease: self.services.leadership.lease.clone().map(|LeaseName { namespace, name, identity }| {
                let state = self.services.leadership.state();
                LeaseStatus { namespace, name, identity, holder: state.holder, trouble: state.trouble }
            }),
            shard: self.services.shard.map(|shard| shard.to_string()),
            config: self.reloads.status(),
            recording: recorder
                .map(|recorder| RecordingStatus { file: recorder.file.clone(), stopped: recorder.stopped() }),
            controllers: self.controllers.all().iter().map(|it| controller(it, self.controllers.hold(it))).collect(),
            stranded: self.controllers.stranded(),
        }
    }
}

fn controller(running: &Running, hold: Option<Hold>) -> ControllerStatus {
    let controller = running.controller();
    let sweeps = controller.sweeps();
    let queue = controller.downstream.queue.stats(Moment::now().instant);
    ControllerStatus {
        name: running.config.name.clone(),
        state: match (controller.is_started(), controller.may_run_keys()) {
            (_, true) => ControllerState::Running,
            (true, false) => ControllerState::Mapping,
            (false, false) => ControllerState::Syncing,
        },
        workers: running.workers.size(),
        waiting: queue.waiting,
        running: queue.running.len(),
        timers: queue.timers,
        reconciles: running.workers.stats.total(),
        failures: running.workers.stats.failures.load(Relaxed),
        sweeps: sweeps.count,
        last_sweep: sweeps.last.map(|(reason, at)| Sweep { at: rfc3339(at), reason }),
        sweep_due: controller.downstream.wanted_sweep(),
        hot_keys: running.workers.hot_keys(),
        slowed_keys: running.applier.memory.loops.lock().slowed(Moment::now().instant),
        reconciler: running
            .spec
            .component
            .as_ref()
            .map(|it| PluginName { name: it.config().name.clone(), digest: it.config().digest.clone() }),
        hold,
        watches: controller.watches().iter().map(watch).collect(),
        reads: running.spec.reads.iter().map(cache).collect(),
    }
}

fn watch(ActiveWatch { watch, spec }: &ActiveWatch) -> WatchStatus {
    let stats = &watch.stats;
    let policy = watch.policy();
    let info = &policy.info;
    let backlog = watch.backlog();
    let last_failure = stats.last_failure.lock().clone();
    let predicates = info.predicates.iter().map(|predicate| PredicateStatus {
        test: info.spell(&predicate.test),
        controller_wide: predicate.controller_wide,
        dropped: predicate.dropped.load(Relaxed),
    });
    WatchStatus {
        name: watch.name.clone(),
        role: spec.settings.role,
        cache: cache(&spec.source),
        events: stats.events.iter().map(|count| count.load(Relaxed)).sum(),
        dropped: stats.dropped.load(Relaxed),
        requests: stats.requests.load(Relaxed),
        failures: stats.failures.load(Relaxed),
        last_failure: last_failure.map(Into::into),
        backlog,
        retrying: stats.retrying.load(Relaxed),
        parked: stats.parked.load(Relaxed),
        discarded: stats.discarded.load(Relaxed),
        swaps: stats.swaps.load(Relaxed),
        catching_up: stats.catching_up.load(Relaxed) > 0,
        shadowed: spec.shadow.is_some(),
        predicates: predicates.collect(),
        plugins: PluginStatus::all(info),
        reads: policy.reads.iter().map(cache).collect(),
    }
}

fn cache(Grant { cache, optional }: &Grant) -> CacheStatus {
    let troubles = cache.troubles();
    // A lost connection is the same story in every namespace, and each refusal is its own.
    let told = troubles.iter().enumerate().filter(|(index, trouble)| *index == 0 || trouble.refused);
    let messages: Vec<&str> = told.map(|(_, trouble)| trouble.message.as_str()).collect();
    CacheStatus {
        api_version: cache.resource.api_version.clone(),
        kind: cache.resource.kind.clone(),
        optional: *optional,
        state: match (cache.phase(), troubles.first()) {
            (_, Some(trouble)) if trouble.refused => CacheState::Forbidden,
            (Phase::Listing, _) => CacheState::Listing,
            (Phase::Missing, _) => CacheState::Missing,
            (Phase::Synced, Some(trouble)) if trouble.not_served => CacheState::Missing,
            (Phase::Synced, Some(_)) => CacheState::Reconnecting,
            (Phase::Synced, None) => CacheState::Synced,
        },
        trouble: (!messages.is_empty()).then(|| messages.join("; ")),
        objects: cache.size().0,
        relists: cache.relists.load(Relaxed),
    }
}
