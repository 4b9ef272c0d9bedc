//! Decisions and runs as they go on a tape. A row borrows its text, and lives in memory only.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ring::{PolicyInfos, RowRef};
use super::{Entry, MapOutcome, Pass, Passed, RunEnd, RunEntry, Verdict};
use crate::event::{Event, EventKind, KeyRequest, Occasion, Version};
use crate::object::Key;
use crate::policy::{Decision, EventSummary, PolicyInfo};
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
    pub info: usize,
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
        requests: Vec<RequestRow<'a>>,
        request_count: usize,
        error: Option<String>,
        outcome: MapOutcome,
    },
    Discarded,
}

#[derive(Serialize, Deserialize)]
pub struct RequestRow<'a> {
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
    ending: RunEnd,
}

#[derive(Serialize, Deserialize)]
enum CauseRow<'a> {
    Event(#[serde(borrow)] EventRow<'a>),
    Requeue,
    Enqueue,
}

impl DecisionRow<'_> {
    pub fn read(self, at: &RowRef) -> Entry {
        let verdict = match self.verdict {
            VerdictRow::Dropped(index) => Verdict::Dropped(index),
            VerdictRow::Discarded => Verdict::Discarded,
            VerdictRow::Passed { request_count, error, outcome, .. } => {
                Verdict::Passed(Passed { at: at.clone(), request_count, error, outcome })
            }
        };
        Entry { summary: self.event.read(at.infos()), pass: self.pass, verdict }
    }

    pub fn requests(self) -> Vec<KeyRequest> {
        let VerdictRow::Passed { requests, .. } = self.verdict else { return Vec::new() };
        let request = |RequestRow { key: text, after, priority }| KeyRequest {
            key: key(text.unwrap_or(self.event.object)),
            after,
            priority,
        };
        requests.into_iter().map(request).collect()
    }
}

impl<'a> EventRow<'a> {
    pub fn of(event: &'a Event, info: &Arc<PolicyInfo>, infos: &mut PolicyInfos) -> Self {
        let Event { id, kind, occasion, .. } = *event;
        let (object, version) = (event.object.key().as_str(), event.version.clone());
        Self { info: infos.number(info), id, kind, occasion, object, version, unix_ms: event.at.unix_ms }
    }

    fn of_cause(summary: &'a EventSummary, infos: &mut PolicyInfos) -> Self {
        let EventSummary { id, kind, occasion, unix_ms, .. } = *summary;
        let (object, version) = (summary.object.as_str(), summary.version.clone());
        Self { info: infos.number(&summary.info), id, kind, occasion, object, version, unix_ms }
    }

    fn read(self, infos: &PolicyInfos) -> EventSummary {
        let Self { info, id, kind, occasion, object, version, unix_ms } = self;
        let info = infos.get(info).clone();
        EventSummary { info, id, kind, occasion, object: key(object), version, unix_ms, span: None }
    }
}

impl<'a> VerdictRow<'a> {
    pub fn of(event: &Event, decision: &'a Decision, outcome: MapOutcome) -> Self {
        if let Some(index) = decision.dropped_by {
            return Self::Dropped(index);
        }
        let row = |request: &'a KeyRequest| RequestRow {
            key: (request.key != *event.object.key()).then(|| request.key.as_str()),
            after: request.after,
            priority: request.priority,
        };
        let requests = decision.requests.iter().take(MAX_REQUESTS).map(row).collect();
        Self::Passed { requests, request_count: decision.requests.len(), error: decision.error(), outcome }
    }
}

impl<'a> RunRow<'a> {
    pub fn of(controller: &'a str, run: &'a Run, started_ms: u64, ending: RunEnd, infos: &mut PolicyInfos) -> Self {
        let row = |cause: &'a Cause| match cause {
            Cause::Event(summary) => CauseRow::Event(EventRow::of_cause(summary, infos)),
            Cause::Requeue => CauseRow::Requeue,
            Cause::Enqueue => CauseRow::Enqueue,
        };
        let (Run { waited, priority, attempt, .. }, causes) = (run, run.causes.list.iter().map(row).collect());
        let (waited, priority, attempt) = (*waited, *priority, *attempt);
        Self { controller, key: run.key.as_str(), started_ms, waited, priority, attempt, causes, ending }
    }

    pub fn read(self, infos: &PolicyInfos) -> RunEntry {
        let Self { started_ms, waited, priority, attempt, ending, .. } = self;
        let cause = |row: CauseRow<'_>| match row {
            CauseRow::Event(event) => Cause::Event(Arc::new(event.read(infos))),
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

impl Passed {
    /// The first ones, by key.
    pub fn requests(&self) -> Vec<KeyRequest> {
        self.at.row::<DecisionRow<'_>>().requests()
    }

    /// Whether `key` is among the requests, or may be among those that were not kept.
    pub fn may_request(&self, key: &Key) -> bool {
        let requests = self.requests();
        let found = requests.binary_search_by(|request| request.key.cmp(key));
        found.is_ok() || found == Err(requests.len()) && self.request_count > requests.len()
    }
}
