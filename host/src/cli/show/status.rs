//! `rewire status`.

use kube_rewire_core::controller::apply::SlowedKey;
use kube_rewire_core::text::{short_digest, table};

use super::{count, duration, word};
use crate::cli::output::Output;
use crate::manager::LoopingKey;
use crate::server::api::{ControllerStatus, Status, WatchStatus};

const HELD_SHOWN: usize = 20;

pub fn status(status: &Status, out: &mut Output) {
    let state = if status.ready { "ready" } else { "not ready" };
    let standby = if status.standby { ", a standby" } else { "" };
    out.line(format_args!("rewire {}, started {}: {state}{standby}", status.version, status.started_at));
    status.waiting_for.iter().for_each(|why| out.line(format_args!("  waiting: {why}")));
    if let Some(shortage) = status.descriptor_shortage.as_ref().filter(|it| !status.waiting_for.contains(it)) {
        out.line(format_args!("  {shortage}"));
    }
    status.shard.iter().for_each(|shard| out.line(format_args!("Shard {shard}")));
    if let Some(lease) = &status.lease {
        let holder = if status.standby { lease.holder.as_deref().unwrap_or("nobody") } else { "this host" };
        out.line(format_args!("Lease {}/{}: held by {holder}", lease.namespace, lease.name));
        lease.trouble.iter().for_each(|trouble| out.line(format_args!("  {trouble}")));
    }

    let config = &status.config;
    if let Some((digest, at)) = config.digest.as_ref().zip(config.applied_at.as_ref()) {
        let reloads = format!("{}, {} rejected", count(config.reloads, "reload"), config.rejections);
        out.line(format_args!("Configuration {} ({}), applied {at}; {reloads}", config.source, short_digest(digest)));
        config.pending.iter().for_each(|what| out.line(format_args!("  a reload is pending: {what}")));
    }
    if let Some(rejected) = &config.rejected {
        out.line(format_args!("  the last reload was rejected at {}, and the live version stays:", rejected.at));
        rejected.reason.lines().for_each(|line| out.line(format_args!("    {line}")));
    }
    if let Some(last_good) = &config.last_good {
        let config_map = &last_good.config_map;
        if let Some(at) = &last_good.saved_at {
            let what =
                if last_good.restored { "this is the last good configuration, restored from" } else { "kept in" };
            out.line(format_args!("  {what} the ConfigMap {config_map}, saved {at}"));
        }
        last_good.trouble.iter().chain(&last_good.caveats).for_each(|note| out.line(format_args!("  {note}")));
    }
    match status.recording.as_ref().map(|recording| (&recording.file, &recording.stopped)) {
        Some((file, Some(why))) => out.line(format_args!("The recording to {file} has STOPPED: {why}")),
        Some((file, None)) => out.line(format_args!("Recording to {file}")),
        None => {}
    }
    status.stranded.iter().for_each(|stranded| out.line(format_args!("Note: {}.", stranded.advice())));
    status.controllers.iter().for_each(|one| controller(one, out));
}

fn controller(controller: &ControllerStatus, out: &mut Output) {
    let ControllerStatus { name, waiting, running, failures, .. } = controller;
    out.line("");
    out.line(format_args!(
        "Controller {name}: {}; {running} of {} busy, {waiting} waiting, {}; {}, {failures} failed",
        word(controller.state),
        count(controller.workers, "worker"),
        count(controller.timers, "timer"),
        count(controller.reconciles, "reconcile"),
    ));
    if let Some(plugin) = &controller.reconciler {
        out.line(format_args!("  reconciler {} ({})", plugin.name, short_digest(&plugin.digest)));
    }
    if let Some(hold) = &controller.hold {
        out.line(format_args!("  HELD since {}: {}", hold.since, hold.advice(name)));
        hold.deletes.iter().take(HELD_SHOWN).for_each(|object| out.line(format_args!("    delete {object}")));
        if hold.delete_count > HELD_SHOWN {
            out.line(format_args!("    and {} more; `rewire plan` lists them all", hold.delete_count - HELD_SHOWN));
        }
    }
    for SlowedKey { key, runs, object, pause_ms } in &controller.slowed_keys {
        out.line(format_args!(
            "  slowed key {key}: {runs} runs in a row rewrote {object}, so it waits {} after each",
            duration(*pause_ms)
        ));
    }
    if let Some(sweep) = &controller.last_sweep {
        let sweeps = count(controller.sweeps, "sweep");
        out.line(format_args!("  {sweeps}, the last at {} ({})", sweep.at, word(sweep.reason)));
    }
    controller.sweep_due.iter().for_each(|reason| out.line(format_args!("  a sweep is due ({})", word(reason))));
    for LoopingKey { key, runs, since, watch, kind, object } in &controller.hot_keys {
        out.line(format_args!(
            "  hot key {key}: {runs} runs since {since}, each followed by a change to {kind} {object} (watch {watch})"
        ));
    }

    let header =
        ["  WATCH", "KIND", "STATE", "OBJECTS", "EVENTS", "DROPPED", "REQUESTS", "FAILURES", "BACKLOG", "PARKED"];
    out.raw(table(header, controller.watches.iter().map(row)));
    let plugins = controller.watches.iter().flat_map(|watch| watch.plugins.iter().map(move |plugin| (watch, plugin)));
    let plugins = plugins.map(|(watch, plugin)| {
        [
            format!("  {}", watch.name),
            plugin.role.clone(),
            plugin.name.clone(),
            plugin.calls.to_string(),
            plugin.digest.clone(),
        ]
    });
    out.raw(table(["  WATCH", "ROLE", "PLUGIN", "CALLS", "DIGEST"], plugins));
    for watch in &controller.watches {
        let name = &watch.name;
        for trouble in std::iter::once(&watch.cache).chain(&watch.reads).filter_map(|cache| cache.trouble.as_ref()) {
            out.line(format_args!("  {name}: {trouble}"));
        }
        if let Some(failure) = &watch.last_failure {
            out.line(format_args!("  {name}: at {}, on {}, the {}", failure.at, failure.object, failure.message));
        }
        if watch.discarded > 0 {
            let events = count(watch.discarded, "event");
            out.line(format_args!("  {name}: {events} went with a backlog that overflowed"));
        }
    }
}

fn row(watch: &WatchStatus) -> [String; 10] {
    let catching_up = if watch.catching_up { ", catching up" } else { "" };
    [
        format!("  {}", watch.name),
        watch.cache.kind.clone(),
        word(watch.cache.state) + catching_up,
        watch.cache.objects.to_string(),
        watch.events.to_string(),
        watch.dropped.to_string(),
        watch.requests.to_string(),
        watch.failures.to_string(),
        watch.backlog.to_string(),
        watch.parked.to_string(),
    ]
}
