//! The kinds that the tests use.

use serde_json::{Value, json};

/// A kind, and what it takes to find its URL.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// The group and version.
    pub api_version: &'static str,
    /// The name in an object's `kind`.
    pub name: &'static str,
    /// The name in URLs.
    pub plural: &'static str,
    /// Whether its objects have a namespace.
    pub namespaced: bool,
}

impl Kind {
    /// A kind whose objects have a namespace.
    pub const fn namespaced(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural, namespaced: true }
    }

    /// A kind whose objects have no namespace.
    pub const fn cluster_wide(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { api_version, name, plural, namespaced: false }
    }

    /// The API group, which is empty for the core one.
    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// `apiVersion` and `kind`, as objects and watches have them.
    pub fn header(self) -> Value {
        json!({"apiVersion": self.api_version, "kind": self.name})
    }

    pub(crate) fn collection(self, namespace: &str) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        let scope = if self.namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }
}

macro_rules! kinds {
    ($($constant:ident = $scope:ident($api_version:literal, $name:literal, $plural:literal);)*) => {$(
        #[doc = concat!("`", $name, "` of `", $api_version, "`.")]
        pub const $constant: Kind = Kind::$scope($api_version, $name, $plural);
    )*};
}

kinds! {
    CONFIG_MAP = namespaced("v1", "ConfigMap", "configmaps");
    EVENT = namespaced("v1", "Event", "events");
    SECRET = namespaced("v1", "Secret", "secrets");
    NAMESPACE = cluster_wide("v1", "Namespace", "namespaces");
    SERVICE_ACCOUNT = namespaced("v1", "ServiceAccount", "serviceaccounts");
    SERVICE = namespaced("v1", "Service", "services");
    DEPLOYMENT = namespaced("apps/v1", "Deployment", "deployments");
    STATEFUL_SET = namespaced("apps/v1", "StatefulSet", "statefulsets");
    LEASE = namespaced("coordination.k8s.io/v1", "Lease", "leases");
    CLUSTER_ROLE = cluster_wide("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles");
    ROLE = namespaced("rbac.authorization.k8s.io/v1", "Role", "roles");
    ROLE_BINDING = namespaced("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");
    CLUSTER_ROLE_BINDING = cluster_wide("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings");
    CRD = cluster_wide("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");
    API_SERVICE = cluster_wide("apiregistration.k8s.io/v1", "APIService", "apiservices");

    POLICY = namespaced("policy.open-cluster-management.io/v1", "Policy", "policies");
    POLICY_SET = namespaced("policy.open-cluster-management.io/v1beta1", "PolicySet", "policysets");
    BINDING = namespaced("policy.open-cluster-management.io/v1", "PlacementBinding", "placementbindings");
    PLACEMENT = namespaced("cluster.open-cluster-management.io/v1beta1", "Placement", "placements");
    DECISION = namespaced("cluster.open-cluster-management.io/v1beta1", "PlacementDecision", "placementdecisions");
    PLACEMENT_RULE = namespaced("apps.open-cluster-management.io/v1", "PlacementRule", "placementrules");
    SCAN = namespaced("stas.statnett.no/v1alpha1", "ContainerImageScan", "containerimagescans");

    // The tests' own kinds, which take any fields whatever `REWIRE_TEST_CRDS` holds.
    WIDGET = namespaced("example.com/v1", "Widget", "widgets");
    TENANT = cluster_wide("example.com/v1", "Tenant", "tenants");
}
