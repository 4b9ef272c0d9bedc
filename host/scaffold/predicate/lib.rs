use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

/// Drops the events of objects that an annotation pauses.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(looks_at("/metadata/annotations"))]
struct NotPaused {
    /// The annotation that pauses an object while it is "true".
    annotation: String,
}

impl Predicate for NotPaused {
    fn filter(&self, event: &Event) -> Result<bool> {
        let paused = event.object().annotation(&self.annotation).as_deref() == Some("true");
        // A paused object may still have things to clean up.
        Ok(!paused || event.kind() == EventKind::Delete || event.object().is_deleting())
    }
}

kube_rewire_sdk::export!(predicate: NotPaused);

#[cfg(test)]
mod tests {
    use kube_rewire_sdk::testing::{Host, TestEvent, json, yaml};

    use super::*;

    #[test]
    fn a_paused_object_passes_only_when_it_resumes_or_goes() -> Result<()> {
        let plugin = Host::new().predicate::<NotPaused>(json!({"annotation": "paused"}))?;
        let running = || yaml("metadata: {name: shop}");
        let paused = || yaml("metadata: {name: shop, annotations: {paused: 'true'}}");
        assert!(!plugin.filter(&TestEvent::update(running(), paused()))?);
        assert!(plugin.filter(&TestEvent::update(paused(), running()))?);
        assert!(plugin.filter(&TestEvent::delete(paused()))?);
        Ok(())
    }
}
