//! The informers of a controller that reads `"*"`. Each starts at the first read of its kind, and then stays.

use std::sync::Arc;

use kube_rewire_core::cache::Grant;
use kube_rewire_core::watch::WatchSpec;

use crate::config::implied_name;
use crate::k8s::Informer;
use crate::sources::ControllerSpec;

const MAX_INFORMERS: usize = 256;

/// Each informer, with its implied watch if it has one.
#[derive(Clone, Default)]
pub(super) struct OnDemand(Vec<(Arc<Informer>, Option<WatchSpec>)>);

impl OnDemand {
    /// Such a kind may be missing, so it is optional.
    pub fn grants(&self) -> impl Iterator<Item = Grant> {
        self.0.iter().map(|(informer, _)| Grant { cache: informer.cache.clone(), optional: true })
    }

    pub fn watches(&self) -> impl Iterator<Item = &WatchSpec> {
        self.0.iter().flat_map(|(_, watch)| watch)
    }

    /// Returns whether the controller may read from the informer now.
    pub fn add(&mut self, spec: &ControllerSpec, informer: &Arc<Informer>) -> bool {
        let cache = &informer.cache;
        let configured = spec.grants().cloned();
        if configured.chain(self.grants()).any(|known| known.cache.id == cache.id) {
            return true;
        }
        let is_within =
            spec.config.watches.first().is_some_and(|it| it.resource.namespaces == cache.resource.namespaces);
        if spec.config.any_kind.is_none() || !is_within || self.0.len() >= MAX_INFORMERS {
            return false;
        }
        let is_taken = |name: &str| spec.watches.iter().chain(self.watches()).any(|watch| watch.name == name);
        let name = implied_name("reads", &cache.resource.kind, is_taken);
        let watch = spec.on_demand.as_ref().map(|it| it.watch(&name, Grant { cache: cache.clone(), optional: true }));
        self.0.push((informer.clone(), watch));
        true
    }

    /// Those that `spec` still allows and does not name itself, with watches of its making.
    pub fn carried_over(&self, spec: &ControllerSpec) -> Self {
        let mut kept = Self::default();
        self.0.iter().for_each(|(informer, _)| _ = kept.add(spec, informer));
        kept
    }
}
