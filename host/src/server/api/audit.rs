//! `audit`: the keys that may have missed a reconcile, and the runs that were not needed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditQuestion {
    /// Only this controller.
    pub controller: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditPageQuestion {
    /// Only this controller.
    pub controller: Option<String>,
    /// Only the stale keys that have the cause with this `id`.
    pub cause: Option<String>,
    /// Stale keys to skip, of each controller.
    pub offset: Option<usize>,
    /// Stale keys to give, of each controller: 10,000 by default, and at most.
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Audit {
    pub controllers: Vec<ControllerAudit>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControllerAudit {
    pub name: String,
    /// The keys that have a read set. With none, the audit sees nothing.
    pub read_sets: usize,
    pub stale_count: usize,
    /// The first 10,000 by default.
    pub stale: Vec<StaleKey>,
    /// Why keys are stale, of all of them. The cause with the most keys comes first.
    #[serde(default)]
    pub causes: Vec<CauseCount>,
    pub watches: Vec<WatchAudit>,
    /// The kinds that runs read from elsewhere, whose changes the audit cannot see.
    pub untracked: Vec<UntrackedKind>,
}

/// One way in which changes to a kind fail to wake their readers.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CauseCount {
    pub id: String,
    pub kind: String,
    pub why: StaleReason,
    pub dropped_by: Option<String>,
    pub watches: Vec<String>,
    pub remedy: String,
    /// The stale keys that have this cause.
    pub keys: usize,
}

/// A key that has read something which has changed since, and for which no run is on its way.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StaleKey {
    pub namespace: Option<String>,
    pub name: String,
    /// After a confirmation: true for a proved missed reconcile, false if a run changed nothing. Else null.
    pub confirmed: Option<bool>,
    /// Up to eight of the objects that changed.
    pub because: Vec<StaleCause>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StaleCause {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    /// The paths that were read, and have changed. There are none if the object only came or went.
    pub paths: Vec<String>,
    pub why: StaleReason,
    /// The top-level predicate that dropped the event: a plugin, or `any`, `all` or `not`.
    pub dropped_by: Option<String>,
    /// The watch that dropped it, or those whose mappers gave other keys.
    pub watches: Vec<String>,
    pub remedy: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum StaleReason {
    /// No watch's informer holds the object.
    Unwatched,
    /// A predicate dropped its event.
    Dropped,
    /// No mapper gave the key for its event.
    NotMapped,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct WatchAudit {
    pub name: String,
    /// The runs that its events woke. Retries do not count.
    pub runs: u64,
    /// Those for which nothing in the key's read set had changed.
    pub spare: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UntrackedKind {
    pub api_version: String,
    pub kind: String,
    pub runs: u64,
}
