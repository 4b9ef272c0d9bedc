//! Requests the object itself. It is built as a core module, as toolchains without components build it.

use kube_rewire_sdk::prelude::*;

#[derive(Deserialize)]
struct Itself {}

impl Mapper for Itself {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        Ok(vec![event.object().request()])
    }
}

kube_rewire_sdk::export!(mapper: Itself);
