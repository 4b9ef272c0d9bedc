//! Writes one PolicySet's status.

use std::collections::BTreeSet;

use kube::api::{ObjectMeta, Patch, PatchParams};
use kube_rewire::{Action, Context, Error, Key, Request};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{POLICY_V1, api, placement, policy};

#[derive(Deserialize)]
pub struct PolicySet {
    pub metadata: ObjectMeta,
    spec: Spec,
    #[serde(default)]
    status: Value,
}

#[derive(Deserialize)]
struct Spec {
    policies: Vec<String>,
    #[serde(default)]
    exclusions: Vec<Exclusion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Exclusion {
    policy_name: String,
    cluster_names: BTreeSet<String>,
}

impl PolicySet {
    pub fn excludes(&self, policy: &str, cluster: &str) -> bool {
        self.spec.exclusions.iter().any(|it| it.policy_name == policy && it.cluster_names.contains(cluster))
    }
}

pub async fn reconcile(request: Request, context: Context) -> Result<Action, Error> {
    let (namespace, name) = (request.key.namespace().unwrap_or_default(), request.key.name());
    let Some(set) = context.object::<PolicySet>(&request.key)? else { return Ok(Action::Done) };
    let placed = placement::of(&context, namespace, "PolicySet", name)?;
    let clusters: BTreeSet<&String> = placed.iter().flat_map(|placed| &placed.clusters).collect();
    let mut inactive = Vec::new();
    for member in BTreeSet::from_iter(&set.spec.policies) {
        let key = Key::new(Some(namespace), member).map_err(Error::terminal)?;
        if !context.get(POLICY_V1, "Policy", &key)?.is_some_and(|found| policy::is_active(&found)) {
            inactive.push(member);
        }
    }

    let message = format!("Clusters: {}. Missing or disabled: {inactive:?}", clusters.len());
    let status = json!({"placement": placed, "statusMessage": message});
    // The cache may not yet show an earlier run's write. That write's own event then runs this again.
    if ["placement", "statusMessage"].iter().any(|field| set.status[field] != status[field]) {
        let sets = api(&context, namespace, "v1beta1", "PolicySet", "policysets");
        sets.patch_status(name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await?;
    }
    Ok(Action::Done)
}
