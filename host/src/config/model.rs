//! A configuration as the host uses it: validated, and with every default filled in.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use kube_rewire_core::controller::apply::finalizer;
use kube_rewire_core::object::{Resource, Scope};
use kube_rewire_core::policy::Limits;
use kube_rewire_core::queue::{Backoff, Debounce};
use kube_rewire_core::watch::{OnSwap, Role};

use super::Place;

#[derive(Clone, Debug)]
pub struct Config {
    /// The entries of `plugins`. A bundled plugin needs none.
    pub plugins: BTreeMap<String, Plugin>,
    /// The names of entries that have mistakes. Only a configuration that was salvaged has any.
    pub broken_plugins: BTreeSet<String>,
    pub controllers: Vec<Controller>,
}

/// Where a configuration comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File(PathBuf),
    ConfigMap(ConfigMapKey),
}

/// `configmap://NAMESPACE/NAME/KEY`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConfigMapKey {
    pub namespace: String,
    pub name: String,
    pub key: String,
}

#[derive(Clone, Debug)]
pub struct Plugin {
    /// Where `source` is written.
    pub at: Place,
    pub source: Source,
    /// The pinned digest, in lower-case hexadecimal.
    pub sha256: Option<String>,
    /// The files of the keys, one of which must have signed it. Empty if no signature is needed.
    pub public_keys: Vec<PathBuf>,
    pub poll_interval: Duration,
    pub limits: Limits,
    pub fresh_instance: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A path that is already joined to the configuration's folder.
    File(PathBuf),
    Bundled(String),
    ConfigMap(ConfigMapKey),
    /// The reference, without `oci://`.
    Oci(String),
}

#[derive(Clone, Debug)]
pub struct Controller {
    pub at: Place,
    pub name: String,
    pub workers: usize,
    pub backoff: Backoff,
    /// Zero is off.
    pub min_interval: Duration,
    pub reconciler: Reconciler,
    /// These apply to every watch, ahead of the watch's own predicates.
    pub predicates: Vec<Predicate>,
    /// `scope` on `for`, where it is stated.
    pub scope: Option<Scope>,
    /// `for`, then `owns`, then `watches`, then those that `children` and `watchReads` imply. Never empty.
    pub watches: Vec<Watch>,
    /// What the reconciler may read, beside all that the watches need.
    pub reads: Vec<Read>,
    /// The entry `kind: "*"` of `reads`.
    pub any_kind: Option<AnyKind>,
    pub watch_reads: bool,
    pub ignore_own_writes: bool,
    /// `None` where the key is not stated. Then no parent is finalized.
    pub children: Option<Vec<Child>>,
    pub service_account: Option<ServiceAccount>,
    pub delete_budget: usize,
}

#[derive(Clone, Debug)]
pub struct Child {
    pub read: Read,
    pub adopt: bool,
    pub prune: bool,
}

