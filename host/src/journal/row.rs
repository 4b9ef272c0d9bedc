//! Decisions and runs as they go on a tape. A row borrows its text, and lives in memory only.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::tape::{Outlines, Place};
use super::{Ending, Entry, Fate, Pass, Passed, RunEntry, Verdict};
use crate::event::{Event, EventKind, Occasion, Version, Wake};
use crate::object::Key;
use crate::policy::{Decision, Origin, Outline};
use crate::queue::{Cause, Run};

/// Requests that one decision keeps, so that a huge one does not push all others out.
const MAX_REQUESTS: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub struct DecisionRow<'a> {
    #[serde(borrow)]
    pub event: EventRow<'a>,
    pub pass: Pass,
    pub verdict: VerdictRow<'a>,
}

#[derive(Serialize, Deserialize)]
pub struct EventRow<'a> {
    pub outline: usize,
    id: u64,
    kind: EventKind,
    occasion: Occasion,
    pub object: &'a str,
    version: Version,
    unix_ms: u64,
}

#[derive(Serialize, Deserialize)]
pub enum VerdictRow<'a> {
    Dropped(usize),
    Passed {
        #[serde(borrow)]
        requests: Vec<WakeRow<'a>>,
        request_count: usize,
        error: Option<String>,
        fate: Fate,
    },
    Discarded,
}

#[derive(Serialize, Deserialize)]
pub struct WakeRow<'a> {
    /// None for the event's own object, which most requests are for.
    key: Option<&'a str>,
    after: Duration,
    priority: i32,
}

#[derive(Serialize, Deserialize)]
pub struct RunRow<'a> {
    pub controller: &'a str,
    pub key: &'a str,
    started_ms: u64,
    waited: Duration,
    priority: i32,
    attempt: u32,
    causes: Vec<CauseRow<'a>>,
    ending: Ending,
}

#[derive(Serialize, Deserialize)]
enum CauseRow<'a> {
    Event(#[serde(borrow)] EventRow<'a>),
    Requeue,
    Enqueue,
}

impl DecisionRow<'_> {
    pub fn read(self, place: &Place) -> Entry {
        let verdict = match self.verdict {
            VerdictRow::Dropped(index) => Verdict::Dropped(index),
            VerdictRow::Discarded => Verdict::Discarded,
            VerdictRow::Passed { request_count, error, fate, .. } => {
                Verdict::Passed(Passed { place: place.clone(), request_count, error, fate })
            }
        };
        Entry { origin: self.event.read(place.outlines()), pass: self.pass, verdict }
    }

    pub fn requests(self) -> Vec<Wake> {
        let VerdictRow::Passed { requests, .. } = self.verdict else { return Vec::new() };
        let wake = |WakeRow { key: text, after, priority }| Wake {
            key: key(text.unwrap_or(self.event.object)),
            after,
            priority,
        };
        requests.into_iter().map(wake).collect()
    }
}

impl<'a> EventRow<'a> {
    pub fn of(event: &'a Event, outline: &Arc<Outline>, outlines: &mut Outlines) -> Self {
        let Event { id, kind, occasion, .. } = *event;
        let (object, version) = (event.object.key().as_str(), event.version.clone());
        Self { outline: outlines.number(outline), id, kind, occasion, object, version, unix_ms: event.at.unix_ms }
    }

    fn of_cause(origin: &'a Origin, outlines: &mut Outlines) -> Self {
        let Origin { id, kind, occasion, unix_ms, .. } = *origin;
        let (object, version) = (origin.object.as_str(), origin.version.clone());
        Self { outline: outlines.number(&origin.outline), id, kind, occasion, object, version, unix_ms }
    }

    fn read(self, outlines: &Outlines) -> Origin {
        let Self { outline, id, kind, occasion, object, version, unix_ms } = self;
        let outline = outlines.get(outline).clone();
        Origin { outline, id, kind, occasion, object: key(object), version, unix_ms, span: None }
    }
}

impl<'a> VerdictRow<'a> {
    pub fn of(event: &Event, decision: &'a Decision, fate: Fate) -> Self {
        if let Some(index) = decision.dropped_by {
            return Self::Dropped(index);
        }
        let row = |wake: &'a Wake| WakeRow {
            key: (wake.key != *event.object.key()).then(|| wake.key.as_str()),
            after: wake.after,
            priority: wake.priority,
        };
        let requests = decision.requests.iter().take(MAX_REQUESTS).map(row).collect();
        Self::Passed { requests, request_count: decision.requests.len(), error: decision.error(), fate }
    }
}

impl<'a> RunRow<'a> {
    pub fn of(controller: &'a str, run: &'a Run, started_ms: u64, ending: Ending, outlines: &mut Outlines) -> Self {
        let row = |cause: &'a Cause| match cause {
            Cause::Event(origin) => CauseRow::Event(EventRow::of_cause(origin, outlines)),
            Cause::Requeue => CauseRow::Requeue,
            Cause::Enqueue => CauseRow::Enqueue,
        };
        let (Run { waited, priority, attempt, .. }, causes) = (run, run.trail.causes.iter().map(row).collect());
        let (waited, priority, attempt) = (*waited, *priority, *attempt);
        Self { controller, key: run.key.as_str(), started_ms, waited, priority, attempt, causes, ending }
    }

    pub fn read(self, outlines: &Outlines) -> RunEntry {
        let Self { started_ms, waited, priority, attempt, ending, .. } = self;
        let cause = |row: CauseRow<'_>| match row {
            CauseRow::Event(event) => Cause::Event(Arc::new(event.read(outlines))),
            CauseRow::Requeue => Cause::Requeue,
            CauseRow::Enqueue => Cause::Enqueue,
        };
        let causes = self.causes.into_iter().map(cause).collect();
        RunEntry { key: key(self.key), started_ms, waited, priority, attempt, causes, ending }
    }
}

fn key(text: &str) -> Key {
    text.parse().expect("a key's own text is a key")
}
