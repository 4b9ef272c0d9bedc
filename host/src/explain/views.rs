//! Journal entries and causes as the API shows them.

use std::sync::Arc;
use std::time::Instant;

use crate::api::*;
use crate::controller::Member;
use crate::event::{Event, Occasion};
use crate::journal::{Entry, Fate, RunEntry, Verdict};
use crate::object::Key;
use crate::object::changed_paths;
use crate::policy::{Origin, Outline, Policy, Test, Use};
use crate::queue::{Cause, Outcome, Source, Timer, Waiting};
use crate::runtime::Running;
use crate::time::{Moment, millis, rfc3339};

const MAX_PATHS: usize = 32;
const MAX_REQUESTS: usize = 20;

/// A watch, with the version that runs and its recent events.
pub struct Kept {
    pub member: Member,
    pub policy: Arc<Policy>,
    /// Oldest first.
    pub events: Vec<Event>,
}

impl Kept {
    pub fn of(running: &Running) -> Vec<Self> {
        let kept = |member: Member| Self { policy: member.watch.policy(), events: member.watch.recent(), member };
        running.controller().members().into_iter().map(kept).collect()
    }

    pub fn saw(&self, origin: &Origin) -> bool {
        let (mine, theirs) = (&self.policy.outline, &origin.outline);
        (&mine.watch, &mine.controller, &mine.kind) == (&theirs.watch, &theirs.controller, &theirs.kind)
    }

    /// The whole event: a recent one, or one that brought an object which the cache still holds in that state.
    pub fn event(&self, origin: &Origin) -> Option<Event> {
        if origin.occasion == Occasion::Live {
            return self
                .events
                .binary_search_by_key(&origin.id, |event| event.id)
                .ok()
                .map(|index| self.events[index].clone());
        }
        let at = Moment { unix_ms: origin.unix_ms, ..Moment::now() };
        let object = self.member.watch.cache.get(&origin.object)?;
        Some(Event::from_cache(origin.id, origin.occasion, object, origin.version.era, at))
            .filter(|e| e.version == origin.version)
    }
}

pub fn event(origin: &Origin, kept: &[Kept]) -> EventView {
    let whole = kept.iter().find(|kept| kept.saw(origin)).and_then(|kept| kept.event(origin));
    EventView {
        at: rfc3339(origin.unix_ms),
        watch: origin.outline.watch.clone(),
        event: origin.kind,
        occasion: origin.occasion,
        kind: origin.outline.kind.clone(),
        object: origin.object.to_string(),
        resource_version: origin.version.to_string(),
        changed_paths: whole.and_then(|event| Some(changed_paths(event.old.as_ref()?, &event.object, MAX_PATHS))),
        mapper: name(origin.outline.mapper()),
    }
}

pub fn causes(causes: &[Cause], kept: &[Kept]) -> Vec<CauseView> {
    let view = |cause: &Cause| match cause {
        Cause::Event(origin) => CauseView::Event(Box::new(event(origin, kept))),
        Cause::Requeue => CauseView::Requeue,
        Cause::Enqueue => CauseView::Enqueue,
    };
    causes.iter().rev().map(view).collect()
}

/// `ran_at` gives the start of a key's first run from a time on.
pub fn decision(entry: &Entry, kept: &[Kept], ran_at: impl Fn(&Key, u64) -> Option<u64>) -> DecisionView {
    let (outline, passed) =
        (&entry.origin.outline, if let Verdict::Passed(passed) = &entry.verdict { Some(passed) } else { None });
    let requests = passed.iter().flat_map(|passed| passed.requests()).take(MAX_REQUESTS).map(|wake| RequestView {
        key: wake.key.to_string(),
        priority: wake.priority,
        after_ms: millis(wake.after),
        ran_at: ran_at(&wake.key, entry.origin.unix_ms + millis(wake.after)).map(rfc3339),
    });
    DecisionView {
        event: event(&entry.origin, kept),
        pass: entry.pass,
        outcome: match &entry.verdict {
            Verdict::Dropped(_) => DecisionOutcome::Dropped,
            Verdict::Discarded => DecisionOutcome::Discarded,
            Verdict::Passed(passed) => match passed.fate {
                Fate::Mapped => DecisionOutcome::Mapped,
                Fate::ToRetry => DecisionOutcome::Failed,
                Fate::Parked => DecisionOutcome::Parked,
            },
        },
        dropped_by: if let Verdict::Dropped(index) = entry.verdict { Some(dropped_by(outline, index)) } else { None },
        error: passed.and_then(|passed| passed.error.clone()),
        request_count: passed.map_or(0, |passed| passed.request_count),
        requests: requests.collect(),
    }
}

pub fn run(run: &RunEntry, kept: &[Kept]) -> RunView {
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
        causes: causes(&run.causes, kept),
    }
}

pub fn waiting(key: &Key, waiting: &Waiting, kept: &[Kept], now: Instant) -> WaitingKey {
    let (priority, waited_ms) = (waiting.priority, millis(now.saturating_duration_since(waiting.since)));
    WaitingKey { key: key.to_string(), priority, waited_ms, causes: causes(&waiting.trail.causes, kept) }
}

pub fn timer(timer: &Timer, kept: &[Kept], now: Moment) -> TimerView {
    let due_in = timer.due.saturating_duration_since(now.instant);
    TimerView {
        key: timer.key.to_string(),
        source: match timer.source {
            Source::Retry => TimerSource::Retry,
            Source::Requeue => TimerSource::Requeue,
            Source::Object(..) => TimerSource::Mapper,
        },
        due_at: rfc3339((now + due_in).unix_ms),
        due_in_ms: millis(due_in),
        priority: timer.priority,
        causes: causes(&timer.trail.causes, kept),
    }
}

fn dropped_by(outline: &Outline, index: usize) -> DroppedBy {
    fn plugins(test: &Test, outline: &Outline) -> Vec<PluginName> {
        match test {
            Test::Plugin(index) => vec![name(&outline.plugins[*index])],
            Test::All(tests) | Test::Any(tests) => tests.iter().flat_map(|test| plugins(test, outline)).collect(),
            Test::Not(test) => plugins(test, outline),
        }
    }
    let predicate = &outline.predicates[index];
    DroppedBy {
        predicate: outline.spell(&predicate.test),
        controller_wide: predicate.controller_wide,
        plugins: plugins(&predicate.test, outline),
    }
}

fn name(plugin: &Use) -> PluginName {
    PluginName { name: plugin.identity.name.clone(), digest: plugin.identity.digest.clone() }
}
