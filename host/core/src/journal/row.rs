//! Decisions and runs as the ring buffer stores them. A row borrows its text, and lives in memory only.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ring::{PolicyInfos, RowRef};
use super::{Entry, MapOutcome, Pass, Passed, RunEnd, RunEntry, Verdict};
use crate::event::{Event, EventKind, KeyRequest, Occasion, Version};
use crate::object::Key;
use crate::policy::{Decision, EventSummary, PolicyInfo};
use crate::queue::{Cause, Run};

/// The most requests that one decision keeps, so that a huge one does not push all others out.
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
    pub fn read(self, row: &RowRef) -> Entry {
        let verdict = match self.verdict {
            VerdictRow::Dropped(index) => Verdict::Dropped(index),
            VerdictRow::Discarded => Verdict::Discarded,
            VerdictRow::Passed { request_count, error, outcome, .. } => {
                Verdict::Passed(Passed { row: row.clone(), request_count, error, outcome })
            }
        };
        Entry { summary: self.event.read(row.infos()), pass: self.pass, verdict }
    }
}

impl<'a> EventRow<'a> {
    pub fn of(event: &'a Event, info: &Arc<PolicyInfo>, infos: &mut PolicyInfos) -> Self {
        let Event { id, kind, occasion, .. } = *event;
        let object = event.object.key().as_str();
        let version = event.version.clone();
        Self { info: infos.intern(info), id, kind, occasion, object, version, unix_ms: event.at.unix_ms }
    }

    fn of_cause(summary: &'a EventSummary, infos: &mut PolicyInfos) -> Self {
        let EventSummary { id, kind, occasion, unix_ms, .. } = *summary;
        let info = infos.intern(&summary.info);
        Self { info, id, kind, occasion, object: summary.object.as_str(), version: summary.version.clone(), unix_ms }
    }

    fn read(self, infos: &PolicyInfos) -> EventSummary {
        let Self { info, id, kind, occasion, object, version, unix_ms } = self;
        let info = infos.get(info).clone();
        EventSummary {
            info,
            id,
            kind,
            occasion,
            object: parse_key(object),
            version,
            previous: None,
            unix_ms,
            span: None,
        }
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
        let Run { waited, priority, attempt, .. } = *run;
        let causes = run.causes.list.iter().map(row).collect();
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
        RunEntry { key: parse_key(self.key), started_ms, waited, priority, attempt, causes, ending }
    }
}

fn parse_key(text: &str) -> Key {
    text.parse().expect("a key's own text is a key")
}

impl Passed {
    /// The requests that the journal kept, which are the first ones in key order.
    pub fn requests(&self) -> Vec<KeyRequest> {
        let DecisionRow { event, verdict, .. } = self.row.decode();
        let VerdictRow::Passed { requests, .. } = verdict else { return Vec::new() };
        let request = |RequestRow { key, after, priority }| KeyRequest {
            key: parse_key(key.unwrap_or(event.object)),
            after,
            priority,
        };
        requests.into_iter().map(request).collect()
    }

    /// Whether `key` is among the requests, or may be among those that were not kept.
    pub fn may_request(&self, key: &Key) -> bool {
        let requests = self.requests();
        let found = requests.binary_search_by(|request| request.key.cmp(key));
        found.is_ok() || found == Err(requests.len()) && self.request_count > requests.len()
    }
}
