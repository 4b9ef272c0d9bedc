//! One permission, and who needs it for what.

use std::collections::BTreeSet;

use crate::config::{Place, ServiceAccount};

/// One rule of a role.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    /// `None` stands for the whole cluster.
    pub namespace: Option<String>,
    pub group: String,
    /// The plural, and after a slash a subresource.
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
    /// The account that the host writes as. `None` is the host itself.
    pub account: Option<ServiceAccount>,
}

impl Rule {
    pub(super) fn new(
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
            && (&self.group, &self.resource) == (&other.group, &other.resource)
            && other.verbs.iter().all(|verb| self.verbs.contains(verb))
            && (self.names.is_empty() || !other.names.is_empty() && self.names.is_superset(&other.names))
    }
}
