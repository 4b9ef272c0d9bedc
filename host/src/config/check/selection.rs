//! Traps of `namespaceSelector`.

use kube_rewire_core::object::Scope;

use super::subject::{Subject, Warning};
use kube_rewire_core::watch::Role;

/// The watch and the reads that select namespaces for a kind which has none.
pub fn without_namespaces(subject: &Subject<'_>) -> Vec<Warning> {
    let Subject { controller, watch, .. } = subject;
    let of_controller = controller.reads.iter().filter(|_| watch.role == Role::For);
    let reads = watch.logic.mapper_reads.iter().chain(of_controller).map(|read| (&read.at, &read.resource));
    let selecting = reads.chain((!watch.is_implied).then_some((&watch.at, &watch.resource)));
    let selecting = selecting.filter(|(_, resource)| resource.selected_namespaces().is_some());
    let global = selecting.filter(|(_, it)| subject.scope(&it.api_version, &it.kind) == Some(Scope::Cluster));
    let warnings = global.map(|(at, resource)| {
        let message = format!("a {} has no namespace, so `namespaceSelector` lets in every one, and changes to the labels of namespaces will be missed", resource.kind);
        subject.warn(at, "namespace-selector-ignored", message, "remove it, or use `labelSelector`")
    });
    warnings.collect()
}
