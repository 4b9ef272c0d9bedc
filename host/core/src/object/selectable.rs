//! What the API server compares a selector with, where that is not simply the object's own text.

use std::borrow::Cow;

use super::{Object, Path, json, kinds};

/// A selectable field of one of Kubernetes' own kinds.
struct Field {
    group: &'static str,
    kind: &'static str,
    name: &'static str,
    /// Where its value is. The first that is set counts.
    paths: &'static [&'static str],
    /// Go's zero value, or else the default that the server gives a manifest.
    otherwise: &'static str,
}

const fn field(
    group: &'static str,
    kind: &'static str,
    name: &'static str,
    paths: &'static [&'static str],
    otherwise: &'static str,
) -> Field {
    Field { group, kind, name, paths, otherwise }
}

const FIELDS: &[Field] = &[
    field("", "Event", "source", &["/source/component", "/reportingComponent"], ""),
    field("", "Namespace", "status.phase", &["/status/phase"], "Active"),
    field("", "Node", "spec.unschedulable", &["/spec/unschedulable"], "false"),
    field("", "Pod", "spec.host", &["/spec/nodeName"], ""),
    field("", "Pod", "spec.hostNetwork", &["/spec/hostNetwork"], "false"),
    field("", "Pod", "spec.restartPolicy", &["/spec/restartPolicy"], "Always"),
    field("", "Pod", "spec.schedulerName", &["/spec/schedulerName"], "default-scheduler"),
    field("", "Pod", "spec.serviceAccountName", &["/spec/serviceAccountName", "/spec/serviceAccount"], ""),
    field("", "Pod", "status.phase", &["/status/phase"], "Pending"),
    field("", "Pod", "status.podIP", &["/status/podIP", "/status/podIPs/0/ip"], ""),
    // The server accepts this name, and gives it no value.
    field("", "Pod", "status.podIPs", &[], ""),
    field("", "ReplicationController", "status.replicas", &["/status/replicas"], "0"),
    field("", "Secret", "type", &["/type"], "Opaque"),
    field("", "Service", "spec.type", &["/spec/type"], "ClusterIP"),
    field("apps", "ReplicaSet", "status.replicas", &["/status/replicas"], "0"),
    field("batch", "Job", "status.successful", &["/status/succeeded"], "0"),
];

/// The value of the selectable field whose dots spell `path`.
fn value<'a>(object: &'a Object, path: &Path) -> Cow<'a, str> {
    let at = |path: &Path| {
        let json = object.field(path).filter(|json| !matches!(*json, "null" | r#""""#))?;
        Some(json::unquote(json).unwrap_or(json.into()))
    };
    let is_of_kind = |field: &Field| field.kind == object.kind() && field.group == kinds::group(&object.api_version());
    match FIELDS.iter().find(|field| field.name.split('.').eq(path.segments()) && is_of_kind(field)) {
        Some(field) => {
            let mut paths = field.paths.iter().filter_map(|path| Path::parse_exact(*path).ok());
            paths.find_map(|path| at(&path)).unwrap_or(field.otherwise.into())
        }
        None => at(path).unwrap_or_default(),
    }
}

/// The value of a label. The server labels each Namespace with its name.
pub(super) fn label<'a>(object: &'a Object, key: &str) -> Option<Cow<'a, str>> {
    let is_name = key == "kubernetes.io/metadata.name" && object.kind() == "Namespace" && object.api_version() == "v1";
    if is_name { Some(object.key().name().into()) } else { object.label(key) }
}

impl Object {
    /// What a field selector compares, for the field whose dots spell `path`.
    pub fn selectable(&self, path: &Path) -> Cow<'_, str> {
        value(self, path)
    }
}
