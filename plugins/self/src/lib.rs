//! Requests the object itself.

use kube_rewire_sdk::prelude::*;

#[derive(Deserialize)]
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
