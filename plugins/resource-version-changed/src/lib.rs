use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

/// Passes everything but resyncs.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
#[describe(drops_only_resyncs)]
struct ResourceVersionChanged {}

impl Predicate for ResourceVersionChanged {
    fn filter(&self, event: &Event) -> Result<bool> {
        // The host makes no other update with an unchanged resourceVersion.
        Ok(!event.is_resync())
    }
}

kube_rewire_sdk::export!(predicate: ResourceVersionChanged);

#[cfg(test)]
mod tests;
