//! The latest decisions and runs, without their objects. Nothing is formatted until somebody asks.

mod entry;
mod ring;
mod row;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use entry::{ChangeAction, ChangeNote, Entry, MapOutcome, Pass, Passed, RunEnd, RunEntry, Verdict};
use parking_lot::Mutex;
use ring::{RingBuffer, RowRef};
use row::{DecisionRow, EventRow, RunRow, VerdictRow};

use crate::event::Event;
use crate::policy::{Decision, PolicyInfo};
use crate::queue::Run;

const KEPT_DECISIONS: usize = 100_000;
const MAX_DECISION_BYTES: usize = 32 << 20;
const KEPT_RUNS: usize = 20_000;
const MAX_RUN_BYTES: usize = 16 << 20;

pub struct Journal {
    decisions: Mutex<RingBuffer>,
    runs: Mutex<RingBuffer>,
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            decisions: RingBuffer::new(KEPT_DECISIONS, MAX_DECISION_BYTES).into(),
            runs: RingBuffer::new(KEPT_RUNS, MAX_RUN_BYTES).into(),
        }
    }
}

impl Journal {
    pub fn decided(&self, event: &Event, info: &Arc<PolicyInfo>, pass: Pass, decision: &Decision, outcome: MapOutcome) {
        self.record(event, info, pass, VerdictRow::of(event, decision, outcome));
    }

    pub fn discarded(&self, event: &Event, info: &Arc<PolicyInfo>) {
        self.record(event, info, Pass::First, VerdictRow::Discarded);
    }

    pub fn ran(&self, controller: &str, run: &Run, started_ms: u64, ending: RunEnd) {
        self.runs.lock().push(started_ms, |infos| RunRow::of(controller, run, started_ms, ending, infos));
    }

    /// The times of the newest forgotten decision and of the newest forgotten run, in Unix milliseconds.
    pub fn forgotten_until(&self) -> (Option<u64>, Option<u64>) {
        let decisions = self.decisions.lock().forgotten_until;
        (decisions, self.runs.lock().forgotten_until)
    }

    /// The decisions whose watch and object key `wanted` accepts, newest first. The oldest `skipped` rows are not read.
    pub fn decisions(&self, skipped: usize, wanted: impl Fn(&PolicyInfo, &str) -> bool) -> Vec<Entry> {
        let blocks = self.decisions.lock().blocks();
        let read = |stored: RowRef| {
            let row: DecisionRow<'_> = stored.decode();
            wanted(stored.infos().get(row.event.info), row.event.object).then(|| row.read(&stored))
        };
        ring::rows_of(&blocks, skipped).filter_map(read).collect()
    }

    /// A controller's runs of the keys that are `wanted`, newest first.
    pub fn runs(&self, controller: &str, wanted: impl Fn(&str) -> bool) -> Vec<RunEntry> {
        let blocks = self.runs.lock().blocks();
        let read = |stored: RowRef| {
            let row: RunRow<'_> = stored.decode();
            (row.controller == controller && wanted(row.key)).then(|| row.read(stored.infos()))
        };
        ring::rows_of(&blocks, 0).filter_map(read).collect()
    }

    fn record(&self, event: &Event, info: &Arc<PolicyInfo>, pass: Pass, verdict: VerdictRow<'_>) {
        let row = |infos: &mut _| DecisionRow { event: EventRow::of(event, info, infos), pass, verdict };
        self.decisions.lock().push(event.at.unix_ms, row);
    }
}
