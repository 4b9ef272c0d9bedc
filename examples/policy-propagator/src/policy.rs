//! Keeps the copies of one root Policy.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::api::{DeleteParams, DynamicObject, PostParams};
use kube_rewire::{Action, Context, Error, Request, Write};
use serde_json::{Value, json};

use crate::policy_set::PolicySet;
use crate::{POLICY_V1, POLICY_V1BETA1, api, placement};

/// Marks a copy. Its value is the copy's name: the root's namespace, a dot, and the root's name.
const ROOT_LABEL: &str = "policy.open-cluster-management.io/root-policy";
/// All that [`is_active`] looks at.
pub const ACTIVE_PATHS: &[&str] = &["/spec/disabled", "/metadata/deletionTimestamp"];

pub async fn reconcile(request: Request, context: Context) -> Result<Action, Error> {
    let (namespace, name) = (request.key.namespace().unwrap_or_default(), request.key.name());
    let copy_name = format!("{namespace}.{name}");
    let root = context.object::<Value>(&request.key)?.unwrap_or_default();
    let wanted = if is_active(&root) { clusters(&context, namespace, name)? } else { BTreeSet::new() };
    if !wanted.is_empty() && copy_name.len() > 63 {
        return Err(Error::terminal(format!("{copy_name} is too long for a label's value")));
    }

    let label = format!("/metadata/labels/{}", ROOT_LABEL.replace('/', "~1"));
    let copies = context.find(POLICY_V1, "Policy").field(label, &copy_name).field("/metadata/name", &copy_name);
    let copies = copies.select("/spec").all::<DynamicObject>()?;
    let copies: BTreeMap<_, _> = copies.into_iter().map(|copy| (copy.namespace().unwrap_or_default(), copy)).collect();

    // One cluster's trouble, such as a namespace that is yet to be made, must not hold up the others.
    let mut failures = Vec::new();
    for cluster in BTreeSet::from_iter(wanted.iter().chain(copies.keys())) {
        let spec = wanted.contains(cluster).then(|| &root["spec"]);
        if let Err(error) = settle(&context, cluster, &copy_name, copies.get(cluster), spec).await {
            failures.push(format!("{cluster}: {error}"));
        }
    }
    if failures.is_empty() { Ok(Action::Done) } else { Err(failures.join("; ").into()) }
}

pub fn is_active(policy: &Value) -> bool {
    !policy.is_null() && policy["spec"]["disabled"] != true && policy["metadata"]["deletionTimestamp"].is_null()
}

/// Those of its own bindings, and those of its sets' bindings, less what each set excludes it from.
fn clusters(context: &Context, namespace: &str, name: &str) -> Result<BTreeSet<String>, Error> {
    let of = |kind, name| {
        placement::of(context, namespace, kind, name).map(|all| all.into_iter().flat_map(|it| it.clusters))
    };
    let mut clusters: BTreeSet<String> = of("Policy", name)?.collect();
    let sets = context.find(POLICY_V1BETA1, "PolicySet").namespace(namespace).field("/spec/policies/*", name);
    let sets = sets.select("/spec/exclusions").all::<PolicySet>()?;
    for set in &sets {
        let placed = of("PolicySet", set.metadata.name.as_deref().unwrap_or_default())?;
        clusters.extend(placed.filter(|cluster| !set.excludes(name, cluster)));
    }
    Ok(clusters)
}

/// Each write is reported, so the root's next run waits until the cache shows it.
async fn settle(
    context: &Context,
    cluster: &str,
    name: &str,
    copy: Option<&DynamicObject>,
    spec: Option<&Value>,
) -> Result<(), Error> {
    let policies = api(context, cluster, "v1", "Policy", "policies");
    match (copy, spec) {
        (None, Some(spec)) => {
            let metadata = json!({"name": name, "labels": {ROOT_LABEL: name}});
            let copy = json!({"apiVersion": POLICY_V1, "kind": "Policy", "metadata": metadata, "spec": spec});
            let stored = policies.create(&PostParams::default(), &serde_json::from_value(copy)?).await?;
            context.wrote(Write::created(POLICY_V1, "Policy", &stored.metadata))?;
        }
        (Some(copy), Some(spec)) if copy.data["spec"] != *spec => {
            // A replace needs the whole object, and only the spec was read from the cache.
            let mut copy = policies.get(name).await?;
            copy.data["spec"] = spec.clone();
            let stored = policies.replace(name, &PostParams::default(), &copy).await?;
            context.wrote(Write::updated(POLICY_V1, "Policy", &stored.metadata).after(&copy.metadata))?;
        }
        (Some(copy), None) => match policies.delete(name, &DeleteParams::default()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            Err(error) => return Err(error.into()),
            Ok(_) => context.wrote(Write::deleted(POLICY_V1, "Policy", &copy.metadata))?,
        },
        _ => {}
    }
    Ok(())
}
