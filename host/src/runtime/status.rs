//! A running host's state, for `/readyz` and `status`. Nothing here waits for a plugin.

use std::sync::atomic::Ordering::Relaxed;

use super::{Running, Runtime};
use crate::api::*;
use crate::cache::{Grant, Phase};
use crate::controller::Member;
use crate::election::LeaseName;
use crate::time::{Moment, rfc3339};

impl Runtime {
    /// Why the host is not ready. A failing plugin or reconciler, or a connection that is being made again, is no reason.
    pub fn waiting_for(&self) -> Vec<String> {
        let controllers = self.controllers();
        if self.stopping.is_cancelled() {
            return vec!["the host is shutting down".into()];
        } else if controllers.is_empty() {
            let pending = self.config.lock().pending.clone();
            return vec![format!("the configuration: {}", pending.as_deref().unwrap_or("it is being read"))];
        }
        let lease = self.leadership.state();
        let mut reasons = Vec::from_iter(lease.trouble.filter(|_| lease.refused));
        for running in controllers {
            let (controller, before) = (&running.config.name, reasons.len());
            for member in running.controller().members() {
                for need in member.plan.needs() {
                    let why = match need.cache.trouble() {
                        Some(trouble) if trouble.refused || !need.is_settled() => trouble.message,
                        None if !need.is_settled() => format!("waiting for the first list of {}", need.cache.resource),
                        _ => continue,
                    };
                    reasons.push(format!("controller {controller:?}, watch {:?}: {why}", member.watch.name));
                }
            }
            if reasons.len() == before && !running.controller().is_started() {
                reasons.push(format!("controller {controller:?}: starting"));
            }
        }
        reasons
    }

    pub fn status(&self) -> Status {
        let (waiting_for, config) = (self.waiting_for(), self.config.lock().clone());
        Status {
            version: env!("CARGO_PKG_VERSION").into(),
            started_at: rfc3339(self.started.unix_ms),
            now: rfc3339(Moment::now().unix_ms),
            ready: waiting_for.is_empty(),
            waiting_for,
            standby: !self.leadership.leads(),
            lease: self.leadership.lease.clone().map(|LeaseName { namespace, name, identity }| {
                let state = self.leadership.state();
                LeaseStatus { namespace, name, identity, holder: state.holder, trouble: state.trouble }
            }),
            shard: self.shard.map(|shard| shard.to_string()),
            config,
            recording: self
                .recorder
                .get()
                .map(|recorder| RecordingStatus { file: recorder.file.clone(), stopped: recorder.stopped() }),
            controllers: self.controllers().iter().map(controller).collect(),
        }
    }
}

fn controller(running: &Running) -> ControllerStatus {
    let (controller, workers, sweeps) = (running.controller(), &running.workers, running.controller().sweeps());
    let (waiting, in_flight, timers) = {
        let mut queue = controller.outlet.queue.lock();
        queue.advance(Moment::now().instant);
        (queue.waiting_count(), queue.running().len(), queue.timers().len())
    };
    ControllerStatus {
        name: running.config.name.clone(),
        state: match (controller.is_started(), controller.is_open()) {
            (_, true) => ControllerState::Running,
            (true, false) => ControllerState::Mapping,
            (false, false) => ControllerState::Syncing,
        },
        workers: workers.size(),
        waiting,
        running: in_flight,
        timers,
        reconciles: workers.stats.total(),
        failures: workers.stats.failures.load(Relaxed),
        sweeps: sweeps.count,
        last_sweep: sweeps.last.map(|(reason, at)| Sweep { at: rfc3339(at), reason }),
        sweep_due: controller.outlet.wanted_sweep(),
        watches: controller.members().iter().map(watch).collect(),
    }
}

fn watch(Member { watch, plan }: &Member) -> WatchStatus {
    let (stats, policy, backlog) = (&watch.stats, watch.policy(), watch.backlog());
    let (outline, last_failure) = (&policy.outline, stats.last_failure.lock().clone());
    let predicates = outline.predicates.iter().map(|predicate| PredicateStatus {
        test: outline.spell(&predicate.test),
        controller_wide: predicate.controller_wide,
        dropped: predicate.dropped.load(Relaxed),
    });
    WatchStatus {
        name: watch.name.clone(),
        role: plan.tuning.role,
        cache: cache(&plan.source),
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
        shadowed: plan.shadow.is_some(),
        predicates: predicates.collect(),
        plugins: PluginStatus::all(outline),
        reads: policy.reads.iter().map(cache).collect(),
    }
}

fn cache(Grant { cache, optional }: &Grant) -> CacheStatus {
    let trouble = cache.trouble();
    CacheStatus {
        api_version: cache.resource.api_version.clone(),
        kind: cache.resource.kind.clone(),
        optional: *optional,
        state: match (cache.phase(), &trouble) {
            (_, Some(trouble)) if trouble.refused => CacheState::Forbidden,
            (Phase::Listing, _) => CacheState::Listing,
            (Phase::Missing, _) => CacheState::Missing,
            (Phase::Synced, Some(_)) => CacheState::Reconnecting,
            (Phase::Synced, None) => CacheState::Synced,
        },
        trouble: trouble.map(|trouble| trouble.message),
        objects: cache.size().0,
        relists: cache.relists.load(Relaxed),
    }
}
