//! The audit's report, and its confirmation.

use std::time::Duration;

use futures::future::join_all;
use kube_rewire_core::controller::{self, Because, Why};
use kube_rewire_core::object::Key;
use kube_rewire_core::time::Moment;
use tokio::time::{Instant, timeout_at};

use super::api::*;
use crate::manager::Running;

const MAX_STALE: usize = 10_000;
/// How long a confirmation waits for its runs. Keys that have not run by then stay unconfirmed.
pub const CONFIRM_LIMIT: Duration = Duration::from_secs(120);

pub fn report(controllers: &[Running]) -> Audit {
    Audit { controllers: controllers.iter().map(of_controller).collect() }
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

fn of_controller(running: &Running) -> ControllerAudit {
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
    ControllerAudit {
        name: running.config.name.clone(),
        read_sets: totals.sets,
        stale_count: stale.len(),
        stale: stale.into_iter().take(MAX_STALE).map(view).collect(),
        watches,
        untracked: untracked.collect(),
    }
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
