//! The custom kinds, typed as their CRDs describe them.

#![expect(dead_code, reason = "a controller caches whole objects, though these reconcilers read none")]

use std::borrow::Cow;

use kube::Resource;
use kube::core::{NamespaceResourceScope, ObjectMeta};
use serde::Deserialize;

pub const POLICY_GROUP: &str = "policy.open-cluster-management.io";
pub const CLUSTER_GROUP: &str = "cluster.open-cluster-management.io";

/// What `#[derive(CustomResource)]` writes, less the schema.
macro_rules! resource {
    ($kind:ident, $group:expr, $version:literal, $plural:literal) => {
        impl Resource for $kind {
            type DynamicType = ();
            type Scope = NamespaceResourceScope;

            fn kind((): &()) -> Cow<'_, str> {
                stringify!($kind).into()
            }
            fn group((): &()) -> Cow<'_, str> {
                $group.into()
            }
            fn version((): &()) -> Cow<'_, str> {
                $version.into()
            }
            fn plural((): &()) -> Cow<'_, str> {
                $plural.into()
            }
            fn meta(&self) -> &ObjectMeta {
                &self.metadata
            }
            fn meta_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

resource!(Policy, POLICY_GROUP, "v1", "policies");
resource!(PolicySet, POLICY_GROUP, "v1beta1", "policysets");
resource!(PlacementBinding, POLICY_GROUP, "v1", "placementbindings");
resource!(PlacementDecision, CLUSTER_GROUP, "v1beta1", "placementdecisions");

#[derive(Clone, Debug, Deserialize)]
pub struct Policy {
    metadata: ObjectMeta,
    spec: PolicySpec,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicySpec {
    disabled: bool,
    remediation_action: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PolicySet {
    metadata: ObjectMeta,
    pub spec: PolicySetSpec,
    status: Option<PolicySetStatus>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PolicySetSpec {
    description: Option<String>,
    pub policies: Vec<String>,
    #[serde(default)]
    pub exclusions: Vec<Exclusion>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exclusion {
    pub policy_name: String,
    cluster_names: Vec<String>,
    reason: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PolicySetStatus {
    compliant: Option<String>,
    #[serde(default)]
    placement: Vec<Placed>,
    status_message: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Placed {
    placement: Option<String>,
    placement_binding: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlacementBinding {
    metadata: ObjectMeta,
    pub placement_ref: Reference,
    pub subjects: Vec<Reference>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub api_group: String,
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct PlacementDecision {
    pub metadata: ObjectMeta,
    status: Option<DecisionStatus>,
}

#[derive(Clone, Debug, Deserialize)]
struct DecisionStatus {
    decisions: Vec<Decision>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Decision {
    cluster_name: String,
    reason: String,
}
