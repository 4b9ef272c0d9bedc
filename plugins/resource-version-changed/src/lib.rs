use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

/// Passes everything but resyncs.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(drops_only_resyncs)]
struct ResourceVersionChanged {}

impl Predicate for ResourceVersionChanged {
    fn filter(&self, event: &Event) -> Result<bool> {
        // Any other update with an unchanged resourceVersion has other content, as after a CRD gains a default.
        Ok(!event.is_resync())
    }
}

kube_rewire_sdk::export!(predicate: ResourceVersionChanged);

#[cfg(test)]
mod tests;
