//! A watch as a configuration describes it.

use std::sync::Arc;
use std::time::Duration;

use crate::cache::Grant;
use crate::policy::Policy;
use crate::queue::Debounce;

#[derive(Clone)]
pub struct WatchSpec {
    pub name: String,
    /// The cache that it watches.
    pub source: Grant,
    pub policy: Arc<Policy>,
    pub shadow: Option<Arc<Policy>>,
    pub settings: WatchSettings,
}

/// The settings that a reload can change without a catch-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatchSettings {
    pub role: Role,
    pub resync: Option<Duration>,
    pub backlog: usize,
    pub on_swap: OnSwap,
    pub debounce: Option<Debounce>,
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
    /// The caches that the watch needs: the one that it watches, then those that its plugins read.
    pub fn needs(&self) -> impl Iterator<Item = &Grant> {
        std::iter::once(&self.source).chain(&self.policy.reads)
    }
}
