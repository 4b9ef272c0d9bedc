//! Copies each Policy into the namespace of every cluster that its placements chose.
//!
//! These reconcilers say what should exist. What wakes them is in `rewire.yaml`, or follows from their reads
//! under `readers.yaml`. They select the paths that they need, so that a change elsewhere in an object wakes nothing.

mod placement;
mod policy;
mod policy_set;

use kube::api::{Api, ApiResource, DynamicObject};
use kube_rewire::{Context, Host};

const GROUP: &str = "policy.open-cluster-management.io";
const POLICY_V1: &str = "policy.open-cluster-management.io/v1";
const POLICY_V1BETA1: &str = "policy.open-cluster-management.io/v1beta1";

/// Gives the two controllers their reconcilers.
pub fn reconcilers(host: Host) -> Host {
    host.reconciler("root-policy", policy::reconcile).reconciler("policy-set", policy_set::reconcile)
}

fn api(context: &Context, namespace: &str, version: &str, kind: &str, plural: &str) -> Api<DynamicObject> {
    let resource = ApiResource::from_gvk_with_plural(&kube::api::GroupVersionKind::gvk(GROUP, version, kind), plural);
    Api::namespaced_with(context.client(), namespace, &resource)
}
