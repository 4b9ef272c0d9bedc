//! The audit's report, and its confirmation.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use kube_rewire_core::controller::{self, Because, Why};
use kube_rewire_core::object::Key;
use kube_rewire_core::time::Moment;
use tokio::time::{Instant, timeout_at};

use super::api::*;
use super::paging::Page;
use crate::manager::Running;

const MAX_STALE: usize = 10_000;
/// How long a confirmation waits for its runs. Keys that have not run by then stay unconfirmed.
pub const CONFIRM_LIMIT: Duration = Duration::from_secs(120);

pub fn report(controllers: &[Running], asked: &AuditPageQuestion) -> Audit {
    Audit { controllers: controllers.iter().map(|running| of_controller(running, asked)).collect() }
}

/// Runs the stale keys of `audit`, which is the report of `controllers`.
pub async fn confirm(controllers: &[Running], audit: &mut Audit) {
    let deadline = Instant::now() + CONFIRM_LIMIT;
    let mut confirmations = Vec::new();
    for (Running { workers, .. }, report) in controllers.iter().zip(&mut audit.controllers) {
        confirmations.extend(report.stale.iter_mut().map(|stale| async move {
            if let Ok(key) = Key::new(stale.namespace.as_deref(), &stale.name) {
                stale.confirmed = timeout_at(deadline, workers.confirm(&key)).await.ok().flatten();
            }
        }));
    }
    join_all(confirmations).await;
}

fn of_controller(running: &Running, asked: &AuditPageQuestion) -> ControllerAudit {
    let controller = running.controller();
    let stale = controller.stale_keys(Moment::now().instant);
    let totals = controller.downstream.reads.totals();
    let watches = controller.watches().into_iter().map(|active| {
        let counts = totals.runs.get(&active.spec.name).copied().unwrap_or_default();
        WatchAudit { name: active.spec.name, runs: counts.runs, spare: counts.spare }
    });
    let watches = watches.collect();
    let untracked =
        totals.untracked.into_iter().map(|((api_version, kind), runs)| UntrackedKind { api_version, kind, runs });
    let view = |controller::StaleKey { key, because }| StaleKey {
        namespace: key.namespace().map(str::to_owned),
        name: key.name().to_owned(),
        confirmed: None,
        because: because.into_iter().map(cause).collect(),
    };
    let stale = Vec::from_iter(stale.into_iter().map(view));
    let is_asked =
        |key: &StaleKey| asked.cause.as_ref().is_none_or(|id| key.because.iter().any(|it| cause_id(it) == *id));
    ControllerAudit {
        name: running.config.name.clone(),
        read_sets: totals.sets,
        stale_count: stale.len(),
        causes: count_causes(&stale),
        stale: Page::new(asked.offset, asked.limit, MAX_STALE).of(stale.into_iter().filter(is_asked)).collect(),
        watches,
        untracked: untracked.collect(),
    }
}

fn cause_id(StaleCause { kind, watches, dropped_by, .. }: &StaleCause) -> String {
    format!("{kind}:{}:{}", watches.join(","), dropped_by.as_deref().unwrap_or_default())
}

fn count_causes(stale: &[StaleKey]) -> Vec<CauseCount> {
    let mut counts = BTreeMap::<String, (&StaleCause, usize)>::new();
    for key in stale {
        for (id, cause) in BTreeMap::from_iter(key.because.iter().map(|cause| (cause_id(cause), cause))) {
            counts.entry(id).or_insert((cause, 0)).1 += 1;
        }
    }
    let mut causes = Vec::from_iter(counts.into_iter().map(|(id, (cause, keys))| CauseCount {
        id,
        kind: cause.kind.clone(),
        why: cause.why,
        dropped_by: cause.dropped_by.clone(),
        watches: cause.watches.clone(),
        remedy: cause.remedy.clone(),
        keys,
    }));
    causes.sort_by_key(|cause| Reverse(cause.keys));
    causes
}

fn cause(Because { change, why }: Because) -> StaleCause {
    let kind = &change.kind;
    let (why, dropped_by, watches, remedy) = match why {
        Why::Unwatched => {
            let remedy = format!("watch {kind} with the mapper `readers`, or set `watchReads: true`");
            (StaleReason::Unwatched, None, Vec::new(), remedy)
        }
        Why::Dropped(info, index) => {
            let (predicate, watch) = (info.predicate_name(index), &info.watch);
            let whose = if info.predicates[index].controller_wide { "the controller" } else { watch };
            let remedy = format!("let such changes past {predicate} on {whose}, or select only the paths that matter");
            (StaleReason::Dropped, Some(predicate.to_owned()), vec![watch.clone()], remedy)
        }
        Why::NotMapped(watches) => {
            let remedy = format!("mend the mapper of {}, or put `readers` in its place", watches.join(" or "));
            (StaleReason::NotMapped, None, watches, remedy)
        }
    };
    let (namespace, name) = (change.object.namespace().map(str::to_owned), change.object.name().to_owned());
    let (api_version, kind, paths) = (change.api_version, change.kind, change.paths);
    StaleCause { api_version, kind, namespace, name, paths, why, dropped_by, watches, remedy }
}
