//! What a reconciler may know beside its parent: the caches and the time.

use std::time::{Duration, SystemTime};

use super::for_controller;
use crate::{Cache, CacheError, Object, Query};

/// One run of a [`Reconciler`](crate::Reconciler). It reads what the controller's `for`, `reads` and `children` list.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// fn ready_pods(app: &Object, context: &Context) -> Result<usize> {
///     let namespace = app.namespace();
///     let query = Query::new("v1", "Pod").namespace(namespace.as_deref()).field("/metadata/labels/app", app.name());
///     Ok(context.find(&query.field("/status/phase", "Running"))?.len())
/// }
/// ```
#[derive(Debug)]
pub struct Context<'call> {
    cache: Cache<'call>,
    /// Unix milliseconds.
    now: u64,
}

impl<'call> Context<'call> {
    pub(super) fn new(now: u64) -> Self {
        Self { cache: Cache::new(), now }
    }

    /// One object, or none where it does not exist.
    pub fn get(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Object<'call>>, CacheError> {
        self.cache.get(api_version, kind, namespace, name).map_err(|error| error.reworded(for_controller))
    }

    /// The objects that meet every condition of `query`, by namespace and name.
    pub fn find(&self, query: &Query<'_>) -> Result<Vec<Object<'call>>, CacheError> {
        self.cache.find(query).map_err(|error| error.reworded(for_controller))
    }

    /// When the run began. Time alone causes no run: ask for one with
    /// [`Desired::requeue_after`](crate::Desired::requeue_after).
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.now)
    }
}
