use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::Parsed;
use kube_rewire_sdk::{Describe, Selector, Value, json};

/// Copies a ConfigMap into every other namespace that a selector picks.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Mirror {
    /// The namespaces that get a copy, as a label selector in kubectl's syntax.
    namespace_selector: Parsed<Selector>,
}

impl Reconciler for Mirror {
    fn reconcile(&self, parent: &Object, context: &Context) -> Result<Desired, Failure> {
        let data = parent.field::<Value>("/data")?.unwrap_or(json!({}));
        let selector = self.namespace_selector.to_string();
        let mut copies = Vec::new();
        for namespace in context.find(&Query::new("v1", "Namespace").labels(&selector))? {
            if !namespace.is_deleting() && Some(namespace.name()) != parent.namespace() {
                // A child is anything that serializes, so the types of k8s-openapi will do too.
                copies.push(json!({
                    "apiVersion": "v1",
                    "kind": "ConfigMap",
                    "metadata": {"namespace": namespace.name(), "name": parent.name()},
                    "data": data,
                }));
            }
        }
        // The host creates and updates these, and deletes the parent's other copies.
        Ok(Desired::new().children(copies))
    }
}

kube_rewire_sdk::export!(reconciler: Mirror);

#[cfg(test)]
mod tests {
    use kube_rewire_sdk::testing::{Host, Reconciled, yaml};

    use super::*;

    /// Runs on a cluster whose Namespaces have this metadata.
    fn reconcile(namespaces: &[&str]) -> Result<Reconciled, Failure> {
        let mut host = Host::new().grant("v1", "Namespace");
        for metadata in namespaces {
            host = host.object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": yaml(metadata)}));
        }
        let plugin = host.reconciler::<Mirror>(json!({"namespaceSelector": "team"}))?;
        plugin.reconcile(yaml("{metadata: {namespace: shared, name: colours}, data: {sky: blue}}"))
    }

    #[test]
    fn each_namespace_that_the_selector_picks_gets_a_copy() -> Result<(), Failure> {
        let reconciled = reconcile(&["{name: team-a, labels: {team: a}}", "{name: sandbox}"])?;
        assert_eq!(reconciled.keys(), ["team-a/colours"]);
        assert_eq!(reconciled.children.unwrap()[0]["data"], json!({"sky": "blue"}));
        Ok(())
    }

    #[test]
    fn the_parents_own_namespace_and_one_that_is_being_deleted_get_none() -> Result<(), Failure> {
        let own = "{name: shared, labels: {team: all}}";
        let going = "{name: team-b, labels: {team: b}, deletionTimestamp: '2026-01-01T00:00:00Z'}";
        assert!(reconcile(&[own, going])?.keys().is_empty());
        Ok(())
    }
}
