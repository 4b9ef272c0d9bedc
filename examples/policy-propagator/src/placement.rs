//! Where a Policy or a PolicySet is placed.

use std::collections::BTreeSet;

use kube_rewire::{Context, Error, Key, ReadError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{GROUP, POLICY_V1};

const PLACEMENT_LABEL: &str = "cluster.open-cluster-management.io/placement";
const DECISIONS: &str = "/status/decisions";

/// One binding of a subject. As JSON, it is an element of a PolicySet's `status.placement`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Placed {
    placement_binding: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    placement: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    placement_rule: Option<String>,
    #[serde(skip)]
    pub clusters: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Binding {
    metadata: kube::api::ObjectMeta,
    placement_ref: Reference,
    subjects: Vec<Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    api_group: String,
    kind: String,
    name: String,
}

/// The bindings that name the subject itself, by their names.
pub fn of(context: &Context, namespace: &str, kind: &str, name: &str) -> Result<Vec<Placed>, Error> {
    let bindings = context.find(POLICY_V1, "PlacementBinding").namespace(namespace).field("/subjects/*/name", name);
    let mut placed = Vec::new();
    for Binding { metadata, placement_ref: target, subjects } in
        bindings.select("/placementRef").select("/subjects").all()?
    {
        if !subjects.iter().any(|subject| (&*subject.api_group, &*subject.kind, &*subject.name) == (GROUP, kind, name))
        {
            continue;
        }
        let (deciders, placement, placement_rule) = match (&*target.api_group, &*target.kind) {
            ("cluster.open-cluster-management.io", "Placement") => {
                (decisions(context, namespace, &target.name)?, Some(target.name), None)
            }
            ("apps.open-cluster-management.io", "PlacementRule") => {
                (Vec::from_iter(rule(context, namespace, &target.name)?), None, Some(target.name))
            }
            _ => continue,
        };
        let decisions = deciders.iter().filter_map(|decider| decider["status"]["decisions"].as_array()).flatten();
        let clusters = decisions.filter_map(|decision| decision["clusterName"].as_str()).map(str::to_owned).collect();
        placed.push(Placed {
            placement_binding: metadata.name.unwrap_or_default(),
            placement,
            placement_rule,
            clusters,
        });
    }
    Ok(placed)
}

fn decisions(context: &Context, namespace: &str, placement: &str) -> Result<Vec<Value>, ReadError> {
    // By path, which is indexed, and takes a name that no selector could spell.
    let label = format!("/metadata/labels/{}", PLACEMENT_LABEL.replace('/', "~1"));
    let search = context.find("cluster.open-cluster-management.io/v1beta1", "PlacementDecision");
    search.namespace(namespace).field(label, placement).select(DECISIONS).all()
}

fn rule(context: &Context, namespace: &str, name: &str) -> Result<Option<Value>, ReadError> {
    let Ok(key) = Key::new(Some(namespace), name) else { return Ok(None) };
    match context.select("apps.open-cluster-management.io/v1", "PlacementRule", &key, &[DECISIONS]) {
        // Many hubs do not serve this kind.
        Err(ReadError::KindMissing(_)) => Ok(None),
        found => found,
    }
}
