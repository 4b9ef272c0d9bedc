//! Journal entries and causes as the API shows them.

use std::sync::Arc;
use std::time::Instant;

use kube_rewire_core::controller::ActiveWatch;
use kube_rewire_core::event::{Event, Occasion};
use kube_rewire_core::journal::{Entry, MapOutcome, RunEntry, Verdict};
use kube_rewire_core::object::{Key, changed_paths};
use kube_rewire_core::policy::{Condition, EventSummary, PluginInfo, Policy, PolicyInfo};
use kube_rewire_core::queue::{Cause, Outcome, Source, Timer, Waiting};
use kube_rewire_core::reads::{ReadSetView, ReadView};
use kube_rewire_core::time::{Moment, millis, rfc3339};
use kube_rewire_core::watch::RecentEvents;

use crate::manager::Running;
use crate::server::api::*;
use crate::server::paging::Page;

const MAX_CAUSES: usize = 16;
const MAX_PATHS: usize = 32;
const MAX_REQUESTS: usize = 20;

/// A watch, with the version that runs and its recent events.
pub struct WatchSnapshot {
    pub active: ActiveWatch,
    pub policy: Arc<Policy>,
    pub events: RecentEvents,
}

impl WatchSnapshot {
    pub fn of(running: &Running) -> Vec<Self> {
        let take = |active: ActiveWatch| Self { policy: active.watch.policy(), events: active.watch.recent(), active };
        running.controller().watches().into_iter().map(take).collect()
    }

    pub fn saw(&self, summary: &EventSummary) -> bool {
        let PolicyInfo { watch, controller, kind, .. } = &*summary.info;
        *watch == self.policy.info.watch && *controller == self.policy.info.controller && *kind == self.policy.info.kind
    }

    /// The whole event: a recent one, or one that brought an object which the cache still holds in that state.
    pub fn event(&self, summary: &EventSummary) -> Option<Event> {
        if summary.occasion == Occasion::Live {
            return self.events.get(summary.id).cloned();
        }
        let at = Moment { unix_ms: summary.unix_ms, ..Moment::now() };
        let object = self.active.watch.cache.get(&summary.object)?;
        Some(Event::from_cache(summary.id, summary.occasion, object, summary.version.era, at))
            .filter(|e| e.version == summary.version)
    }
}

pub fn event(summary: &EventSummary, watches: &[WatchSnapshot]) -> EventView {
    let whole = watches.iter().find(|snapshot| snapshot.saw(summary)).and_then(|snapshot| snapshot.event(summary));
    EventView {
        at: rfc3339(summary.unix_ms),
        watch: summary.info.watch.clone(),
        event: summary.kind,
        occasion: summary.occasion,
        kind: summary.info.kind.clone(),
        object: summary.object.to_string(),
        resource_version: summary.version.to_string(),
        changed_paths: whole.and_then(|event| Some(changed_paths(event.old.as_ref()?, &event.object, MAX_PATHS))),
        mapper: name(&summary.info.mappers()[0]),
        further_mappers: summary.info.mappers()[1..].iter().map(name).collect(),
    }
}

pub fn causes(causes: &[Cause], watches: &[WatchSnapshot]) -> Vec<CauseView> {
    let view = |cause: &Cause| match cause {
        Cause::Event(summary) => CauseView::Event(Box::new(event(summary, watches))),
        Cause::Requeue => CauseView::Requeue,
        Cause::Enqueue => CauseView::Enqueue,
    };
    causes.iter().rev().take(MAX_CAUSES).map(view).collect()
}

