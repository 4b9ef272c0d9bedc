use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::WildPath;

/// Requests the names at a path in the old and the new object.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields)]
struct FieldRef {
    /// Where the names are, such as /subjects/*/name.
    path: WildPath,
}

impl Mapper for FieldRef {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        Ok(event.objects().flat_map(|object| object.siblings(object.strings(&self.path))).collect())
    }
}

kube_rewire_sdk::export!(mapper: FieldRef);

#[cfg(test)]
mod tests;
