//! Which objects of a kind a watch or a read wants, and how much of each.

use std::collections::BTreeSet;
use std::fmt;

use super::{FieldSelector, Object, Path, Selector, selectable};

pub(super) const MANAGED_FIELDS: &str = "/metadata/managedFields";

/// Watches and reads whose resources are equal share one informer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    /// Empty means all. A kind without namespaces ignores it.
    pub namespaces: BTreeSet<String>,
    /// Only objects in the namespaces that have these labels count. The server cannot select by them, so the cache does.
    pub namespace_labels: Selector,
    pub labels: Selector,
    pub fields: FieldSelector,
    pub metadata_only: bool,
    /// The paths that are removed before caching. They may hold `*`.
    pub drop: BTreeSet<Path>,
}

impl Resource {
    /// Every object of a kind, less its `managedFields`.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            namespaces: BTreeSet::new(),
            namespace_labels: Selector::default(),
            labels: Selector::default(),
            fields: FieldSelector::default(),
            metadata_only: false,
            drop: Path::parse(MANAGED_FIELDS).into_iter().collect(),
        }
    }

    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && self.api_version == api_version
    }

    /// The Namespaces that `namespace_labels` selects, unless that is empty.
    pub fn selected_namespaces(&self) -> Option<Self> {
        let labels = Some(&self.namespace_labels).filter(|labels| **labels != Selector::default())?.clone();
        Some(Self { labels, metadata_only: true, ..Self::new("v1", "Namespace") })
    }

    pub fn covers_namespace(&self, namespace: Option<&str>) -> bool {
        namespace.is_none_or(|namespace| self.namespaces.is_empty() || self.namespaces.contains(namespace))
    }

    /// Whether its objects keep all that they have at `path`, but for `managedFields`.
    pub fn holds(&self, path: &Path) -> bool {
        let is_dropped = |dropped: &Path| dropped.as_str() != MANAGED_FIELDS && dropped.overlaps(path.as_str());
        (!self.metadata_only || is_metadata(path)) && !self.drop.iter().any(is_dropped)
    }

    /// Whether its objects keep nothing at `path`.
    pub fn lacks(&self, path: &Path) -> bool {
        self.metadata_only && !is_metadata(path) || self.drop.iter().any(|dropped| dropped.covers(path))
    }

    /// Whether its objects keep all but `managedFields`.
    pub fn is_whole(&self) -> bool {
        !self.metadata_only && self.drop.iter().all(|dropped| dropped.as_str() == MANAGED_FIELDS)
    }

    pub fn has_selector(&self) -> bool {
        [&self.labels, &self.namespace_labels] != [&Selector::default(); 2] || self.fields != FieldSelector::default()
    }

    /// What narrows it, as in `in team-a with app=web`.
    pub fn selection(&self) -> String {
        let whole = Self::new(&self.api_version, &self.kind).to_string();
        self.to_string()[whole.len()..].trim_start_matches([',', ' ']).to_owned()
    }

    /// Whether the server would send `object`, which is whole and of this kind.
    pub fn selects(&self, object: &Object) -> bool {
        self.covers_namespace(object.key().namespace())
            && self.labels.matches(|key| selectable::label(object, key))
            && self.fields.matches(object)
    }
}

fn is_metadata(path: &Path) -> bool {
    matches!(path.segments().next(), Some("metadata" | "apiVersion" | "kind"))
}

/// The kind, and whatever narrows it.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version)?;
        if !self.namespaces.is_empty() {
            write!(f, " in {}", Vec::from_iter(self.namespaces.iter().map(String::as_str)).join(","))?;
        }
        if self.namespace_labels != Selector::default() {
            write!(f, " in namespaces labelled {}", self.namespace_labels)?;
        }
        for selector in [self.labels.to_string(), self.fields.to_string()].iter().filter(|s| !s.is_empty()) {
            write!(f, " with {selector}")?;
        }
        f.write_str(if self.metadata_only { ", metadata only" } else { "" })
    }
}
