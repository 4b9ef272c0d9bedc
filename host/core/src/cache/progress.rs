//! How far a cache has followed the server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

/// The resourceVersion of each list-and-watch stream, by its namespace. The empty one stands for all.
///
/// A version is 0 while it is unknown, or is no number.
#[derive(Default)]
pub struct Progress(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

impl Progress {
    /// Adds a stream, which stores its version in the result.
    pub(super) fn stream(&self, namespace: Option<&str>) -> Arc<AtomicU64> {
        self.0.lock().entry(namespace.unwrap_or_default().to_owned()).or_default().clone()
    }

    /// The cache reflects every change in `namespace` up to this version. `None` asks about all namespaces.
    pub fn version(&self, namespace: Option<&str>) -> u64 {
        let streams = self.0.lock();
        let load = |version: &Arc<AtomicU64>| version.load(Ordering::Acquire);
        let own = namespace.and_then(|namespace| streams.get(namespace)).map(load);
        own.or_else(|| streams.values().map(load).min()).unwrap_or(0)
    }

    /// A copy that stands still.
    pub fn snapshot(&self) -> Self {
        let copy = |version: &AtomicU64| Arc::new(version.load(Ordering::Acquire).into());
        Self(Mutex::new(self.0.lock().iter().map(|(name, version)| (name.clone(), copy(version))).collect()))
    }
}
