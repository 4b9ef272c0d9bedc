//! The `policy-set` controller of the policy propagator, as a component.

mod placement;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::{Describe, json};

const POLICY_V1: &str = "policy.open-cluster-management.io/v1";

/// Writes a PolicySet's placements to its status, with the number of clusters and its missing or disabled Policies.
#[derive(Deserialize, Describe)]
struct PolicySetStatus;

impl Reconciler for PolicySetStatus {
    fn reconcile(&self, set: &Object, context: &Context) -> Result<Desired, Failure> {
        let namespace = set.namespace().unwrap_or_default();
        let placed = placement::of(context, &namespace, &set.name())?;
        let clusters: BTreeSet<&String> = placed.iter().flat_map(|placed| &placed.clusters).collect();
        let mut inactive = Vec::new();
        for member in set.field::<BTreeSet<String>>("/spec/policies")?.unwrap_or_default() {
            if member.is_empty() || member.contains('/') {
                return Err(Failure::terminal(format!("spec.policies has {member:?}, which cannot name a Policy")));
            }
            if !is_active(context, &namespace, &member)? {
                inactive.push(member);
            }
        }
        let message = format!("Clusters: {}. Missing or disabled: {inactive:?}", clusters.len());
        Ok(Desired::new().status(json!({"placement": placed, "statusMessage": message})))
    }
}

fn is_active(context: &Context, namespace: &str, name: &str) -> Result<bool> {
    let Some(policy) = context.get(POLICY_V1, "Policy", Some(namespace), name)? else { return Ok(false) };
    Ok(policy.field("/spec/disabled")? != Some(true) && !policy.is_deleting())
}

kube_rewire_sdk::export!(reconciler: PolicySetStatus);
