//! A controller as a configuration wants it: its plugins are ready, and it has its caches.

use std::sync::Arc;

use kube_rewire_core::cache::{Cache, Grant};
use kube_rewire_core::controller::apply::Planner;
use kube_rewire_core::reads::Tracker;
use kube_rewire_core::watch::WatchSpec;
use kube_rewire_sandbox::{Component, digest};

use super::Blueprint;
use crate::config;

pub struct ControllerSpec {
    pub config: Arc<config::Controller>,
    /// In the order of the configuration's.
    pub watches: Vec<WatchSpec>,
    /// What the reconciler may read, beside all that the watches need.
    pub reads: Vec<Grant>,
    /// Makes the implied watch of each kind that is read under `"*"`.
    pub on_demand: Option<Blueprint>,
    pub tracker: Arc<Tracker>,
    /// The reconciler, if it is a plugin.
    pub component: Option<Arc<Component>>,
    pub planner: Planner,
    /// The parents that have the controller's finalizer. Only a controller with `children` has this cache.
    pub finalizing: Option<Arc<Cache>>,
}

impl ControllerSpec {
    /// All that it watches and reads. The `for` cache comes first, and a cache may come more than once.
    pub fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.watches.iter().flat_map(WatchSpec::needs).chain(&self.reads)
    }

    /// The caches behind the grants, each once. That of a `namespaceSelector` comes ahead of those that follow it.
    pub fn caches(specs: &[Self]) -> Vec<Arc<Cache>> {
        let all = specs
            .iter()
            .flat_map(Self::grants)
            .flat_map(|Grant { cache, .. }| cache.namespaces.get().into_iter().chain([cache]));
        let mut known = std::collections::HashSet::new();
        all.filter(|cache| known.insert(cache.id)).cloned().collect()
    }

    /// A digest of what decides its writes: the component, its settings, and `children`. The state ConfigMap keeps it.
    pub fn version(&self) -> String {
        let component =
            self.component.as_ref().map(|component| (&component.config().digest, &component.config().settings));
        let children =
            self.config.children.iter().flatten().map(|it| (it.read.resource.to_string(), it.adopt, it.prune));
        digest(serde_json::json!([component, Vec::from_iter(children)]).to_string().as_bytes())
    }
}
