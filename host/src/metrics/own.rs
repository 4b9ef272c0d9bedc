//! rewire's own metrics. Every label's value comes from the configuration or from a fixed list, never from an object.

use std::sync::atomic::Ordering::Relaxed;

use super::page::{Labels, Page};
use crate::cache::{Cache, Phase};
use crate::controller::Controller;
use crate::event::EventKind;
use crate::logging;
use crate::policy::{FaultKind, Outline};
use crate::runtime::Runtime;
use crate::watch::{SweepReason, Watch};

/// The most of a predicate's spelling that goes into a label, in bytes.
const MAX_PREDICATE: usize = 200;

pub fn write(page: &mut Page, runtime: &Runtime) {
    page.info("rewire_build_info", "The host's version.", &[("version", env!("CARGO_PKG_VERSION"))]);
    page.gauge("rewire_ready", "1 while /readyz answers 200.", &[], runtime.waiting_for().is_empty());
    page.counter("rewire_log_lines_dropped_total", "Log lines that nobody read in time.", &[], &logging::DROPPED);

    let config = runtime.config.lock().clone();
    if let Some(digest) = &config.digest {
        page.info("rewire_config_info", "The digest of the configuration that runs.", &[("digest", digest)]);
    }
    for (result, count) in [("applied", config.reloads), ("rejected", config.rejections)] {
        page.counter("rewire_reloads_total", "Reloads, not counting the start.", &[("result", result)], count);
    }
    let help = "1 while the sources hold something that was rejected.";
    page.gauge("rewire_reload_rejected", help, &[], config.rejected.is_some());

    runtime.caches().iter().for_each(|each| cache(page, each));
    runtime.controllers().iter().for_each(|running| controller(page, running.controller()));
}

/// A selector can name an object, so the informers of one kind add up.
fn cache(page: &mut Page, cache: &Cache) {
    let labels = &[("api_version", &*cache.resource.api_version), ("kind", &*cache.resource.kind)];
    let (objects, bytes) = cache.size();
    page.gauge("rewire_cache_objects", "Cached objects.", labels, objects);
    page.gauge("rewire_cache_bytes", "The size of the cached JSON.", labels, bytes);
    page.counter("rewire_relists_total", "Lists after an informer's first.", labels, &cache.relists);
    // A kind may be missing for good. If it is not optional, the host is not ready.
    let failing = cache.trouble().is_some() && cache.phase() != Phase::Missing;
    page.gauge(
        "rewire_informers_failing",
        "Informers that are not getting through to the API server.",
        labels,
        failing,
    );
}

fn controller(page: &mut Page, controller: &Controller) {
    let (name, sweeps) = (("controller", &*controller.name), controller.sweeps());
    for reason in SweepReason::ALL {
        let labels = [name, ("reason", reason.as_str())];
        page.counter("rewire_sweeps_total", "Sweeps.", &labels, sweeps.by_reason[reason as usize]);
    }
    for member in controller.members() {
        let labels = &[name, ("watch", &*member.watch.name)];
        watch(page, &member.watch, labels);
        logic(page, &member.watch.policy().outline, labels);
    }
}

fn watch(page: &mut Page, watch: &Watch, labels: &Labels<'_>) {
    let stats = &watch.stats;
    for kind in EventKind::ALL {
        let labels = [labels, &[("event", kind.as_str())]].concat();
        page.counter("rewire_events_total", "Events that had their first try.", &labels, &stats.events[kind as usize]);
    }
    page.histogram("rewire_event_keys", "The keys that an event mapped to.", labels, &stats.keys.0);
    page.counter("rewire_events_discarded_total", "Events that went with a full backlog.", labels, &stats.discarded);
    page.gauge("rewire_backlog_events", "Live events that wait for the plugins.", labels, watch.backlog());
    page.gauge("rewire_retrying_events", "Events that wait for another try of the mapper.", labels, &stats.retrying);
    page.gauge("rewire_parked_events", "Events that wait for the next swap.", labels, &stats.parked);
    page.counter("rewire_swaps_total", "Switches to another version of the plugins.", labels, &stats.swaps);

    if let Some(shadow) = watch.shadow() {
        let (_, skipped) = shadow.backlog();
        let tally = &shadow.findings.lock().tally;
        let same = tally.events - tally.differing;
        for (result, count) in [("same", same), ("different", tally.differing), ("skipped", skipped)] {
            let labels = [labels, &[("result", result)]].concat();
            page.counter("rewire_shadow_events_total", "Events that were offered to a shadow.", &labels, count);
        }
    }
}

/// These counts start again at each swap.
fn logic(page: &mut Page, outline: &Outline, labels: &Labels<'_>) {
    for predicate in &outline.predicates {
        let test = outline.spell(&predicate.test);
        let labels = [labels, &[("predicate", &test[..test.floor_char_boundary(MAX_PREDICATE)])]].concat();
        page.counter("rewire_events_dropped_total", "Events that a predicate dropped.", &labels, &predicate.dropped);
    }
    for (index, plugin) in outline.plugins.iter().enumerate() {
        let labels = &[labels, &[("plugin", &*plugin.identity.name), ("role", outline.role(index))]].concat();
        let with = |label| [labels, &[label][..]].concat();
        page.info("rewire_plugin_info", "The digest that really runs.", &with(("digest", &plugin.identity.digest)));
        page.counter("rewire_plugin_calls_total", "Calls of a plugin.", labels, &plugin.calls);
        let seconds = plugin.nanos.load(Relaxed) as f64 / 1e9;
        page.counter("rewire_plugin_time_seconds_total", "The time of a plugin's calls.", labels, seconds);
        for kind in FaultKind::ALL {
            let (labels, count) = (with(("reason", kind.as_str())), &plugin.failures[kind as usize]);
            page.counter("rewire_plugin_failures_total", "Calls of a plugin that failed.", &labels, count);
        }
    }
}
