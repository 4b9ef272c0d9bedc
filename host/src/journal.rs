//! The latest decisions and runs, without their objects. Nothing is formatted until somebody asks.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use crate::event::Wake;
use crate::object::Key;
use crate::policy::{Decision, Origin};
use crate::queue::{Cause, Outcome};

const MAX_DECISIONS: usize = 100_000;
/// Requests in all decisions together. An error counts as many requests as would take its memory.
const MAX_WEIGHT: usize = 300_000;
/// Requests that one decision keeps, so that a huge one does not push all others out.
const MAX_REQUESTS: usize = 10_000;
const MAX_RUNS: usize = 20_000;

#[derive(Default)]
pub struct Journal {
    decisions: Mutex<Decisions>,
    runs: Mutex<Ring<RunEntry>>,
}

#[derive(Default)]
struct Decisions {
    ring: Ring<Packed>,
    weight: usize,
}

/// Oldest first.
pub struct Ring<T> {
    pub entries: VecDeque<T>,
    /// The time of the latest that was pushed out, in Unix milliseconds.
    forgotten_until: Option<u64>,
}

impl<T> Default for Ring<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), forgotten_until: None }
    }
}

impl<T> Ring<T> {
    fn forget_one(&mut self, time: impl FnOnce(&T) -> u64) -> Option<T> {
        self.entries.pop_front().inspect(|oldest| self.forgotten_until = self.forgotten_until.max(Some(time(oldest))))
    }
}

#[derive(Clone)]
pub struct Entry {
    pub origin: Origin,
    pub pass: Pass,
    pub verdict: Verdict,
}

/// An entry as it is kept. Most requests are for the event's own object, and those take no memory of their own.
struct Packed {
    origin: Origin,
    pass: Pass,
    /// `Err` has the priority of that one request, which has no delay.
    verdict: Result<Verdict, i32>,
}

impl Packed {
    fn new(Entry { origin, pass, verdict }: Entry) -> Self {
        let own = match &verdict {
            Verdict::Passed(passed) if passed.fate == Fate::Mapped && passed.error.is_none() => match &*passed.requests
            {
                [wake] if wake.key == origin.object && wake.after.is_zero() => Some(wake.priority),
                _ => None,
            },
            _ => None,
        };
        Self { origin, pass, verdict: own.map_or(Ok(verdict), Err) }
    }

    fn entry(&self) -> Entry {
        let verdict = self.verdict.clone().unwrap_or_else(|priority| {
            let requests = [Wake { key: self.origin.object.clone(), after: Duration::ZERO, priority }].into();
            Verdict::Passed(Arc::new(Passed { requests, request_count: 1, error: None, fate: Fate::Mapped }))
        });
        Entry { origin: self.origin.clone(), pass: self.pass, verdict }
    }

    fn weight(&self) -> usize {
        self.verdict.as_ref().map_or(0, Verdict::weight)
    }
}

/// Which of an event's evaluations an entry is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pass {
    First,
    Retry,
    /// A parked event, after a swap.
    Unparked,
    CatchUp,
}

#[derive(Clone)]
pub enum Verdict {
    /// By the top-level predicate of this index.
    Dropped(u32),
    Passed(Arc<Passed>),
    /// With a backlog that overflowed, before any plugin saw it.
    Discarded,
}

pub struct Passed {
    /// The first ones, by key.
    pub requests: Box<[Wake]>,
    pub request_count: usize,
    pub error: Option<Box<str>>,
    pub fate: Fate,
}

impl Passed {
    /// Whether `key` is among the requests, or may be among those that were not kept.
    pub fn may_request(&self, key: &Key) -> bool {
        let found = self.requests.binary_search_by(|wake| wake.key.cmp(key));
        found.is_ok() || found == Err(self.requests.len()) && self.request_count > self.requests.len()
    }
}

/// What came of the mapper's call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Mapped,
    ToRetry,
    Parked,
}

impl Verdict {
    pub fn of(decision: Decision, fate: Fate) -> Self {
        if let Some(index) = decision.dropped_by {
            return Self::Dropped(index as u32);
        }
        let (error, mut requests) = (decision.error().map(Into::into), decision.requests);
        let request_count = requests.len();
        requests.truncate(MAX_REQUESTS);
        Self::Passed(Arc::new(Passed { requests: requests.into(), request_count, error, fate }))
    }

    fn weight(&self) -> usize {
        let Self::Passed(passed) = self else { return 0 };
        let text: usize = passed.requests.iter().map(|wake| wake.key.as_str().len()).sum();
        passed.requests.len() + (text + passed.error.as_ref().map_or(0, |error| error.len())) / 128
    }
}

#[derive(Clone)]
pub struct RunEntry {
    pub controller: Arc<str>,
    pub key: Key,
    pub started_ms: u64,
    pub waited: Duration,
    pub took: Duration,
    pub priority: i32,
    pub attempt: u32,
    pub causes: Box<[Cause]>,
    pub outcome: Outcome,
    pub error: Option<Box<str>>,
    /// The delay of the timer that the outcome set.
    pub again_in: Option<Duration>,
}

impl Journal {
    pub fn record(&self, entry: Entry) {
        let entry = Packed::new(entry);
        let Decisions { ring, weight } = &mut *self.decisions.lock();
        *weight += entry.weight();
        while ring.entries.len() >= MAX_DECISIONS || *weight > MAX_WEIGHT {
            let Some(oldest) = ring.forget_one(|entry| entry.origin.unix_ms) else { break };
            *weight -= oldest.weight();
        }
        // Doubling would reserve room that a full journal walks through and never needs.
        if ring.entries.len() == ring.entries.capacity() && ring.entries.len() * 2 > MAX_DECISIONS {
            ring.entries.reserve_exact(MAX_DECISIONS - ring.entries.len());
        }
        ring.entries.push_back(entry);
    }

    pub fn record_run(&self, run: RunEntry) {
        let mut runs = self.runs.lock();
        if runs.entries.len() >= MAX_RUNS {
            runs.forget_one(|run| run.started_ms);
        }
        runs.entries.push_back(run);
    }

    /// Up to when decisions, and up to when runs, may have been forgotten.
    pub fn forgotten_until(&self) -> (Option<u64>, Option<u64>) {
        let decisions = self.decisions.lock().ring.forgotten_until;
        (decisions, self.runs(|ring| ring.forgotten_until))
    }

    /// The decisions that are `wanted`, newest first, less the oldest `skipped`. Every watch waits meanwhile.
    pub fn decisions(&self, skipped: usize, wanted: impl Fn(&Origin) -> bool) -> Vec<Entry> {
        let entries = &self.decisions.lock().ring.entries;
        entries.iter().skip(skipped).rev().filter(|packed| wanted(&packed.origin)).map(Packed::entry).collect()
    }

    pub fn runs<T>(&self, read: impl FnOnce(&Ring<RunEntry>) -> T) -> T {
        read(&self.runs.lock())
    }
}
