//! Decisions and runs, as the journal gives them back.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ring::RowRef;
use crate::object::Key;
use crate::policy::EventSummary;
use crate::queue::{Cause, Outcome};

pub struct Entry {
    pub summary: EventSummary,
    pub pass: Pass,
    pub verdict: Verdict,
}

/// Which of an event's evaluations an entry is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Pass {
    First,
    Retry,
    /// A parked event, after a swap.
    Unparked,
    CatchUp,
}

pub enum Verdict {
    /// The top-level predicate at this index dropped the event.
    Dropped(usize),
    Passed(Passed),
    /// The event was discarded with its watch's backlog, before any plugin saw it.
    Discarded,
}

pub struct Passed {
    /// The requests are decoded from this row on demand. Decoding all would take four times the journal's memory.
    pub(super) row: RowRef,
    pub request_count: usize,
    pub error: Option<String>,
    pub outcome: MapOutcome,
}

/// What came of the mapper's call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MapOutcome {
    Mapped,
    ToRetry,
    Parked,
}

pub struct RunEntry {
    pub key: Key,
    pub started_ms: u64,
    pub waited: Duration,
    pub priority: i32,
    pub attempt: u32,
    pub causes: Vec<Cause>,
    pub ending: RunEnd,
}

/// How a run went.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct RunEnd {
    pub took: Duration,
    pub outcome: Outcome,
    pub error: Option<String>,
    /// The delay of the timer that the outcome set.
    pub again_in: Option<Duration>,
    /// How many changes the host made for it, and the first of them.
    pub change_count: usize,
    pub changes: Vec<ChangeNote>,
}

/// One thing that the host did for a reply, and why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ChangeNote {
    pub action: ChangeAction,
    /// Its kind and its name.
    pub object: String,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChangeAction {
    Create,
    Update,
    Delete,
    /// A delete that waits for an approval.
    Hold,
    /// The object exists, and is not this parent's.
    Conflict,
    Error,
}

impl ChangeAction {
    pub const ALL: [Self; 6] = [Self::Create, Self::Update, Self::Delete, Self::Hold, Self::Conflict, Self::Error];

    pub fn as_str(self) -> &'static str {
        ["create", "update", "delete", "hold", "conflict", "error"][self as usize]
    }
}
