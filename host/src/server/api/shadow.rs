//! `GET /v1/shadows`.

use kube_rewire_core::event::EventKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PluginFailure, PluginStatus};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShadowQuestion {
    /// Only this controller's shadows.
    pub controller: Option<String>,
    /// Only the shadows of watches with this name.
    pub watch: Option<String>,
    pub shadows_offset: Option<usize>,
    /// All by default.
    pub shadows_limit: Option<usize>,
    /// Examples to skip, of each difference.
    pub offset: Option<usize>,
    /// Examples to give, of each difference: 100 by default.
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Shadows {
    /// How many there are on all pages.
    #[serde(default)]
    pub shadow_count: usize,
    pub shadows: Vec<ShadowReport>,
}

/// How a shadow differs from its live watch, since either last changed.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ShadowReport {
    pub controller: String,
    pub watch: String,
    pub since: String,
    /// A read of the shadow that has yet to sync. Until then its events wait.
    pub waiting_for: Option<String>,
    /// Events that both sides evaluated.
    pub events: u64,
    /// Those on which their requests differ.
    pub differing: u64,
    /// Events that the shadow never saw, because its backlog was full.
    pub skipped: u64,
    pub backlog: usize,
    /// What promoting the shadow would lose.
    pub only_live: KeyDifference,
    pub only_shadow: KeyDifference,
    /// Requests that both gave, with another delay or priority.
    pub changed: KeyDifference,
    pub live: SideReport,
    pub shadow: SideReport,
    /// The shadow's.
    pub last_failure: Option<PluginFailure>,
}

/// One side's work on the events that both evaluated.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SideReport {
    pub requests: u64,
    pub dropped: u64,
    pub failures: u64,
    pub seconds: f64,
    pub plugins: Vec<PluginStatus>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KeyDifference {
    pub requests: u64,
    /// Distinct keys, counted up to 1,000.
    pub keys: usize,
    /// Whether there are more keys than were counted.
    pub more_keys: bool,
    /// The most frequent keys first: 100 by default.
    pub examples: Vec<KeyExample>,
}

/// A key, and the latest event on which the sides differed over it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct KeyExample {
    pub key: String,
    pub count: u64,
    pub at: String,
    pub event: EventKind,
    pub object: String,
    /// What the side without the request did with the event.
    pub because: String,
}
