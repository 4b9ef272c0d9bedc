//! Writes one PolicySet's status.

use std::collections::BTreeSet;

use kube::api::{ObjectMeta, Patch, PatchParams};
use kube_rewire::{Action, Context, Error, Key, Request, Write};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{POLICY_V1, POLICY_V1BETA1, api, placement, policy};

/// What a read did not select is empty.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PolicySet {
    pub metadata: ObjectMeta,
    spec: Spec,
    status: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    policies: Vec<String>,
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
        let found = context.select(POLICY_V1, "Policy", &key, policy::ACTIVE_PATHS)?;
        if !found.is_some_and(|found| policy::is_active(&found)) {
            inactive.push(member);
        }
    }

    let message = format!("Clusters: {}. Missing or disabled: {inactive:?}", clusters.len());
    let status = json!({"placement": placed, "statusMessage": message});
    if ["placement", "statusMessage"].iter().any(|field| set.status[field] != status[field]) {
        let sets = api(&context, namespace, "v1beta1", "PolicySet", "policysets");
        let stored = sets.patch_status(name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await?;
        context.wrote(Write::updated(POLICY_V1BETA1, "PolicySet", &stored.metadata))?;
    }
    Ok(Action::Done)
}