#[derive(Clone, Debug)]
pub struct ServiceAccount {
    pub at: Place,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct AnyKind {
    pub at: Place,
    /// What each such kind's implied watch is like, but for its name and resource. `None` where it gets none.
    pub watch: Option<Watch>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reconciler {
    Log,
    Http(Http),
    Plugin(PluginUse),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Http {
    /// An `http` or `https` URL.
    pub url: reqwest::Url,
    pub timeout: Duration,
    pub ca_file: Option<PathBuf>,
    pub bearer_token_file: Option<PathBuf>,
    pub include_secret_data: bool,
    pub cache: bool,
}

#[derive(Clone, Debug)]
pub struct Watch {
    pub at: Place,
    pub name: String,
    pub role: Role,
    pub resource: Resource,
    pub optional: bool,
    /// The period of resyncs. `None` turns them off.
    pub resync: Option<Duration>,
    pub debounce: Option<Debounce>,
    pub logic: Logic,
    /// The shadow's logic. The parts that it omits are copied from the live logic.
    pub shadow: Option<Logic>,
    pub backlog: usize,
    pub on_swap: OnSwap,
    /// Whether `watchReads` or `children` made it.
    pub is_implied: bool,
    /// Whether `children` made it. Then no predicate applies, and its mapper is the host's own.
    pub is_of_children: bool,
}

/// What decides on a watch's events, after the controller's own predicates.
#[derive(Clone, Debug)]
pub struct Logic {
    pub predicates: Vec<Predicate>,
    /// None stands for the default of `owns`: `owner`, whose settings need the scope of the `for` kind.
    pub mappers: Vec<PluginUse>,
    /// The grants of the predicates (the controller's too) and of the mapper. They differ only in a shadow, where
    /// a part that it names gets the shadow's `reads`, and an omitted part the shadow's if stated, else the live ones.
    pub predicate_reads: Vec<Read>,
    pub mapper_reads: Vec<Read>,
}

#[derive(Clone, Debug)]
pub struct Read {
    pub at: Place,
    pub resource: Resource,
    pub optional: bool,
}

#[derive(Clone, Debug)]
pub enum Predicate {
    Plugin(PluginUse),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PluginUse {
    /// Where the plugin's name is written. For a default mapper, where the watch is.
    pub at: Place,
    pub name: String,
    /// A JSON object.
    pub settings: serde_json::Value,
}

impl Config {
    pub fn http_reconcilers(&self) -> impl Iterator<Item = &Http> {
        self.controllers.iter().filter_map(|controller| match &controller.reconciler {
            Reconciler::Http(http) => Some(http),
            Reconciler::Log | Reconciler::Plugin(_) => None,
        })
    }
}

impl ServiceAccount {
    /// Its name as a user.
    pub fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}

impl Controller {
    /// The metadata of the `for` objects that have the label of its finalizer, outside every selector too.
    pub fn finalizing(&self) -> Option<Resource> {
        let parents = &self.children.as_ref().and(self.watches.first())?.resource;
        let (namespaces, labels) = (parents.namespaces.clone(), finalizer(&self.name).parse().ok()?);
        // A role for a watch of one name allows no wider list.
        let name = parents.fields.only_name().and_then(|name| format!("metadata.name={name}").parse().ok());
        let fields = name.unwrap_or_default();
        Some(Resource {
            namespaces,
            labels,
            fields,
            metadata_only: true,
            ..Resource::new(&parents.api_version, &parents.kind)
        })
    }

    /// Whether `minInterval` or a `debounce` delays its keys.
    pub fn is_paced(&self) -> bool {
        !self.min_interval.is_zero() || self.watches.iter().any(|watch| watch.debounce.is_some())
    }
}

impl Logic {
    pub fn mapper_names(&self) -> Vec<&str> {
        if self.mappers.is_empty() { vec!["owner"] } else { self.mappers.iter().map(|it| it.name.as_str()).collect() }
    }
}

impl fmt::Display for ConfigMapKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "configmap://{}/{}/{}", self.namespace, self.name, self.key)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::ConfigMap(key) => key.fmt(f),
        }
    }
}

impl Source {
    /// Whether it can be read with no cluster and no registry.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::File(_) | Self::Bundled(_))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Bundled(name) => write!(f, "bundled:{name}"),
            Self::ConfigMap(key) => key.fmt(f),
            Self::Oci(reference) => write!(f, "oci://{reference}"),
        }
    }
}

/// The name of the watch that the key `reads` or `children` implies for a kind. A number tells it from those that are taken.
pub fn implied_name(key: &str, kind: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let plain = format!("{key}-{}", kind.to_lowercase());
    let mut names = std::iter::once(plain.clone()).chain((2..).map(|number| format!("{plain}-{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

/// Every use of a plugin in `predicates`, with whether it stands under an odd number of `not`s.
pub fn uses<'a>(predicates: impl Iterator<Item = &'a Predicate>) -> Vec<(&'a PluginUse, bool)> {
    fn walk<'a>(predicate: &'a Predicate, negated: bool, found: &mut Vec<(&'a PluginUse, bool)>) {
        match predicate {
            Predicate::Plugin(used) => found.push((used, negated)),
            Predicate::All(inner) | Predicate::Any(inner) => inner.iter().for_each(|inner| walk(inner, negated, found)),
            Predicate::Not(inner) => walk(inner, !negated, found),
        }
    }
    let mut found = Vec::new();
    predicates.for_each(|predicate| walk(predicate, false, &mut found));
    found
}
