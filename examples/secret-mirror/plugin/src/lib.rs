//! Mirrors a Secret into other namespaces. The configuration says which namespace may send to which, and a Secret can
//! only narrow that.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Parsed;
use kube_rewire_sdk::{Describe, Selector, Value, json};

/// The label that turns mirroring on.
const SWITCH: &str = "secret-mirror/enabled";
/// The annotation with a Secret's own selector of namespaces.
const SELECTOR: &str = "secret-mirror/namespace-selector";
/// Kubernetes itself acts on a Secret of these types, by the namespace that it is in.
const REFUSED_TYPES: [&str; 2] = ["kubernetes.io/service-account-token", "bootstrap.kubernetes.io/token"];

/// Mirrors a Secret into the namespaces that a selector picks.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct SecretMirror {
    /// For each namespace that may send Secrets, a label selector of the namespaces that receive them.
    sources: BTreeMap<String, Parsed<Selector>>,
    /// The keys of the labels that a copy keeps.
    #[serde(default)]
    keep_labels: Vec<String>,
    /// The keys of the annotations that a copy keeps.
    #[serde(default)]
    keep_annotations: Vec<String>,
}

impl Reconciler for SecretMirror {
    fn reconcile(&self, secret: &Object, context: &Context) -> Result<Desired, Failure> {
        let home = secret.namespace().unwrap_or_default();
        let Some(allowed) = self.sources.get(&home) else {
            warn!("{secret} is not mirrored: the setting `sources` does not list its namespace");
            return Ok(Desired::new().no_children());
        };
        if !is_enabled(secret)? {
            return Ok(Desired::new().no_children());
        }
        let wanted = secret.annotation(SELECTOR).unwrap_or_default().parse::<Selector>();
        let wanted = wanted.map_err(|error| Failure::terminal(format!("the annotation {SELECTOR}: {error}")))?;

        let mut copy = self.copy_of(secret)?;
        let namespaces = context.find(&Query::new("v1", "Namespace").labels(&allowed.to_string()))?;
        let receivers = namespaces.iter().filter(|namespace| {
            namespace.name() != home && wanted.matches(|key| namespace.label(key)) && !namespace.is_deleting()
        });
        Ok(Desired::new().children(receivers.map(|namespace| {
            copy["metadata"]["namespace"] = namespace.name().into();
            copy.clone()
        })))
    }

    fn validate(&self, grants: &Grants) -> Result<()> {
        grants.require("v1", "Namespace")
    }
}

impl SecretMirror {
    /// A copy with no namespace yet. Other tools claim objects by their labels and annotations, so it has only those
    /// that the settings name.
    fn copy_of(&self, secret: &Object) -> Result<Value, Failure> {
        let kind = secret.field::<String>("/type")?;
        if let Some(kind) = kind.as_deref().filter(|kind| REFUSED_TYPES.contains(kind)) {
            return Err(Failure::terminal(format!("a Secret of the type {kind} is never mirrored")));
        }
        // The host leaves out a field that is null.
        Ok(json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {
                "name": secret.name(),
                "labels": kept(&self.keep_labels, |key| secret.label(key)),
                "annotations": kept(&self.keep_annotations, |key| secret.annotation(key)),
            },
            "type": kind,
            "immutable": secret.field::<bool>("/immutable")?,
            "data": secret.field::<Value>("/data")?,
        }))
    }
}

/// A slip such as `ture` is an error, so that it does not withdraw every copy.
fn is_enabled(secret: &Object) -> Result<bool, Failure> {
    let switch = secret.label(SWITCH).unwrap_or_default();
    switch.parse().map_err(|_| Failure::terminal(format!("the label {SWITCH} is {switch:?}; set it to true or false")))
}

fn kept(keys: &[String], value: impl Fn(&str) -> Option<String>) -> BTreeMap<&String, String> {
    keys.iter().filter_map(|key| Some((key, value(key)?))).collect()
}

kube_rewire_sdk::export!(reconciler: SecretMirror);
