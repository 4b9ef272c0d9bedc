//! The fields of test objects. They are valid under the upstream CRDs as well as under the project's own.

use serde::Serialize;
use serde_json::{Value, json};

use crate::Kind;

/// A Policy.
pub fn policy() -> Value {
    json!({"spec": {"disabled": false, "policy-templates": []}})
}

/// A PolicySet, or a patch for one.
pub fn policy_set(policies: impl Serialize) -> Value {
    json!({"spec": {"policies": policies}})
}

/// A PlacementBinding.
pub fn binding(placement: (Kind, &str), subjects: &[(Kind, &str)]) -> Value {
    let reference = |&(kind, name): &(Kind, &str)| json!({"apiGroup": kind.group(), "kind": kind.name, "name": name});
    json!({"placementRef": reference(&placement), "subjects": subjects.iter().map(reference).collect::<Value>()})
}

/// A PlacementDecision of a Placement.
pub fn decision(placement: &str) -> Value {
    labelled("cluster.open-cluster-management.io/placement", placement)
}

/// A ContainerImageScan.
pub fn scan() -> Value {
    let workload = json!({"group": "apps", "kind": "Deployment", "name": "web", "containerName": "web"});
    json!({"spec": {"name": "example.com/web", "digest": format!("sha256:{}", "0".repeat(64)), "workload": workload}})
}

/// An object with one label, or a patch that sets it.
pub fn labelled(label: &str, value: &str) -> Value {
    json!({"metadata": {"labels": {label: value}}})
}

/// An object whose controller is `owner`.
pub fn owned_by(owner: &Value) -> Value {
    json!({"metadata": {"ownerReferences": [{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": true,
    }]}})
}

/// `count` names that sort in the order of their numbers.
pub fn numbered(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}-{number:05}")).collect()
}
