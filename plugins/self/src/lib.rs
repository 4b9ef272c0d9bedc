use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;

/// Requests the object itself.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
struct Itself {}

impl Mapper for Itself {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        Ok(vec![event.object().request()])
    }
}

kube_rewire_sdk::export!(mapper: Itself);

#[cfg(test)]
mod tests;
