//! `GET /v1/controllers/{controller}/queue`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TimerView, WaitingKey};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueueQuestion {
    /// Entries of each list: 100 by default, and at most 10,000.
    pub limit: Option<usize>,
}

/// A controller's queue. A key is `NAME` or `NAMESPACE/NAME`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueView {
    pub controller: String,
    pub waiting_count: usize,
    pub running_count: usize,
    pub timer_count: usize,
    /// By priority, then by age.
    pub waiting: Vec<WaitingKey>,
    /// Longest first.
    pub running: Vec<RunningKey>,
    /// Soonest first.
    pub timers: Vec<TimerView>,
    /// The keys that ran most often, of the runs in the journal.
    pub hottest: Vec<HotKey>,
    /// From when the journal holds every run.
    pub hottest_since: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunningKey {
    pub key: String,
    pub running_ms: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct HotKey {
    pub key: String,
    pub runs: u64,
    pub failures: u64,
}
