//! The metrics that a controller-runtime operator has, under its names and labels, so that its dashboards work.

use std::sync::atomic::Ordering::Relaxed;

use kube_rewire_core::event::LOW_PRIORITY;
use kube_rewire_core::queue::QueueStats;
use kube_rewire_core::time::Moment;
use rustix::time::{ClockId, clock_gettime};

use super::scrape::Scrape;
use crate::k8s::Cluster;
use crate::manager::{Workers, run_counts};
use crate::server::HostView;

/// The priorities of one queue that get a series. Plugins choose priorities, so there could be any number.
const MAX_PRIORITIES: usize = 25;

pub fn write(scrape: &mut Scrape, host: &HostView, cluster: &Cluster) {
    let leadership = &host.services.leadership;
    for running in host.controllers.all() {
        reconciles(scrape, &running.workers);
        queue(scrape, &running.workers);
    }
    let host = cluster.url.authority().map_or("", |authority| authority.as_str().rsplit('@').next().unwrap_or(""));
    for ((method, code), count) in cluster.requests() {
        let code = code.map_or_else(|| "<error>".to_owned(), |code| code.to_string());
        let labels = [("code", &*code), ("host", host), ("method", method.as_str())];
        scrape.counter("rest_client_requests_total", "The host's requests to the API server.", &labels, count);
    }
    if let Some(lease) = &leadership.lease {
        let labels = [("name", &*lease.name)];
        scrape.gauge(
            "leader_election_master_status",
            "1 while this host holds the Lease.",
            &labels,
            leadership.leads(),
        );
    }
    process(scrape);
}

/// Spells small bounds with an exponent, as Go does. To Prometheus 2 they are text, which queries match.
pub fn with_go_bounds(text: String) -> String {
    run_counts::decades().filter(|bound| *bound < 1e-4).fold(text, |text, bound| {
        text.replace(&format!("le=\"{bound}\""), &format!("le=\"{bound:e}\"").replace("e-", "e-0"))
    })
}

fn reconciles(scrape: &mut Scrape, workers: &Workers) {
    let stats = &workers.stats;
    let controller = ("controller", &*workers.controller.name);
    // `requeue` is controller-runtime's deprecated `Result.Requeue`, which has no counterpart.
    let [success, later, errors] =
        [&stats.successes, &stats.requeues, &stats.failures].map(|count| count.load(Relaxed));
    for (result, count) in [("success", success), ("requeue_after", later), ("error", errors), ("requeue", 0)] {
        let labels = [controller, ("result", result)];
        scrape.counter("controller_runtime_reconcile_total", "Reconciles that have ended.", &labels, count);
    }
    let counters = [
        ("controller_runtime_reconcile_errors_total", "Reconciles that failed.", &stats.failures),
        ("controller_runtime_terminal_reconcile_errors_total", "Failures that are not retried.", &stats.terminal),
        ("controller_runtime_reconcile_panics_total", "Reconciles that panicked.", &stats.panics),
        ("controller_runtime_reconcile_timeouts_total", "Reconciles that ran out of time.", &stats.timeouts),
    ];
    let labels = &[controller];
    counters.into_iter().for_each(|(name, help, count)| scrape.counter(name, help, labels, count));
    scrape.histogram("controller_runtime_reconcile_time_seconds", "How long a reconcile took.", labels, &stats.took);
    scrape.gauge("controller_runtime_max_concurrent_reconciles", "The controller's workers.", labels, workers.size());
}

fn queue(scrape: &mut Scrape, workers: &Workers) {
    let name = &*workers.controller.name;
    let now = Moment::now().instant;
    let queue = &workers.controller.downstream.queue;
    let depths = queue.depths(now);
    let QueueStats { adds, timers, timers_set, running, .. } = queue.stats(now);
    let ages: Vec<f64> = running.iter().map(|(_, age)| age.as_secs_f64()).collect();

    let labels = &[("controller", name), ("name", name)];
    let (usual, chosen): (Vec<_>, Vec<_>) = depths.into_iter().partition(|(p, _)| [0, LOW_PRIORITY].contains(p));
    let named = [(0, 0), (LOW_PRIORITY, 0)].into_iter().chain(usual).map(|(p, depth)| (p.to_string(), depth));
    let chosen = chosen.into_iter().enumerate().map(|(index, (priority, depth))| {
        (if index + 2 < MAX_PRIORITIES { priority.to_string() } else { "exceeded_cardinality_limit".into() }, depth)
    });
    for (priority, depth) in named.chain(chosen) {
        scrape.gauge("workqueue_depth", "Keys that wait.", &[labels[0], labels[1], ("priority", &priority)], depth);
    }
    scrape.counter("workqueue_adds_total", "Times that a key began to wait.", labels, adds);
    let help = "Timers that were set, for a retry or any other delay.";
    scrape.counter("workqueue_retries_total", help, labels, timers_set);
    scrape.histogram("workqueue_queue_duration_seconds", "How long a key waited.", labels, &workers.stats.waited);
    scrape.histogram("workqueue_work_duration_seconds", "How long a key ran.", labels, &workers.stats.worked);
    let help = "The ages of the running reconciles, added up.";
    scrape.gauge("workqueue_unfinished_work_seconds", help, labels, ages.iter().sum::<f64>());
    let help = "The age of the oldest running reconcile.";
    scrape.gauge("workqueue_longest_running_processor_seconds", help, labels, ages.iter().copied().fold(0.0, f64::max));
    scrape.gauge("controller_runtime_active_workers", "Reconciles that are running.", &labels[..1], ages.len());
    scrape.gauge("rewire_timers", "Timers that have yet to fire.", &labels[..1], timers);
}

fn process(scrape: &mut Scrape) {
    const CPU: &str = "process_cpu_seconds_total";
    #[cfg(target_os = "linux")]
    {
        use prometheus::core::Collector;
        let collected = prometheus::process_collector::ProcessCollector::for_self().collect();
        // The collector counts whole seconds, which is too coarse for the rate of a host that is mostly idle.
        scrape.collected.extend(collected.into_iter().filter(|family| family.name() != CPU));
    }
    let used = clock_gettime(ClockId::ProcessCPUTime);
    scrape.counter(CPU, "User and system CPU time.", &[], used.tv_sec as f64 + used.tv_nsec as f64 / 1e9);
}
