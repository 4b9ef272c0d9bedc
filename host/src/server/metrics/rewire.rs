//! rewire's own metrics. Every label's value comes from the configuration or from a fixed list, never from an object.

use std::sync::atomic::Ordering::Relaxed;

use kube_rewire_core::cache::{Cache, Phase};
use kube_rewire_core::controller::Controller;
use kube_rewire_core::controller::apply::Hold;
use kube_rewire_core::event::EventKind;
use kube_rewire_core::journal::ChangeAction;
use kube_rewire_core::policy::{FaultKind, PolicyInfo};
use kube_rewire_core::time::Moment;
use kube_rewire_core::watch::{SweepReason, Watch};

use super::scrape::{Labels, Scrape};
use crate::manager::Running;
use crate::server::HostView;
use crate::telemetry::logging;

/// The most of a predicate's spelling that goes into a label, in bytes.
const MAX_PREDICATE: usize = 200;

pub fn write(scrape: &mut Scrape, host: &HostView) {
    scrape.info("rewire_build_info", "The host's version.", &[("version", env!("CARGO_PKG_VERSION"))]);
    scrape.gauge("rewire_ready", "1 while /readyz answers 200.", &[], host.waiting_for().is_empty());
    scrape.counter("rewire_log_lines_dropped_total", "Log lines that nobody read in time.", &[], &logging::DROPPED);

    let config = host.reloads.status();
    if let Some(digest) = &config.digest {
        scrape.info("rewire_config_info", "The digest of the configuration that runs.", &[("digest", digest)]);
    }
    for (result, count) in [("applied", config.reloads), ("rejected", config.rejections)] {
        scrape.counter("rewire_reloads_total", "Reloads, not counting the start.", &[("result", result)], count);
    }
    let help = "1 while the sources hold something that was rejected.";
    scrape.gauge("rewire_reload_rejected", help, &[], config.rejected.is_some());

    host.controllers.caches().iter().for_each(|each| cache(scrape, each));
    for running in host.controllers.all() {
        controller(scrape, running.controller());
        reads(scrape, &running);
        writes(scrape, &running, host.controllers.hold(&running));
    }
    let help = "Controllers that are gone, while objects still have their finalizer.";
    scrape.gauge("rewire_stranded_controllers", help, &[], host.controllers.stranded().len());
}

fn writes(scrape: &mut Scrape, running: &Running, hold: Option<Hold>) {
    let name = ("controller", &*running.config.name);
    for action in ChangeAction::ALL {
        let count = &running.applier.memory.changes[action as usize];
        scrape.counter(
            "rewire_changes_total",
            "What the host did for replies.",
            &[name, ("action", action.as_str())],
            count,
        );
    }
    scrape.gauge("rewire_hold", "1 while deletes wait for an approval.", &[name], hold.is_some());
    scrape.gauge(
        "rewire_held_deletes",
        "The deletes that wait for it.",
        &[name],
        hold.map_or(0, |hold| hold.delete_count),
    );
}

fn reads(scrape: &mut Scrape, running: &Running) {
    let controller = running.controller();
    let name = ("controller", &*controller.name);
    let totals = controller.downstream.reads.totals();
    scrape.gauge("rewire_read_sets", "Keys that have a read set.", &[name], totals.sets);
    scrape.gauge("rewire_read_set_bytes", "Roughly the memory of the read sets.", &[name], totals.bytes);
    let stale = controller.stale_keys(Moment::now().instant).len();
    scrape.gauge("rewire_stale_keys", "Keys whose reads have changed, with no run on its way.", &[name], stale);
    let proved = &running.workers.stats.proved_missed;
    scrape.counter("rewire_missed_reconciles_total", "Missed reconciles that an audit has proved.", &[name], proved);
    scrape.counter("rewire_ignored_reruns_total", "Runs that ignoreOwnWrites spared.", &[name], totals.cancelled);
    for active in controller.watches() {
        let counts = totals.runs.get(&active.spec.name).copied().unwrap_or_default();
        let labels = &[name, ("watch", &*active.spec.name)];
        scrape.counter("rewire_woken_runs_total", "Runs that a watch's events woke.", labels, counts.runs);
        scrape.counter(
            "rewire_spare_runs_total",
            "Those for which nothing that was read had changed.",
            labels,
            counts.spare,
        );
    }
}

