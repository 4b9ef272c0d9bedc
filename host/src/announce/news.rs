//! What has happened since the last look, in the host's own words.
//!
//! A plugin's words stay out: it could put what it has read in them, and Events have more readers than the log.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use crate::load::{CANNOT_START, REFUSES_SETTINGS};
use crate::policy::{FaultKind, Outline};
use crate::runtime::Runtime;
use crate::watch::{LIVE_VERSION_HANDLES, Watch};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reason {
    Reloaded,
    ReloadRejected,
    Swapped,
    PluginFailed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub reason: Reason,
    /// The watch, if it is about one.
    pub about: String,
    pub message: String,
    /// How often it happened.
    pub count: u64,
}

#[derive(Default)]
pub struct Seen {
    reloads: u64,
    rejections: u64,
    /// By how a message names the watch.
    watches: HashMap<String, SeenWatch>,
}

#[derive(Default)]
struct SeenWatch {
    /// Another watch may have taken the name.
    watch: Weak<Watch>,
    swaps: u64,
    failures: u64,
}

impl Seen {
    pub fn news(&mut self, runtime: &Runtime) -> Vec<Notice> {
        let mut news = Vec::new();
        let mut tell = |reason, about: &str, (seen, now): (&mut u64, u64), message: &dyn Fn() -> String| {
            let count = now - std::mem::replace(seen, now);
            news.extend((count > 0).then(|| Notice { reason, about: about.into(), message: message(), count }));
        };
        let config = runtime.config.lock().clone();
        tell(Reason::Reloaded, "", (&mut self.reloads, config.reloads), &|| {
            format!("The configuration {} runs", short(config.digest.as_deref().unwrap_or_default()))
        });
        tell(Reason::ReloadRejected, "", (&mut self.rejections, config.rejections), &|| {
            let reason = config.rejected.as_ref().map_or("its sources have changed again since", |r| &r.reason);
            format!("A reload was rejected, and the live version stays: {}", without_plugins_words(reason))
        });

        let mut known = std::mem::take(&mut self.watches);
        for running in runtime.controllers() {
            for watch in running.controller().members().into_iter().map(|member| member.watch) {
                let (about, stats) = (format!("watch {:?} of {:?}", watch.name, running.config.name), &watch.stats);
                let seen = known.remove(&about).filter(|seen| seen.watch.as_ptr() == Arc::as_ptr(&watch));
                let mut seen =
                    seen.unwrap_or_else(|| SeenWatch { watch: Arc::downgrade(&watch), ..SeenWatch::default() });
                tell(Reason::Swapped, &about, (&mut seen.swaps, stats.swaps.load(Relaxed)), &|| {
                    format!("The {about} now runs {}", plugins(&watch.policy().outline))
                });
                let failures = stats.failures.load(Relaxed);
                tell(Reason::PluginFailed, &about, (&mut seen.failures, failures), &|| failure(&watch, &about));
                self.watches.insert(about, seen);
            }
        }
        news
    }
}

fn short(digest: &str) -> &str {
    digest.get(.."sha256:".len() + 12).unwrap_or(digest)
}

fn plugins(outline: &Outline) -> String {
    let each =
        outline.plugins.iter().map(|plugin| format!("{} ({})", plugin.identity.name, short(&plugin.identity.digest)));
    each.collect::<Vec<_>>().join(", ")
}

fn failure(watch: &Watch, about: &str) -> String {
    let Some(last) = watch.stats.last_failure.lock().clone() else { return format!("A plugin of the {about} failed") };
    let what = match last.kind {
        FaultKind::Error => "returned an error",
        FaultKind::Trap => "trapped",
        FaultKind::Time => "ran out of time",
        FaultKind::Limit => "reached a limit",
        FaultKind::InvalidRequest => "gave an invalid request",
    };
    format!("The plugin {:?} of the {about} {what}; `rewire status` and the log say more", last.plugin)
}

/// Each line of a rejection's reason, up to where it may quote a plugin.
fn without_plugins_words(reason: &str) -> String {
    let lines = reason.lines().map(|line| {
        let leads = [REFUSES_SETTINGS, CANNOT_START, LIVE_VERSION_HANDLES];
        &line[..leads.iter().filter_map(|lead| Some(line.find(lead)? + lead.len())).min().unwrap_or(line.len())]
    });
    lines.collect::<Vec<_>>().join("; ")
}
