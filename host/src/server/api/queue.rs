//! `GET /v1/controllers/{controller}/queue` and `/failing`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TimerView, WaitingKey};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QueueQuestion {
    /// Entries of each list: 100 by default, and at most 10,000.
    pub limit: Option<usize>,
    /// Entries to skip, of the waiting keys, the running keys and the timers.
    pub offset: Option<usize>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FailingQuestion {
    /// Only the keys that sort after this one. Unlike `offset`, it misses none when others recover between two pages.
    pub after: Option<String>,
    /// Keys to skip.
    pub offset: Option<usize>,
    /// Keys to give: 100 by default, and at most 10,000.
    pub limit: Option<usize>,
}

/// The keys whose latest run failed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailingView {
    pub controller: String,
    pub failing_count: usize,
    /// In the order of their keys.
    pub failing: Vec<FailingKey>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailingKey {
    pub key: String,
    /// Null if the errors of other keys left no room for it.
    pub error: Option<String>,
    /// Its failed runs in a row.
    pub attempts: u32,
    /// When the first of those ended.
    pub since: String,
    pub failed_at: String,
    /// Null after a terminal failure.
    pub retry_at: Option<String>,
    /// 0 once the retry is due, and waits for a worker or runs.
    pub retry_in_ms: Option<u64>,
}

/// A controller's queue. A key is `NAME` or `NAMESPACE/NAME`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueView {
    pub controller: String,
    pub waiting_count: usize,
    pub running_count: usize,
    pub timer_count: usize,
    /// Keys whose latest run failed.
    #[serde(default)]
    pub failing_count: usize,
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
