use std::borrow::Cow;

use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Kind;

const PLACEMENT_LABEL: &str = "cluster.open-cluster-management.io/placement";
const PLACEMENT_PATH: &str = "/metadata/labels/cluster.open-cluster-management.io~1placement";
const PLACEMENT_GROUP: &str = "cluster.open-cluster-management.io";
const POLICY_GROUP: &str = "policy.open-cluster-management.io";
const BINDING_VERSION: &str = "policy.open-cluster-management.io/v1";
const BINDING_KIND: &str = "PlacementBinding";

/// Requests the subjects that are bound to a PlacementDecision's Placement.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[describe(looks_at("/metadata/labels"))]
#[describe(reads(BINDING_VERSION, BINDING_KIND, "/placementRef"), reads(BINDING_VERSION, BINDING_KIND, "/subjects"))]
#[allow(clippy::duplicated_attributes, reason = "these are arguments")]
struct PlacementDecision {
    /// The kind to request; PolicySet by default.
    subject_kind: Option<Kind>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subject<'a> {
    #[serde(borrow)]
    api_group: Option<Text<'a>>,
    kind: Option<Text<'a>>,
    name: Option<Text<'a>>,
}

/// A string that borrows from the binding's text, unless it has escapes.
#[derive(Default, Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Mapper for PlacementDecision {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        // Each call to the host counts, and a decision seldom moves to another placement.
        let old = event.changed(PLACEMENT_PATH).then(|| event.old()).flatten();
        let decisions = std::iter::once(event.object()).chain(old);
        let placements = decisions.filter_map(|decision| decision.label(PLACEMENT_LABEL));
        let namespace = event.object().namespace();
        let mut requests = Vec::new();
        for placement in placements.filter(|placement| !placement.is_empty()) {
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
        let Some(subjects) = binding.json("/subjects") else { return Ok(Vec::new()) };
        let is = |text: &Option<Text>, wanted: &str| text.as_ref().is_some_and(|text| text.0 == wanted);
        let subjects = subjects.parse::<Vec<Subject>>()?.into_iter();
        let wanted = subjects.filter(|it| is(&it.kind, kind) && is(&it.api_group, POLICY_GROUP));
        Ok(binding.siblings(wanted.map(|subject| subject.name.unwrap_or_default().0)))
    }
}

kube_rewire_sdk::export!(mapper: PlacementDecision);

#[cfg(test)]
mod tests;
