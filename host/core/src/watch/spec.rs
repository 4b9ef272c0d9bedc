//! A watch as a configuration describes it.

use std::sync::Arc;
use std::time::Duration;

use crate::cache::Grant;
use crate::policy::Policy;

/// A watch as a configuration wants it.
#[derive(Clone)]
pub struct WatchSpec {
    pub name: String,
    /// The cache that it watches.
    pub source: Grant,
    pub policy: Arc<Policy>,
    pub shadow: Option<Arc<Policy>>,
    pub settings: WatchSettings,
}

/// What can change with no catch-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchSettings {
    pub role: Role,
    pub resync: Option<Duration>,
    pub backlog: usize,
    pub on_swap: OnSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    For,
    Owns,
    Watches,
}

/// What to catch up after a watch's plugins change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnSwap {
    /// Queue what the new version requests and the old one does not.
    #[default]
    Diff,
    /// Sweep the controller.
    All,
    /// Catch nothing up.
    None,
}

impl WatchSpec {
    /// What it watches, then what it reads.
    pub fn needs(&self) -> impl Iterator<Item = &Grant> {
        std::iter::once(&self.source).chain(&self.policy.reads)
    }
}
