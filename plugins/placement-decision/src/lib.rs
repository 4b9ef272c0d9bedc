//! Requests the subjects that are bound to a PlacementDecision's Placement.

use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Kind;

const PLACEMENT_LABEL: &str = "cluster.open-cluster-management.io/placement";
const PLACEMENT_GROUP: &str = "cluster.open-cluster-management.io";
const POLICY_GROUP: &str = "policy.open-cluster-management.io";
const BINDING_VERSION: &str = "policy.open-cluster-management.io/v1";
const BINDING_KIND: &str = "PlacementBinding";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct PlacementDecision {
    subject_kind: Option<Kind>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subject {
    api_group: Option<String>,
    kind: Option<String>,
    name: Option<String>,
}

impl Mapper for PlacementDecision {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let mut placements: Vec<_> = event.objects().filter_map(|decision| decision.label(PLACEMENT_LABEL)).collect();
        placements.retain(|placement| !placement.is_empty());
        placements.dedup();
        let namespace = event.object().namespace();
        let mut requests = Vec::new();
        for placement in placements {
            let query = Query::new(BINDING_VERSION, BINDING_KIND)
                .namespace(namespace.as_deref())
                .field("/placementRef/name", placement)
                .field("/placementRef/kind", "Placement")
                .field("/placementRef/apiGroup", PLACEMENT_GROUP);
            for binding in event.cache().find(&query)? {
                // For a decision with no namespace, the query spans them all.
                if namespace.is_some() || binding.namespace().is_none() {
                    requests.extend(self.subjects(&binding)?);
                }
            }
        }
        Ok(requests)
    }

    fn validate(&self, grants: &Grants) -> Result<()> {
        grants.require(BINDING_VERSION, BINDING_KIND)
    }
}

impl PlacementDecision {
    fn subjects(&self, binding: &Object) -> Result<Vec<Request>> {
        let kind = self.subject_kind.as_deref().unwrap_or("PolicySet");
        let mut subjects: Vec<Subject> = binding.field("/subjects")?.unwrap_or_default();
        subjects.retain(|it| it.api_group.as_deref() == Some(POLICY_GROUP) && it.kind.as_deref() == Some(kind));
        Ok(binding.siblings(subjects.into_iter().map(|subject| subject.name.unwrap_or_default())))
    }
}

kube_rewire_sdk::export!(mapper: PlacementDecision);

#[cfg(test)]
mod tests;