/// The informers of one kind share their series. A selector could name an object, so it must not be a label.
fn cache(scrape: &mut Scrape, cache: &Cache) {
    let labels = &[("api_version", &*cache.resource.api_version), ("kind", &*cache.resource.kind)];
    let (objects, bytes) = cache.size();
    scrape.gauge("rewire_cache_objects", "Cached objects.", labels, objects);
    scrape.gauge("rewire_cache_bytes", "The size of the cached JSON.", labels, bytes);
    scrape.counter("rewire_relists_total", "Lists after an informer's first.", labels, &cache.relists);
    // A kind may be missing for good. If it is not optional, the host is not ready.
    let failing = cache.trouble().is_some() && cache.phase() != Phase::Missing;
    let help = "Informers that are not getting through to the API server.";
    scrape.gauge("rewire_informers_failing", help, labels, failing);
}

fn controller(scrape: &mut Scrape, controller: &Controller) {
    let name = ("controller", &*controller.name);
    let sweeps = controller.sweeps();
    for reason in SweepReason::ALL {
        let labels = [name, ("reason", reason.as_str())];
        scrape.counter("rewire_sweeps_total", "Sweeps.", &labels, sweeps.by_reason[reason as usize]);
    }
    for active in controller.watches() {
        let labels = &[name, ("watch", &*active.watch.name)];
        watch(scrape, &active.watch, labels);
        logic(scrape, &active.watch.policy().info, labels);
    }
}

fn watch(scrape: &mut Scrape, watch: &Watch, labels: &Labels<'_>) {
    let stats = &watch.stats;
    for kind in EventKind::ALL {
        let labels = [labels, &[("event", kind.as_str())]].concat();
        let count = &stats.events[kind as usize];
        scrape.counter("rewire_events_total", "Events that had their first try.", &labels, count);
    }
    scrape.histogram("rewire_event_keys", "The keys that an event mapped to.", labels, &stats.keys.0);
    scrape.counter("rewire_events_discarded_total", "Events that went with a full backlog.", labels, &stats.discarded);
    scrape.gauge("rewire_backlog_events", "Live events that wait for the plugins.", labels, watch.backlog());
    scrape.gauge("rewire_retrying_events", "Events that wait for another try of the mapper.", labels, &stats.retrying);
    scrape.gauge("rewire_parked_events", "Events that wait for the next swap.", labels, &stats.parked);
    scrape.counter("rewire_swaps_total", "Switches to another version of the plugins.", labels, &stats.swaps);

    if let Some(shadow) = watch.shadow() {
        let (_, skipped) = shadow.backlog();
        let totals = &shadow.findings.lock().totals;
        let same = totals.events - totals.differing;
        for (result, count) in [("same", same), ("different", totals.differing), ("skipped", skipped)] {
            let labels = [labels, &[("result", result)]].concat();
            scrape.counter("rewire_shadow_events_total", "Events that were offered to a shadow.", &labels, count);
        }
    }
}

/// The counts of a watch's predicates and plugins. They start again at each swap.
fn logic(scrape: &mut Scrape, info: &PolicyInfo, labels: &Labels<'_>) {
    for predicate in &info.predicates {
        let test = info.spell(&predicate.test);
        let labels = [labels, &[("predicate", &test[..test.floor_char_boundary(MAX_PREDICATE)])]].concat();
        scrape.counter("rewire_events_dropped_total", "Events that a predicate dropped.", &labels, &predicate.dropped);
    }
    for (index, plugin) in info.plugins.iter().enumerate() {
        let labels = &[labels, &[("plugin", &*plugin.config.name), ("role", info.role(index))]].concat();
        let with = |label| [labels, &[label][..]].concat();
        scrape.info("rewire_plugin_info", "The digest that really runs.", &with(("digest", &plugin.config.digest)));
        scrape.counter("rewire_plugin_calls_total", "Calls of a plugin.", labels, &plugin.calls);
        let seconds = plugin.nanos.load(Relaxed) as f64 / 1e9;
        scrape.counter("rewire_plugin_time_seconds_total", "The time of a plugin's calls.", labels, seconds);
        for kind in FaultKind::ALL {
            let labels = with(("reason", kind.as_str()));
            let count = &plugin.failures[kind as usize];
            scrape.counter("rewire_plugin_failures_total", "Calls of a plugin that failed.", &labels, count);
        }
    }
}
