//! Passes everything but resyncs.

use kube_rewire_sdk::prelude::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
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
