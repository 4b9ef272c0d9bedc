//! What each shadow has found.

use std::cmp::Reverse;

use crate::api::{KeyDifference, KeyExample, PluginStatus, ShadowReport, Shadows, SideReport};
use crate::compare::Keys;
use crate::controller::Member;
use crate::policy::Outline;
use crate::runtime::Runtime;
use crate::time::rfc3339;

const MAX_EXAMPLES: usize = 100;

pub fn shadows(runtime: &Runtime) -> Shadows {
    let members = runtime.controllers().into_iter().flat_map(|running| running.controller().members());
    Shadows { shadows: members.filter_map(report).collect() }
}

fn report(Member { watch, plan }: Member) -> Option<ShadowReport> {
    let shadow = watch.shadow()?;
    let ((backlog, skipped), findings) = (shadow.backlog(), shadow.findings.lock().clone());
    let tally = &findings.tally;
    let side = |side: usize, outline: &Outline| SideReport {
        requests: tally.requests[side],
        dropped: tally.dropped[side],
        failures: tally.failures[side],
        seconds: findings.time[side].as_secs_f64(),
        plugins: PluginStatus::all(outline),
    };
    Some(ShadowReport {
        controller: plan.policy.outline.controller.clone(),
        watch: watch.name.clone(),
        since: rfc3339(shadow.since_ms),
        waiting_for: shadow
            .waiting_for()
            .map(|read| read.cache.trouble().map_or_else(|| read.cache.resource.to_string(), |t| t.message)),
        events: tally.events,
        differing: tally.differing,
        skipped,
        backlog,
        only_live: difference(&tally.lost),
        only_shadow: difference(&tally.added),
        changed: difference(&tally.changed),
        live: side(0, &plan.policy.outline),
        shadow: side(1, &shadow.policy.outline),
        last_failure: findings.last_failure.clone().map(Into::into),
    })
}

fn difference(keys: &Keys) -> KeyDifference {
    let mut frequent = Vec::from_iter(&keys.kept);
    frequent.sort_by_key(|(_, (count, _))| Reverse(*count));
    let examples = frequent.into_iter().take(MAX_EXAMPLES).map(|(key, (count, example))| KeyExample {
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
