//! The permissions that a controller needs to write its children and its parents' status.

use kube_rewire_core::object::{Resource, kinds};

use super::Kinds;
use super::rule::{Need, Rule};
use crate::config::{Controller, Place, Reconciler};

/// A controller that has neither `children` nor a plugin as its reconciler is taken to write nothing through the host.
pub fn needs(controller: &Controller, kinds: &Kinds) -> Vec<Need> {
    let has_children = controller.children.as_ref().is_some_and(|children| !children.is_empty());
    let writes = controller.children.is_some() || matches!(controller.reconciler, Reconciler::Plugin(_));
    let Some(parents) = controller.watches.first().filter(|_| writes) else { return Vec::new() };
    let mut needs = Vec::new();
    let mut need = |resource: &Resource, subresource: &str, verbs, purpose: &str, at: &Place| {
        let (plural, namespaces) = kinds.locate(resource);
        needs.extend(namespaces.into_iter().map(|namespace| Need {
            rule: Rule::new(
                namespace,
                kinds::group(&resource.api_version),
                &format!("{plural}{subresource}"),
                verbs,
                None,
            ),
            purpose: format!("{purpose} of the controller {:?}", controller.name),
            at: Some(at.clone()),
            account: controller.service_account.clone(),
        }));
    };
    for child in controller.children.iter().flatten() {
        let verbs: &[&str] = if child.prune {
            &["get", "list", "create", "patch", "delete"]
        } else {
            &["get", "list", "create", "patch"]
        };
        need(&child.read.resource, "", verbs, "writing the children", &child.read.at);
    }
    // With `children: []` it still takes off the finalizers that it gave out.
    if controller.children.is_some() {
        need(&parents.resource, "", &["get", "patch"], "the finalizer", &parents.at);
    }
    if has_children {
        // An API server with OwnerReferencesPermissionEnforcement wants this for `blockOwnerDeletion`.
        need(&parents.resource, "/finalizers", &["update"], "the owner references", &parents.at);
    }
    if kinds.has_status(&parents.resource) {
        need(&parents.resource, "/status", &["patch"], "the status", &parents.at);
        if controller.children.is_none() {
            need(&parents.resource, "", &["get"], "the status", &parents.at);
        }
    }
    needs.extend(controller.service_account.iter().map(|account| Need {
        rule: Rule::new(Some(&account.namespace), "", "serviceaccounts", &["impersonate"], [account.name.clone()]),
        purpose: format!("the serviceAccount of the controller {:?}", controller.name),
        at: Some(account.at.clone()),
        account: None,
    }));
    needs
}
