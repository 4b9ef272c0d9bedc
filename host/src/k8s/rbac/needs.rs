//! The permissions that a configuration needs.

use std::collections::BTreeSet;

use kube_rewire_core::object;
use kube_rewire_core::object::Scope;
use kube_rewire_core::queue::Shard;

use super::Kinds;
use super::watched::{WatchedResource, watched_resources};
use crate::config::{Config, ConfigMapKey, Origin, Place, Source};
use crate::k8s::election::ElectionOptions;
use crate::k8s::state::StateOptions;

/// How the host is run, as far as that changes what it needs.
pub struct RbacOptions {
    /// The namespace of the host's Pod and ServiceAccount.
    pub namespace: Option<String>,
    pub no_events: bool,
    pub election: ElectionOptions,
    pub state: StateOptions,
}

/// One rule of a role.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    /// `None` stands for the whole cluster.
    pub namespace: Option<String>,
    pub group: String,
    pub resource: String,
    pub verbs: &'static [&'static str],
    /// The objects that the rule is limited to. If it is empty, the rule covers all.
    pub names: BTreeSet<String>,
}

pub struct Need {
    pub rule: Rule,
    /// What it is for, such as `the watch "sets"`.
    pub purpose: String,
    pub at: Option<Place>,
}

/// Where the host's own objects are.
pub struct HostPlacement {
    pub namespace: String,
    pub lease_namespace: String,
    /// The shards whose Leases are needed. `None` stands for a host without shards.
    pub shards: Vec<Option<Shard>>,
}

const LIST_WATCH: &[&str] = &["list", "watch"];

pub fn needs(
    config: &Config,
    origin: &Origin,
    kinds: &Kinds,
    options: &RbacOptions,
    placement: &HostPlacement,
) -> Vec<Need> {
    let mut needs = Vec::new();
    for WatchedResource { resource, at, purpose, .. } in watched_resources(config) {
        let group = object::kinds::group(&resource.api_version);
        let (plural, scope) = kinds.get(resource);
        let namespaces = match scope {
            Scope::Namespaced if !resource.namespaces.is_empty() => {
                resource.namespaces.iter().map(|n| Some(&**n)).collect()
            }
            _ => vec![None],
        };
        for namespace in namespaces {
            let rule = Rule::new(namespace, group, &plural, LIST_WATCH, resource.fields.only_name().map(str::to_owned));
            needs.push(Need { rule, purpose: purpose.clone(), at: Some(at.clone()) });
        }
        if resource.selected_namespaces().is_some() {
            let rule = Rule::new(None, "", "namespaces", LIST_WATCH, None);
            needs.push(Need { rule, purpose: format!("the namespaceSelector of {purpose}"), at: Some(at.clone()) });
        }
    }
    let follow = |key: &ConfigMapKey| Rule::new(Some(&key.namespace), "", "configmaps", LIST_WATCH, [key.name.clone()]);
    for (name, plugin) in &config.plugins {
        if let Source::ConfigMap(key) = &plugin.source {
            let purpose = format!("the plugin {name:?}");
            needs.push(Need { rule: follow(key), purpose, at: Some(plugin.at.clone()) });
        }
    }
    let mut need = |rule, purpose: &str| needs.push(Need { rule, purpose: purpose.into(), at: None });
    let mut event_namespaces = BTreeSet::from([&placement.namespace]);
    if let Origin::ConfigMap(key) = origin {
        need(follow(key), "the configuration");
        event_namespaces.insert(&key.namespace);
    }
    for namespace in event_namespaces.into_iter().filter(|_| !options.no_events) {
        let rule = Rule::new(Some(namespace), "", "events", &["create", "patch"], None);
        need(rule, "Kubernetes Events (see --no-events)");
    }
    if let Some(name) = options.state.name(&options.election) {
        let rule = Rule::new(Some(&placement.namespace), "", "configmaps", &["get", "create", "patch"], [name]);
        need(rule, "the last good configuration (see --keep-last-good)");
    }
    if options.election.enabled {
        let lease =
            |verbs, names| Rule::new(Some(&placement.lease_namespace), "coordination.k8s.io", "leases", verbs, names);
        // RBAC cannot limit a create to a name.
        need(lease(&["create"], Vec::new()), "leader election");
        let names = placement.shards.iter().map(|shard| options.election.lease_name(*shard));
        need(lease(&["get", "update"], names.collect()), "leader election");
    }
    needs
}

impl Rule {
    fn new(
        namespace: Option<&str>,
        group: &str,
        resource: &str,
        verbs: &'static [&'static str],
        names: impl IntoIterator<Item = String>,
    ) -> Self {
        let namespace = namespace.map(str::to_owned);
        let names = names.into_iter().collect();
        Self { namespace, group: group.to_owned(), resource: resource.to_owned(), verbs, names }
    }

    /// Whether it allows all that `other` does.
    pub(super) fn covers(&self, other: &Self) -> bool {
        (self.namespace.is_none() || self.namespace == other.namespace)
            && (&self.group, &self.resource, self.verbs) == (&other.group, &other.resource, other.verbs)
            && (self.names.is_empty() || !other.names.is_empty() && self.names.is_superset(&other.names))
    }
}
