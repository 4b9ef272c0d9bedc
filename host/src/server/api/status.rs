//! `GET /v1/status`. Counts run from the start of the host, the controller or the watch that they belong to.

use std::sync::atomic::Ordering::Relaxed;

use kube_rewire_core::controller::apply::{Hold, SlowedKey};
use kube_rewire_core::policy::PolicyInfo;
use kube_rewire_core::time::rfc3339;
use kube_rewire_core::watch::{LastFailure, Role, SweepReason};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PluginName;
use crate::manager::{ConfigStatus, LoopingKey};
use crate::reconciler::apply::Stranded;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StatusQuestion {
    /// Only the watches that have each of these words, in any case, in their name or in that of their controller, a
    /// kind, a selector or a plugin.
    pub filter: Option<String>,
    /// Watches to skip, counted over all controllers.
    pub offset: Option<usize>,
    /// Watches to give: all by default. Every controller is listed, also with no watch.
    pub limit: Option<usize>,
}

/// What a host runs, and how it fares.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub version: String,
    pub started_at: String,
    /// The host's clock as it answered.
    pub now: String,
    pub ready: bool,
    /// Why it is not ready.
    pub waiting_for: Vec<String>,
    /// Set while the process has no file descriptor left.
    pub descriptor_shortage: Option<String>,
    /// Whether it runs no reconcile because it does not hold the Lease.
    pub standby: bool,
    /// Null without `--leader-elect`.
    pub lease: Option<LeaseStatus>,
    /// `I/N`, or null without `--shard`.
    pub shard: Option<String>,
    pub config: ConfigStatus,
    /// Null without `--record`.
    pub recording: Option<RecordingStatus>,
    pub controllers: Vec<ControllerStatus>,
    /// The watches that match `filter`, on all pages.
    #[serde(default)]
    pub watch_count: usize,
    /// The controllers that are gone, while objects still have their finalizer.
    #[serde(default)]
    pub stranded: Vec<Stranded>,
}

/// The Lease that this host holds or waits for.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct LeaseStatus {
    pub namespace: String,
    pub name: String,
    /// What this host calls itself in the Lease.
    pub identity: String,
    /// At the last look.
    pub holder: Option<String>,
    /// Why the last call on it failed.
    pub trouble: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RecordingStatus {
    pub file: String,
    /// Why nothing more is recorded.
    pub stopped: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ControllerStatus {
    pub name: String,
    pub state: ControllerState,
    pub workers: usize,
    /// Keys in the queue.
    pub waiting: usize,
    pub running: usize,
    pub timers: usize,
    pub reconciles: u64,
    /// Reconciles that failed.
    pub failures: u64,
    /// Keys whose latest run failed.
    #[serde(default)]
    pub failing: usize,
    /// Keys that have a read set.
    #[serde(default)]
    pub read_sets: usize,
    pub sweeps: u64,
    pub last_sweep: Option<Sweep>,
    /// The reason of a sweep that is put off because the last was too recent.
    pub sweep_due: Option<SweepReason>,
    /// Up to ten keys that keep waking themselves.
    #[serde(default)]
    pub hot_keys: Vec<LoopingKey>,
    /// Up to 20 keys that wait between their runs, because they keep rewriting their objects.
    #[serde(default)]
    pub slowed_keys: Vec<SlowedKey>,
    /// The reconciler, if it is a plugin.
    pub reconciler: Option<PluginName>,
    /// The deletes that wait for `rewire approve`.
    pub hold: Option<Hold>,
    pub watches: Vec<WatchStatus>,
    /// The controller's own `reads`.
    #[serde(default)]
    pub reads: Vec<CacheStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ControllerState {
    /// A watch or a read has yet to sync.
    Syncing,
    /// The initial lists are on their way through the plugins.
    Mapping,
    Running,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Sweep {
    pub at: String,
    pub reason: SweepReason,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WatchStatus {
    pub name: String,
    pub role: Role,
    #[serde(flatten)]
    pub cache: CacheStatus,
    /// Events that had their first try.
    pub events: u64,
    /// Events that a predicate dropped.
    pub dropped: u64,
    pub requests: u64,
    /// Calls of plugins that failed.
    pub failures: u64,
    pub last_failure: Option<PluginFailure>,
    /// Live events that wait for the plugins.
    pub backlog: usize,
    /// Events that wait for another try of the mapper.
    pub retrying: usize,
    /// Events that wait for the next swap.
    pub parked: usize,
    /// Events that went with a backlog that overflowed.
    pub discarded: u64,
    pub swaps: u64,
    /// The part of the counts above that belongs to the running version. Null before the first swap.
    pub since_swap: Option<SinceSwap>,
    /// The runs that its events woke, as the audit counts them.
    #[serde(default)]
    pub runs: u64,
    /// Those for which nothing in the key's read set had changed.
    #[serde(default)]
    pub spare_runs: u64,
    pub catching_up: bool,
    /// Whether it has a shadow.
    pub shadowed: bool,
    /// The top-level predicates that really run, in order.
    pub predicates: Vec<PredicateStatus>,
    /// Each use of a plugin that really runs. The mappers come last.
    pub plugins: Vec<PluginStatus>,
    pub reads: Vec<CacheStatus>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SinceSwap {
    pub at: String,
    pub events: u64,
    pub requests: u64,
    pub failures: u64,
}

/// The informer behind a watch or a read.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CacheStatus {
    pub api_version: String,
    pub kind: String,
    /// Watches and reads that share an informer have the same number.
    #[serde(default)]
    pub informer: u64,
    /// What narrows the informer, as in `in team-a with app=web`. Empty if nothing does.
    #[serde(default)]
    pub selection: String,
    pub optional: bool,
    pub state: CacheState,
    /// Why the informer is not getting through, with the verb and the kind.
    pub trouble: Option<String>,
    pub objects: usize,
    pub relists: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CacheState {
    /// The first list is not complete.
    Listing,
    Synced,
    /// The cluster does not serve the kind.
    Missing,
    /// The server refuses the credentials or the request.
    Forbidden,
    /// It had synced, and the connection is being made again.
    Reconnecting,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PredicateStatus {
    /// As in `any(generation-changed, labels-changed)`.
    pub test: String,
    /// Whether it is one of the controller's.
    pub controller_wide: bool,
    /// Since the last swap.
    pub dropped: u64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PluginStatus {
    pub name: String,
    /// `predicate` or `mapper`.
    pub role: String,
    /// `sha256:` and the hash of the component.
    pub digest: String,
    /// Since the last swap.
    pub calls: u64,
    /// The time of those calls.
    pub seconds: f64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PluginFailure {
    pub at: String,
    /// The event's object.
    pub object: String,
    pub plugin: String,
    pub message: String,
}

impl PluginStatus {
    pub fn all(info: &PolicyInfo) -> Vec<Self> {
        let plugins = info.plugins.iter().enumerate().map(|(index, plugin)| Self {
            name: plugin.config.name.clone(),
            role: info.role(index).into(),
            digest: plugin.config.digest.clone(),
            calls: plugin.calls.load(Relaxed),
            seconds: plugin.nanos.load(Relaxed) as f64 / 1e9,
        });
        plugins.collect()
    }
}

impl From<LastFailure> for PluginFailure {
    fn from(LastFailure { unix_ms, object, plugin, message, .. }: LastFailure) -> Self {
        Self { at: rfc3339(unix_ms), object: object.to_string(), plugin, message }
    }
}
