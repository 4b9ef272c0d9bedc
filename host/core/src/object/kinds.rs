//! What is known of Kubernetes' own kinds without asking a cluster. Nothing is assumed of a kind that is not listed.

/// Whether a kind's objects live in namespaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
pub enum Scope {
    #[default]
    Namespaced,
    Cluster,
}

/// By API group: the kinds that have no namespace, and those that have one.
const SCOPES: &[(&str, &str, &str)] = &[
    (
        "",
        "Namespace Node PersistentVolume",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
         ResourceQuota Secret Service ServiceAccount",
    ),
    (
        "admissionregistration.k8s.io",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
         ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
        "",
    ),
    ("apiextensions.k8s.io", "CustomResourceDefinition", ""),
    ("apiregistration.k8s.io", "APIService", ""),
    ("apps", "", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"),
    ("autoscaling", "", "HorizontalPodAutoscaler"),
    ("batch", "", "CronJob Job"),
    ("certificates.k8s.io", "CertificateSigningRequest ClusterTrustBundle", ""),
    ("coordination.k8s.io", "", "Lease"),
    ("discovery.k8s.io", "", "EndpointSlice"),
    ("events.k8s.io", "", "Event"),
    ("flowcontrol.apiserver.k8s.io", "FlowSchema PriorityLevelConfiguration", ""),
    ("networking.k8s.io", "IPAddress IngressClass ServiceCIDR", "Ingress NetworkPolicy"),
    ("node.k8s.io", "RuntimeClass", ""),
    ("policy", "", "PodDisruptionBudget"),
    ("rbac.authorization.k8s.io", "ClusterRole ClusterRoleBinding", "Role RoleBinding"),
    ("resource.k8s.io", "DeviceClass ResourceSlice", "ResourceClaim ResourceClaimTemplate"),
    ("scheduling.k8s.io", "PriorityClass", ""),
    ("storage.k8s.io", "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass", "CSIStorageCapacity"),
];

/// By API group: the kinds on which the server never moves `metadata.generation`.
const WITHOUT_GENERATION: &[(&str, &str)] = &[
    (
        "",
        "ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim ResourceQuota \
         Secret Service ServiceAccount",
    ),
    ("apps", "ControllerRevision"),
    ("certificates.k8s.io", "CertificateSigningRequest"),
    ("coordination.k8s.io", "Lease"),
    ("events.k8s.io", "Event"),
    ("rbac.authorization.k8s.io", "ClusterRole ClusterRoleBinding Role RoleBinding"),
    ("storage.k8s.io", "CSINode CSIStorageCapacity StorageClass VolumeAttachment"),
];

/// By API group: the kinds that have no status subresource.
const WITHOUT_STATUS: &[(&str, &str)] = &[
    ("", "ConfigMap Endpoints Event LimitRange PodTemplate Secret ServiceAccount"),
    ("coordination.k8s.io", "Lease"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("networking.k8s.io", "IngressClass NetworkPolicy"),
    ("rbac.authorization.k8s.io", "ClusterRole ClusterRoleBinding Role RoleBinding"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("storage.k8s.io", "CSIDriver CSINode StorageClass"),
];

pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn scope(api_version: &str, kind: &str) -> Option<Scope> {
    let (_, cluster, namespaced) = SCOPES.iter().find(|(name, ..)| *name == group(api_version))?;
    [(cluster, Scope::Cluster), (namespaced, Scope::Namespaced)]
        .into_iter()
        .find(|(kinds, _)| lists(kinds, kind))
        .map(|(_, scope)| scope)
}

/// The kind that `written` stands for, if it differs from one of Kubernetes' own only in case or as a plural.
pub fn respelled(api_version: &str, written: &str) -> Option<&'static str> {
    let (_, cluster, namespaced) = SCOPES.iter().find(|(name, ..)| *name == group(api_version))?;
    let mut kinds = cluster.split_whitespace().chain(namespaced.split_whitespace());
    let is_meant = |kind: &&str| kind.eq_ignore_ascii_case(written) || plural(kind).eq_ignore_ascii_case(written);
    kinds.find(is_meant).filter(|kind| *kind != written)
}

/// A kind's name in URLs, by the usual rules. A CRD may choose another.
pub fn plural(kind: &str) -> String {
    let name = kind.to_ascii_lowercase();
    match name.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'i', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if name == "endpoints" => name,
        None if ["s", "x", "z", "ch", "sh"].iter().any(|end| name.ends_with(end)) => name + "es",
        None => name + "s",
    }
}

pub fn is_secret(api_version: &str, kind: &str) -> bool {
    kind == "Secret" && api_version == "v1"
}

pub fn lacks_generation(api_version: &str, kind: &str) -> bool {
    is_among(WITHOUT_GENERATION, api_version, kind)
}

pub fn lacks_status(api_version: &str, kind: &str) -> bool {
    is_among(WITHOUT_STATUS, api_version, kind)
}

fn is_among(groups: &[(&str, &str)], api_version: &str, kind: &str) -> bool {
    groups.iter().any(|(name, kinds)| *name == group(api_version) && lists(kinds, kind))
}

fn lists(kinds: &str, kind: &str) -> bool {
    kinds.split_whitespace().any(|listed| listed == kind)
}
