//! A kind's name in URLs and its scope. RBAC needs both, and a configuration states neither.

use std::collections::BTreeMap;

use kube_rewire_core::object::{Resource, Scope, kinds};

use super::watched::watched_resources;
use crate::config::Config;
use crate::k8s::{Cluster, RequestError, Served};

/// A configuration's kinds, by API version and name.
pub struct Kinds(BTreeMap<(String, String), Known>);

#[derive(Default)]
struct Known {
    /// The `scope` that a `for` states.
    stated: Option<Scope>,
    discovered: Option<Result<Served, RequestError>>,
}

impl Kinds {
    pub fn of(config: &Config) -> Self {
        let mut kinds: BTreeMap<_, _> =
            watched_resources(config).iter().map(|one| (key(one.resource), Known::default())).collect();
        for controller in &config.controllers {
            if let Some((watch, scope)) = controller.watches.first().zip(controller.scope) {
                kinds.entry(key(&watch.resource)).or_default().stated = Some(scope);
            }
        }
        Self(kinds)
    }

    pub async fn discover(&mut self, cluster: &Cluster) {
        let lookups = self.0.iter_mut().map(async |((api_version, kind), known)| {
            known.discovered = Some(cluster.discover(api_version, kind).await);
        });
        futures::StreamExt::for_each_concurrent(futures::stream::iter(lookups), 8, |lookup| lookup).await;
    }

    /// The custom kinds that no cluster has confirmed, each with the name that it is given.
    pub fn guesses(&self) -> Vec<String> {
        let guessed = self.0.iter().filter(|((api_version, kind), known)| {
            !matches!(known.discovered, Some(Ok(_))) && kinds::scope(api_version, kind).is_none()
        });
        guessed.map(|((_, kind), _)| format!("{kind} as {}", kinds::plural(kind))).collect()
    }

    /// The kind's scope, if discovery has found it.
    pub fn scope(&self, api_version: &str, kind: &str) -> Option<Scope> {
        let known = self.0.get(&(api_version.to_owned(), kind.to_owned()))?;
        Some(known.discovered.as_ref()?.as_ref().ok()?.scope)
    }

    /// The kind's plural, and the namespaces in which a rule is needed. `None` stands for the whole cluster.
    pub(super) fn locate<'a>(&self, resource: &'a Resource) -> (String, Vec<Option<&'a str>>) {
        let (plural, scope) = self.get(resource);
        let is_limited = scope == Scope::Namespaced && !resource.namespaces.is_empty();
        (
            plural,
            if is_limited { resource.namespaces.iter().map(|name| Some(name.as_str())).collect() } else { vec![None] },
        )
    }

    pub(super) fn has_status(&self, resource: &Resource) -> bool {
        self.served(resource)
            .map_or(!kinds::lacks_status(&resource.api_version, &resource.kind), |served| served.has_status)
    }

    fn get(&self, resource: &Resource) -> (String, Scope) {
        let known = self.0.get(&key(resource));
        if let Some(Known { discovered: Some(Ok(served)), .. }) = known {
            return (served.plural.clone(), served.scope);
        }
        let scope = kinds::scope(&resource.api_version, &resource.kind).or(known.and_then(|known| known.stated));
        (kinds::plural(&resource.kind), scope.unwrap_or_default())
    }

    pub(super) fn served(&self, resource: &Resource) -> Option<&Served> {
        self.0.get(&key(resource))?.discovered.as_ref()?.as_ref().ok()
    }

    pub(super) fn failure(&self, resource: &Resource) -> Option<&RequestError> {
        self.0.get(&key(resource))?.discovered.as_ref()?.as_ref().err()
    }
}

fn key(resource: &Resource) -> (String, String) {
    (resource.api_version.clone(), resource.kind.clone())
}
