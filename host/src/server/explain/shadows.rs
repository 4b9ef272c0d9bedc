//! What each shadow has found.

use std::cmp::Reverse;

use kube_rewire_core::controller::ActiveWatch;
use kube_rewire_core::policy::PolicyInfo;
use kube_rewire_core::policy::diff::Keys;
use kube_rewire_core::time::rfc3339;

use crate::manager::Running;
use crate::server::api::{KeyDifference, KeyExample, PluginStatus, ShadowQuestion, ShadowReport, Shadows, SideReport};
use crate::server::paging::Page;

const USUAL_EXAMPLES: usize = 100;

pub fn shadows(controllers: &[Running], asked: &ShadowQuestion) -> Shadows {
    let watches = controllers.iter().flat_map(|running| running.controller().watches());
    let is_asked = |active: &ActiveWatch| asked.watch.as_ref().is_none_or(|name| *name == active.watch.name);
    let shadowed = Vec::from_iter(watches.filter(|active| is_asked(active) && active.watch.shadow().is_some()));
    let shadow_count = shadowed.len();
    let listed = Page::new(asked.shadows_offset, asked.shadows_limit, usize::MAX).of(shadowed);
    let examples = Page::new(asked.offset, asked.limit, USUAL_EXAMPLES);
    Shadows { shadow_count, shadows: listed.filter_map(|active| report(active, examples)).collect() }
}

fn report(ActiveWatch { watch, spec }: ActiveWatch, examples: Page) -> Option<ShadowReport> {
    let shadow = watch.shadow()?;
    let (backlog, skipped) = shadow.backlog();
    let findings = shadow.findings.lock().clone();
    let totals = &findings.totals;
    let side = |side: usize, info: &PolicyInfo| SideReport {
        requests: totals.requests[side],
        dropped: totals.dropped[side],
        failures: totals.failures[side],
        seconds: findings.time[side].as_secs_f64(),
        plugins: PluginStatus::all(info),
    };
    Some(ShadowReport {
        controller: spec.policy.info.controller.clone(),
        watch: watch.name.clone(),
        since: rfc3339(shadow.since_ms),
        waiting_for: shadow
            .waiting_for()
            .map(|read| read.cache.trouble().map_or_else(|| read.cache.resource.to_string(), |t| t.message)),
        events: totals.events,
        differing: totals.differing,
        skipped,
        backlog,
        only_live: difference(&totals.lost, examples),
        only_shadow: difference(&totals.added, examples),
        changed: difference(&totals.changed, examples),
        live: side(0, &spec.policy.info),
        shadow: side(1, &shadow.policy.info),
        last_failure: findings.last_failure.clone().map(Into::into),
    })
}

fn difference(keys: &Keys, page: Page) -> KeyDifference {
    let mut frequent = Vec::from_iter(&keys.kept);
    frequent.sort_by_key(|(_, (count, _))| Reverse(*count));
    let examples = page.of(frequent).map(|(key, (count, example))| KeyExample {
        key: key.to_string(),
        count: *count,
        at: rfc3339(example.unix_ms),
        event: example.event,
        object: example.object.to_string(),
        because: example.because.clone(),
    });
    KeyDifference {
        requests: keys.requests,
        keys: keys.kept.len(),
        more_keys: keys.overflowed,
        examples: examples.collect(),
    }
}
