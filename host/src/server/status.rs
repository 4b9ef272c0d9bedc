//! A running host's state, as `status` shows it. Nothing here waits for a plugin.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use kube_rewire_core::cache::{Grant, Phase};
use kube_rewire_core::controller::ActiveWatch;
use kube_rewire_core::controller::apply::Hold;
use kube_rewire_core::time::{Moment, rfc3339};

use super::paging::Page;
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

    pub fn status(&self, asked: &StatusQuestion) -> Status {
        let all = self.controllers.all();
        let filter = asked.filter.as_deref().unwrap_or_default().to_lowercase();
        let watches = all
            .iter()
            .enumerate()
            .flat_map(|(index, running)| running.controller().watches().into_iter().map(move |active| (index, active)));
        let matching = Vec::from_iter(watches.filter(|(_, active)| matches(active, &filter)));
        let listed = Vec::from_iter(Page::new(asked.offset, asked.limit, usize::MAX).of(&matching));
        let controllers = all.iter().enumerate().map(|(index, running)| {
            let own = listed.iter().filter(|(owner, _)| *owner == index).map(|(_, active)| active);
            controller(running, own, self.controllers.hold(running))
        });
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
            controllers: controllers.collect(),
            watch_count: matching.len(),
            stranded: self.controllers.stranded(),
        }
    }
}

/// `filter` is in lower case.
fn matches(active: &ActiveWatch, filter: &str) -> bool {
    if filter.is_empty() {
        return true;
    }
    let policy = active.watch.policy();
    let info = &policy.info;
    let mut names = vec![info.controller.clone(), info.watch.clone(), info.mapper_names()];
    names.extend(info.predicates.iter().map(|predicate| info.spell(&predicate.test)));
    names.extend(policy.reads.iter().chain([&active.spec.source]).map(|grant| grant.cache.resource.to_string()));
    let text = names.join(" ").to_lowercase();
    filter.split_whitespace().all(|word| text.contains(word))
}

fn controller<'a>(
    running: &Running,
    watches: impl Iterator<Item = &'a ActiveWatch>,
    hold: Option<Hold>,
) -> ControllerStatus {
    let controller = running.controller();
    let sweeps = controller.sweeps();
    let failing = running.workers.failing.lock().count();
    let totals = controller.downstream.reads.totals();
    let audited = |active: &ActiveWatch| {
        let counts = totals.runs.get(&active.spec.name).copied().unwrap_or_default();
        watch(active, counts.runs, counts.spare)
    };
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
        failing,
        read_sets: totals.sets,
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
        watches: watches.map(audited).collect(),
        reads: running.spec.reads.iter().map(cache).collect(),
    }
}

fn watch(ActiveWatch { watch, spec }: &ActiveWatch, runs: u64, spare_runs: u64) -> WatchStatus {
    let stats = &watch.stats;
    let policy = watch.policy();
    let last_swap = *stats.last_swap.lock();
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
        events: stats.event_count(),
        dropped: stats.dropped.load(Relaxed),
        requests: stats.requests.load(Relaxed),
        failures: stats.failures.load(Relaxed),
        last_failure: last_failure.map(Into::into),
        backlog,
        retrying: stats.retrying.load(Relaxed),
        parked: stats.parked.load(Relaxed),
        discarded: stats.discarded.load(Relaxed),
        swaps: stats.swaps.load(Relaxed),
        since_swap: last_swap.map(|then| SinceSwap {
            at: rfc3339(then.unix_ms),
            events: stats.event_count().saturating_sub(then.events),
            requests: stats.requests.load(Relaxed).saturating_sub(then.requests),
            failures: stats.failures.load(Relaxed).saturating_sub(then.failures),
        }),
        runs,
        spare_runs,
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
        informer: cache.id,
        selection: cache.resource.selection(),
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
