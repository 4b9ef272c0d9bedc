use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

/// Requests the keys whose reconciler has read something that the event changes.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
struct Readers {}

impl Mapper for Readers {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        Ok(event.readers())
    }
}

kube_rewire_sdk::export!(mapper: Readers);

#[cfg(test)]
mod tests;
