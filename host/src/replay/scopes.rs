//! Finds each kind's scope with no server to ask, so that reads and keys come out as on a live host.
//!
//! Kubernetes' own kinds are known, a recording notes its kinds, and `for` may state one. Any other is told by its objects.

use std::collections::HashSet;
use std::sync::Arc;

use kube_rewire_core::cache::Cache;
use kube_rewire_core::object::{Object, Path, Resource, Scope};

use crate::sources::ControllerSpec;

pub struct Scopes {
    /// The ids of the caches whose scope follows their objects.
    inferred: HashSet<u64>,
}

impl Scopes {
    pub fn new(specs: &[ControllerSpec], caches: &[Arc<Cache>]) -> Self {
        let mut inferred = HashSet::new();
        for cache in caches.iter().filter(|cache| cache.scope().is_none()) {
            let Resource { api_version, kind, .. } = &cache.resource;
            let is_for = |spec: &&ControllerSpec| {
                spec.config.watches.first().is_some_and(|main| main.resource.is(api_version, kind))
            };
            match specs.iter().filter(is_for).find_map(|spec| spec.config.scope) {
                Some(stated) => cache.set_scope(stated),
                None => _ = inferred.insert(cache.id),
            }
        }
        Self { inferred }
    }

    /// Learns from `object`, and returns it as the server would store it. `caches` are those of its kind.
    pub fn admit<'a>(&self, object: Object, caches: impl Iterator<Item = &'a Arc<Cache>>) -> Object {
        let has_namespace = object.key().namespace().is_some();
        for cache in caches {
            match (self.inferred.contains(&cache.id), cache.scope()) {
                (true, _) if has_namespace => cache.set_scope(Scope::Namespaced),
                (true, None) => cache.set_scope(Scope::Cluster),
                (false, Some(Scope::Cluster)) if has_namespace => return without_namespace(object),
                _ => {}
            }
        }
        object
    }
}

/// Kustomize and Helm charts often give a namespace to a kind that has none. The server drops it.
fn without_namespace(object: Object) -> Object {
    let drop = Path::parse("/metadata/namespace").into_iter().collect();
    let resource = Resource { drop, ..Resource::new(&object.api_version(), &object.kind()) };
    Object::admit(object.text(), &resource).map_or(object, |(stored, _)| stored)
}
