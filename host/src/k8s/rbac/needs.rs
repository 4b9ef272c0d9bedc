//! The permissions that a configuration needs.

use std::collections::BTreeSet;

use kube_rewire_core::object;
use kube_rewire_core::queue::Shard;

use super::Kinds;
use super::rule::{Need, Rule};
use super::watched::{WatchedResource, watched_resources};
use crate::config::{Config, ConfigMapKey, Origin, Source};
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
        let (plural, namespaces) = kinds.locate(resource);
        for namespace in namespaces {
            let rule = Rule::new(namespace, group, &plural, LIST_WATCH, resource.fields.only_name().map(str::to_owned));
            needs.push(Need { rule, purpose: purpose.clone(), at: Some(at.clone()), account: None });
        }
        if resource.selected_namespaces().is_some() {
            let rule = Rule::new(None, "", "namespaces", LIST_WATCH, None);
            needs.push(Need {
                rule,
                purpose: format!("the namespaceSelector of {purpose}"),
                at: Some(at.clone()),
                account: None,
            });
        }
    }
    needs.extend(config.controllers.iter().flat_map(|controller| super::writes::needs(controller, kinds)));
    let follow = |key: &ConfigMapKey| Rule::new(Some(&key.namespace), "", "configmaps", LIST_WATCH, [key.name.clone()]);
    for (name, plugin) in &config.plugins {
        if let Source::ConfigMap(key) = &plugin.source {
            let purpose = format!("the plugin {name:?}");
            needs.push(Need { rule: follow(key), purpose, at: Some(plugin.at.clone()), account: None });
        }
    }
    let mut need = |rule, purpose: &str| needs.push(Need { rule, purpose: purpose.into(), at: None, account: None });
    let mut event_namespaces = BTreeSet::from([&placement.namespace]);
    if let Origin::ConfigMap(key) = origin {
        need(follow(key), "the configuration");
        event_namespaces.insert(&key.namespace);
    }
    for namespace in event_namespaces.into_iter().filter(|_| !options.no_events) {
        let rule = Rule::new(Some(namespace), "", "events", &["create", "patch"], None);
        need(rule, "Kubernetes Events (see --no-events)");
    }
    let has_children = config.controllers.iter().any(|controller| controller.children.is_some());
    if options.state.keep_last_good || has_children {
        let name = options.state.name(&options.election);
        let rule = Rule::new(Some(&placement.namespace), "", "configmaps", &["get", "create", "patch"], [name]);
        need(
            rule,
            if has_children {
                "the holds of deleteBudget"
            } else {
                "the last good configuration (see --keep-last-good)"
            },
        );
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
