//! What a host must be allowed to do. `rbac` prints it as roles, and `check --cluster` asks the server about it.

mod kinds;
mod review;
mod roles;

use std::collections::BTreeSet;

pub use kinds::Kinds;
pub use review::{Lack, review};
pub use roles::{Account, roles};

use crate::config::{Config, ConfigMapKey, Origin, Place, Source};
use crate::election::ElectionOptions;
use crate::object::{self, Resource, Scope};
use crate::queue::Shard;

/// How the host is run, as far as that changes what it needs.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Permissions")]
pub struct AccessOptions {
    /// The namespace of the host's Pod and ServiceAccount, and by default of its Lease
    #[arg(short, long, value_name = "NAMESPACE", env = "POD_NAMESPACE", value_parser = crate::config::namespace)]
    pub namespace: Option<String>,
    /// Leave out the right to write Kubernetes Events. The host runs without it
    #[arg(long)]
    pub no_events: bool,
    #[command(flatten)]
    pub election: ElectionOptions,
}

/// One rule of a role.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    /// None is the whole cluster.
    pub namespace: Option<String>,
    pub group: String,
    pub resource: String,
    pub verbs: &'static [&'static str],
    /// Empty is every object.
    pub names: BTreeSet<String>,
}

pub struct Need {
    pub rule: Rule,
    /// What it is for, such as `the watch "sets"`.
    pub purpose: String,
    pub at: Option<Place>,
}

/// A watch or a read.
struct Informed<'a> {
    resource: &'a Resource,
    at: &'a Place,
    purpose: String,
    /// Whether the controller runs while the kind is missing.
    optional: bool,
}

/// Where the host's own objects are.
pub struct Home {
    pub namespace: String,
    pub lease_namespace: String,
    /// Whose Leases are needed. One that is None stands for a host without shards.
    pub shards: Vec<Option<Shard>>,
}

const INFORM: &[&str] = &["list", "watch"];

pub fn needs(config: &Config, origin: &Origin, kinds: &Kinds, options: &AccessOptions, home: &Home) -> Vec<Need> {
    let mut needs = Vec::new();
    for Informed { resource, at, purpose, .. } in informed(config) {
        let (group, (plural, scope)) = (object::kinds::group(&resource.api_version), kinds.get(resource));
        let namespaces = match scope {
            Scope::Namespaced if !resource.namespaces.is_empty() => {
                resource.namespaces.iter().map(|n| Some(&**n)).collect()
            }
            _ => vec![None],
        };
        for namespace in namespaces {
            let rule = Rule::new(namespace, group, &plural, INFORM, resource.fields.only_name().map(str::to_owned));
            needs.push(Need { rule, purpose: purpose.clone(), at: Some(at.clone()) });
        }
    }
    let follow = |key: &ConfigMapKey| Rule::new(Some(&key.namespace), "", "configmaps", INFORM, [key.name.clone()]);
    for (name, plugin) in &config.plugins {
        if let Source::ConfigMap(key) = &plugin.source {
            needs.push(Need {
                rule: follow(key),
                purpose: format!("the plugin {name:?}"),
                at: Some(plugin.at.clone()),
            });
        }
    }
    let mut need = |rule, purpose: &str| needs.push(Need { rule, purpose: purpose.into(), at: None });
    let mut event_namespaces = BTreeSet::from([&home.namespace]);
    if let Origin::ConfigMap(key) = origin {
        need(follow(key), "the configuration");
        event_namespaces.insert(&key.namespace);
    }
    for namespace in event_namespaces.into_iter().filter(|_| !options.no_events) {
        need(
            Rule::new(Some(namespace), "", "events", &["create", "patch"], None),
            "Kubernetes Events (see --no-events)",
        );
    }
    if options.election.leader_elect {
        let lease =
            |verbs, names| Rule::new(Some(&home.lease_namespace), "coordination.k8s.io", "leases", verbs, names);
        // RBAC cannot limit a create to a name.
        need(lease(&["create"], Vec::new()), "leader election");
        let names = home.shards.iter().map(|shard| options.election.lease_name(*shard));
        need(lease(&["get", "update"], names.collect()), "leader election");
    }
    needs
}

fn informed(config: &Config) -> Vec<Informed<'_>> {
    let mut all: Vec<Informed<'_>> = Vec::new();
    for watch in config.controllers.iter().flat_map(|controller| &controller.watches) {
        let (name, resource) = (&watch.name, &watch.resource);
        all.push(Informed {
            resource,
            at: &watch.at,
            purpose: format!("the watch {name:?}"),
            optional: watch.optional,
        });
        for (logic, is_shadow) in [(Some(&watch.logic), false), (watch.shadow.as_ref(), true)] {
            for read in logic.iter().flat_map(|logic| logic.predicate_reads.iter().chain(&logic.mapper_reads)) {
                if !all.iter().any(|known| *known.at == read.at && *known.resource == read.resource) {
                    let purpose = format!("a read of the {} {name:?}", if is_shadow { "shadow of" } else { "watch" });
                    all.push(Informed { resource: &read.resource, at: &read.at, purpose, optional: read.optional });
                }
            }
        }
    }
    all
}

impl Rule {
    fn new(
        namespace: Option<&str>,
        group: &str,
        resource: &str,
        verbs: &'static [&'static str],
        names: impl IntoIterator<Item = String>,
    ) -> Self {
        let (namespace, names) = (namespace.map(str::to_owned), names.into_iter().collect());
        Self { namespace, group: group.to_owned(), resource: resource.to_owned(), verbs, names }
    }

    /// Whether it allows all that `other` does.
    fn covers(&self, other: &Self) -> bool {
        (self.namespace.is_none() || self.namespace == other.namespace)
            && (&self.group, &self.resource, self.verbs) == (&other.group, &other.resource, other.verbs)
            && (self.names.is_empty() || !other.names.is_empty() && self.names.is_superset(&other.names))
    }
}
