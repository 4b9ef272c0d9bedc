use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

/// Wakes the Deployment that a ConfigMap's label names.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(looks_at("/metadata/labels"))]
struct ByLabel {
    /// The label that holds the Deployment's name.
    label: String,
}

impl Mapper for ByLabel {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        // An update has two objects, so a Deployment also learns that it has lost a ConfigMap.
        Ok(event.objects().flat_map(|object| object.siblings(object.label(&self.label))).collect())
    }
}

kube_rewire_sdk::export!(mapper: ByLabel);

#[cfg(test)]
mod tests {
    use kube_rewire_sdk::testing::{Host, TestEvent, json, yaml};

    use super::*;

    #[test]
    fn a_changed_label_wakes_the_old_and_the_new_deployment() -> Result<()> {
        let plugin = Host::new().mapper::<ByLabel>(json!({"label": "app"}))?;
        let old = yaml("metadata: {namespace: team-a, name: colours, labels: {app: shop}}");
        let new = yaml("metadata: {namespace: team-a, name: colours, labels: {app: blog}}");
        assert_eq!(plugin.keys(&TestEvent::update(old, new))?, ["team-a/blog", "team-a/shop"]);
        Ok(())
    }

    #[test]
    fn an_object_without_the_label_wakes_nothing() -> Result<()> {
        let plugin = Host::new().mapper::<ByLabel>(json!({"label": "app"}))?;
        let object = yaml("metadata: {namespace: team-a, name: notes}");
        assert!(plugin.keys(&TestEvent::create(object))?.is_empty());
        Ok(())
    }
}
