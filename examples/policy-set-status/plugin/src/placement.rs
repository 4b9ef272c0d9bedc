//! Where a PolicySet is placed.

use kube_rewire_sdk::CacheErrorKind;
use kube_rewire_sdk::prelude::*;
use serde::Serialize;

use crate::POLICY_V1;

/// The label `cluster.open-cluster-management.io/placement`. A path is indexed, and takes any name.
const PLACEMENT_LABEL: &str = "/metadata/labels/cluster.open-cluster-management.io~1placement";

/// One binding of the set. As JSON, it is an element of `status.placement`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Placed {
    placement_binding: String,
    #[serde(flatten)]
    target: Target,
    #[serde(skip)]
    pub clusters: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Target {
    Placement(String),
    PlacementRule(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    api_group: String,
    kind: String,
    name: String,
}

/// The bindings that name the set, by their names.
pub fn of(context: &Context, namespace: &str, set: &str) -> Result<Vec<Placed>> {
    let is_the_set = |subject: &Reference| {
        subject.api_group == "policy.open-cluster-management.io" && subject.kind == "PolicySet" && subject.name == set
    };
    let bindings = Query::new(POLICY_V1, "PlacementBinding").namespace(namespace).field("/subjects/*/name", set);
    let mut placed = Vec::new();
    for binding in context.find(&bindings)? {
        if !binding.field::<Vec<Reference>>("/subjects")?.iter().flatten().any(is_the_set) {
            continue;
        }
        let Some(Reference { api_group, kind, name }) = binding.field("/placementRef")? else {
            return Err(Error::new(format!("{binding} has no placementRef")));
        };
        let (deciders, target) = match (api_group.as_str(), kind.as_str()) {
            ("cluster.open-cluster-management.io", "Placement") => {
                (decisions(context, namespace, &name)?, Target::Placement(name))
            }
            ("apps.open-cluster-management.io", "PlacementRule") => {
                (Vec::from_iter(rule(context, namespace, &name)?), Target::PlacementRule(name))
            }
            _ => continue,
        };
        let clusters = deciders.iter().flat_map(|decider| decider.strings("/status/decisions/*/clusterName")).collect();
        placed.push(Placed { placement_binding: binding.name(), target, clusters });
    }
    Ok(placed)
}

fn decisions<'call>(context: &Context<'call>, namespace: &str, placement: &str) -> Result<Vec<Object<'call>>> {
    let decisions = Query::new("cluster.open-cluster-management.io/v1beta1", "PlacementDecision");
    Ok(context.find(&decisions.namespace(namespace).field(PLACEMENT_LABEL, placement))?)
}

fn rule<'call>(context: &Context<'call>, namespace: &str, name: &str) -> Result<Option<Object<'call>>> {
    match context.get("apps.open-cluster-management.io/v1", "PlacementRule", Some(namespace), name) {
        // Many hubs do not serve this kind.
        Err(error) if error.kind() == CacheErrorKind::KindMissing => Ok(None),
        found => Ok(found?),
    }
}