/// `ran_at` gives the start of a key's first run from a time on. The first `skipped` requests are left out.
pub fn decision(
    entry: &Entry,
    watches: &[WatchSnapshot],
    skipped: usize,
    ran_at: impl Fn(&Key, u64) -> Option<u64>,
) -> DecisionView {
    let info = &entry.summary.info;
    let passed = if let Verdict::Passed(passed) = &entry.verdict { Some(passed) } else { None };
    let requests = passed.iter().flat_map(|passed| passed.requests()).skip(skipped).take(MAX_REQUESTS).map(|request| {
        RequestView {
            key: request.key.to_string(),
            priority: request.priority,
            after_ms: millis(request.after),
            ran_at: ran_at(&request.key, entry.summary.unix_ms + millis(request.after)).map(rfc3339),
        }
    });
    DecisionView {
        event: event(&entry.summary, watches),
        event_id: entry.summary.id,
        pass: entry.pass,
        outcome: match &entry.verdict {
            Verdict::Dropped(_) => DecisionOutcome::Dropped,
            Verdict::Discarded => DecisionOutcome::Discarded,
            Verdict::Passed(passed) => match passed.outcome {
                MapOutcome::Mapped => DecisionOutcome::Mapped,
                MapOutcome::ToRetry => DecisionOutcome::Failed,
                MapOutcome::Parked => DecisionOutcome::Parked,
            },
        },
        dropped_by: if let Verdict::Dropped(index) = entry.verdict { Some(dropped_by(info, index)) } else { None },
        error: passed.and_then(|passed| passed.error.clone()),
        request_count: passed.map_or(0, |passed| passed.request_count),
        requests: requests.collect(),
    }
}

pub fn run(run: &RunEntry, watches: &[WatchSnapshot]) -> RunView {
    RunView {
        started_at: rfc3339(run.started_ms),
        waited_ms: millis(run.waited),
        took_ms: millis(run.ending.took),
        priority: run.priority,
        attempt: run.attempt,
        result: match run.ending.outcome {
            Outcome::Success => RunResult::Success,
            Outcome::RequeueAfter(_) => RunResult::RequeueAfter,
            Outcome::Failure => RunResult::Failure,
            Outcome::TerminalFailure => RunResult::TerminalFailure,
        },
        error: run.ending.error.clone(),
        again_in_ms: run.ending.again_in.map(millis),
        causes: causes(&run.causes, watches),
        change_count: run.ending.change_count,
        changes: run.ending.changes.clone(),
    }
}

pub fn waiting(key: &Key, waiting: &Waiting, watches: &[WatchSnapshot], now: Instant) -> WaitingKey {
    let waited_ms = millis(now.saturating_duration_since(waiting.since));
    let priority = waiting.priority;
    WaitingKey { key: key.to_string(), priority, waited_ms, causes: causes(&waiting.causes.list, watches) }
}

pub fn timer(timer: &Timer, watches: &[WatchSnapshot], now: Moment) -> TimerView {
    let due_in = timer.due.saturating_duration_since(now.instant);
    TimerView {
        key: timer.key.to_string(),
        source: match timer.source {
            Source::Retry => TimerSource::Retry,
            Source::Requeue => TimerSource::Requeue,
            Source::Object(..) => TimerSource::Mapper,
            Source::Debounce(_) => TimerSource::Debounce,
        },
        due_at: rfc3339((now + due_in).unix_ms),
        due_in_ms: millis(due_in),
        priority: timer.priority,
        causes: causes(&timer.causes.list, watches),
    }
}

pub fn read_set(set: ReadSetView, page: Page) -> ReadSet {
    let entry = |read: ReadView| ReadEntry {
        api_version: read.api_version,
        kind: read.kind,
        namespace: read.namespace,
        name: read.name,
        conditions: read.conditions,
        paths: read.paths.map(|paths| paths.iter().map(ToString::to_string).collect()),
        woke_last_run: read.woke_last_run,
        changed: read.is_changed,
    };
    ReadSet { count: set.count, widened: set.is_widened, reads: page.of(set.reads).map(entry).collect() }
}

fn dropped_by(info: &PolicyInfo, index: usize) -> DroppedBy {
    fn plugins(test: &Condition, info: &PolicyInfo) -> Vec<PluginName> {
        match test {
            Condition::Plugin(index) => vec![name(&info.plugins[*index])],
            Condition::All(tests) | Condition::Any(tests) => {
                tests.iter().flat_map(|test| plugins(test, info)).collect()
            }
            Condition::Not(test) => plugins(test, info),
        }
    }
    let predicate = &info.predicates[index];
    DroppedBy {
        predicate: info.spell(&predicate.test),
        controller_wide: predicate.controller_wide,
        plugins: plugins(&predicate.test, info),
    }
}

fn name(plugin: &PluginInfo) -> PluginName {
    PluginName { name: plugin.config.name.clone(), digest: plugin.config.digest.clone() }
}
