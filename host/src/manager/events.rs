//! Reports reloads, swaps, failing plugins and held deletes as Kubernetes Events.
//!
//! One task compares the host's counts once a second, so nothing on the event path knows of Events or waits for one.
//! What a plugin said is left out: it could hold what the plugin has read, and Events have more readers than the log.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kube_rewire_core::policy::{FaultKind, PolicyInfo};
use kube_rewire_core::text::short_digest;
use kube_rewire_core::time::{Moment, RateLimit};
use kube_rewire_core::watch::Watch;

use super::reload_status::LastGoodStatus;
use super::{Controllers, Reloads};
use crate::k8s::events::{EventWriter, Notice, Outbox, Reason};

const POLL: Duration = Duration::from_secs(1);

/// Writes an Event for each count that has risen. It never returns.
pub async fn report(mut writer: EventWriter, controllers: Arc<Controllers>, reloads: Arc<Reloads>) {
    let mut seen = Seen::default();
    let mut outbox = Outbox::default();
    let mut warnings = RateLimit::new(1, Duration::from_secs(3600));
    loop {
        tokio::time::sleep(POLL).await;
        seen.notices(&controllers, &reloads).into_iter().for_each(|notice| outbox.add(notice));
        while let Some(notice) = outbox.next(Moment::now().instant) {
            let Err(error) = writer.post(&notice, reloads.config_uid()).await else { continue };
            if warnings.admit(Moment::now().instant).is_some() {
                tracing::warn!("cannot write a Kubernetes Event: {error}");
            }
            // A host may well run without the right to write Events, so a refusal is final.
            if error.code().is_none_or(|code| code == 429 || code >= 500) {
                outbox.add(notice);
                break;
            }
        }
    }
}

/// The counts at the last poll.
#[derive(Default)]
struct Seen {
    reloads: u64,
    rejections: u64,
    last_good: LastGoodStatus,
    /// The controllers that hold deletes, or have left finalizers behind.
    standing: Vec<(Reason, String)>,
    /// The key is the watch's name as messages spell it.
    watches: HashMap<String, SeenWatch>,
}

#[derive(Default)]
struct SeenWatch {
    /// Tells this watch from a later one with the same name.
    watch: Weak<Watch>,
    swaps: u64,
    failures: u64,
}

impl Seen {
    fn notices(&mut self, controllers: &Controllers, reloads: &Reloads) -> Vec<Notice> {
        let mut notices = Vec::new();
        let mut add = |reason, about: &str, (seen, now): (&mut u64, u64), message: &dyn Fn() -> String| {
            let count = now - std::mem::replace(seen, now);
            notices.extend((count > 0).then(|| Notice { reason, about: about.into(), message: message(), count }));
        };
        let config = reloads.status();
        add(Reason::Reloaded, "", (&mut self.reloads, config.reloads), &|| {
            format!("The configuration {} runs", short_digest(config.digest.as_deref().unwrap_or_default()))
        });
        add(Reason::ReloadRejected, "", (&mut self.rejections, config.rejections), &|| {
            let reason =
                config.rejected.as_ref().map_or("its sources have changed again since", |it| &it.without_plugin_output);
            format!("A reload was rejected, and the live version stays: {reason}")
        });
        let last_good = config.last_good.clone().unwrap_or_default();
        let before = std::mem::replace(&mut self.last_good, last_good.clone());
        add(Reason::LastGoodRestored, "", (&mut 0, u64::from(last_good.restored && !before.restored)), &|| {
            let digest = short_digest(config.digest.as_deref().unwrap_or_default());
            let from = &last_good.config_map;
            format!("The last good configuration {digest} runs, from the ConfigMap {from}: the present one is rejected")
        });
        let trouble = last_good.trouble.filter(|trouble| before.trouble.as_ref() != Some(trouble));
        add(Reason::LastGoodNotKept, "", (&mut 0, u64::from(trouble.is_some())), &|| {
            format!("The host {}", trouble.as_deref().unwrap_or_default())
        });

        let all = controllers.all();
        let holds = all.iter().filter_map(|it| {
            Some((Reason::DeletesHeld, it.config.name.clone(), controllers.hold(it)?.advice(&it.config.name)))
        });
        let stranded =
            controllers.stranded().into_iter().map(|it| (Reason::FinalizersLeft, it.controller.clone(), it.advice()));
        let before = std::mem::take(&mut self.standing);
        for (reason, controller, advice) in holds.chain(stranded) {
            let is_new = !before.contains(&(reason, controller.clone()));
            add(reason, &controller, (&mut 0, is_new.into()), &|| format!("Controller {controller:?}: {advice}"));
            self.standing.push((reason, controller));
        }

        let mut known = std::mem::take(&mut self.watches);
        for running in &all {
            for watch in running.controller().watches().into_iter().map(|active| active.watch) {
                let about = format!("watch {:?} of {:?}", watch.name, running.config.name);
                let seen = known.remove(&about).filter(|seen| seen.watch.as_ptr() == Arc::as_ptr(&watch));
                let mut seen =
                    seen.unwrap_or_else(|| SeenWatch { watch: Arc::downgrade(&watch), ..SeenWatch::default() });
                add(Reason::Swapped, &about, (&mut seen.swaps, watch.stats.swaps.load(Relaxed)), &|| {
                    format!("The {about} now runs {}", plugins(&watch.policy().info))
                });
                let failures = watch.stats.failures.load(Relaxed);
                add(Reason::PluginFailed, &about, (&mut seen.failures, failures), &|| failure(&watch, &about));
                self.watches.insert(about, seen);
            }
        }
        notices
    }
}

fn plugins(info: &PolicyInfo) -> String {
    let configs = info.plugins.iter().map(|plugin| &plugin.config);
    Vec::from_iter(configs.map(|config| format!("{} ({})", config.name, short_digest(&config.digest)))).join(", ")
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
