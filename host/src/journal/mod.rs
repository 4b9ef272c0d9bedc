//! The latest decisions and runs, without their objects. Nothing is formatted until somebody asks.

mod entry;
mod row;
mod tape;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use entry::{Ending, Entry, Fate, Pass, Passed, RunEntry, Verdict};
use parking_lot::Mutex;
use row::{DecisionRow, EventRow, RunRow, VerdictRow};
use tape::{Place, Tape};

use crate::event::Event;
use crate::policy::{Decision, Outline};
use crate::queue::Run;

const DECISIONS: usize = 100_000;
const MAX_DECISION_BYTES: usize = 32 << 20;
const RUNS: usize = 20_000;
const MAX_RUN_BYTES: usize = 16 << 20;

pub struct Journal {
    decisions: Mutex<Tape>,
    runs: Mutex<Tape>,
}

impl Default for Journal {
    fn default() -> Self {
        Self { decisions: Tape::new(DECISIONS, MAX_DECISION_BYTES).into(), runs: Tape::new(RUNS, MAX_RUN_BYTES).into() }
    }
}

impl Journal {
    pub fn decided(&self, event: &Event, outline: &Arc<Outline>, pass: Pass, decision: &Decision, fate: Fate) {
        self.record(event, outline, pass, VerdictRow::of(event, decision, fate));
    }

    pub fn discarded(&self, event: &Event, outline: &Arc<Outline>) {
        self.record(event, outline, Pass::First, VerdictRow::Discarded);
    }

    pub fn ran(&self, controller: &str, run: &Run, started_ms: u64, ending: Ending) {
        self.runs.lock().push(started_ms, |outlines| RunRow::of(controller, run, started_ms, ending, outlines));
    }

    /// Up to when decisions, and up to when runs, may have been forgotten.
    pub fn forgotten_until(&self) -> (Option<u64>, Option<u64>) {
        let decisions = self.decisions.lock().forgotten_until;
        (decisions, self.runs.lock().forgotten_until)
    }

    /// The decisions that are `wanted`, by their watch and their object's key, newest first, less the oldest `skipped`.
    pub fn decisions(&self, skipped: usize, wanted: impl Fn(&Outline, &str) -> bool) -> Vec<Entry> {
        let blocks = self.decisions.lock().blocks();
        let read = |place: Place| {
            let row: DecisionRow<'_> = place.row();
            wanted(place.outlines().get(row.event.outline), row.event.object).then(|| row.read(&place))
        };
        tape::places(&blocks, skipped).filter_map(read).collect()
    }

    /// A controller's runs of the keys that are `wanted`, newest first.
    pub fn runs(&self, controller: &str, wanted: impl Fn(&str) -> bool) -> Vec<RunEntry> {
        let blocks = self.runs.lock().blocks();
        let read = |place: Place| {
            let row: RunRow<'_> = place.row();
            (row.controller == controller && wanted(row.key)).then(|| row.read(place.outlines()))
        };
        tape::places(&blocks, 0).filter_map(read).collect()
    }

    fn record(&self, event: &Event, outline: &Arc<Outline>, pass: Pass, verdict: VerdictRow<'_>) {
        let row = |outlines: &mut _| DecisionRow { event: EventRow::of(event, outline, outlines), pass, verdict };
        self.decisions.lock().push(event.at.unix_ms, row);
    }
}
