//! Notices input that lacks the Namespaces which a `namespaceSelector` needs. Their objects would be left out in silence.

use std::collections::BTreeSet;

use kube_rewire_core::object::Object;

/// The most names that are kept of each sort, and that the warning shows.
const MAX_KEPT: usize = 100_000;
const SHOWN: usize = 5;

#[derive(Default)]
pub struct Namespaces {
    /// Those for which the input has a Namespace.
    known: BTreeSet<String>,
    /// Those of the objects that a `namespaceSelector` applies to.
    needed: BTreeSet<String>,
}

impl Namespaces {
    pub fn note(&mut self, object: &Object, is_selected_by_namespace: bool) {
        let (names, name) = match object.key().namespace() {
            Some(namespace) if is_selected_by_namespace => (&mut self.needed, namespace),
            None if object.kind() == "Namespace" => (&mut self.known, object.key().name()),
            _ => return,
        };
        if names.len() < MAX_KEPT && !names.contains(name) {
            names.insert(name.to_owned());
        }
    }

    pub fn warn_of_missing(&mut self) {
        let Self { known, needed } = std::mem::take(self);
        let missing = Vec::from_iter(needed.difference(&known).map(String::as_str));
        if !missing.is_empty() {
            let more = if missing.len() > SHOWN { " and others" } else { "" };
            let names = kube_rewire_core::text::message(&missing[..missing.len().min(SHOWN)].join(", "));
            tracing::warn!(
                "the input has no Namespace for {names}{more}, so `namespaceSelector` left their objects out; \
                 add the output of `kubectl get namespaces -o yaml`"
            );
        }
    }
}
