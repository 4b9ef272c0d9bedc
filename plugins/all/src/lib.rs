use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::{ApiVersion, Kind, Parsed};
use kube_rewire_sdk::{CacheErrorKind, Describe, Selector};

/// Requests every object of a kind, in this object's namespace if both have one.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[describe(requests(&self.api_version, &self.kind))]
struct All {
    /// The apiVersion of the objects to request.
    api_version: ApiVersion,
    /// The kind of the objects to request; the watch's reads must list it.
    kind: Kind,
    /// Only those that match this selector, in kubectl's syntax.
    #[describe(reads_each(&self.api_version, &self.kind, self.label_selector.iter().map(|_| &"/metadata/labels")))]
    label_selector: Option<Parsed<Selector>>,
}

impl Mapper for All {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let namespace = event.object().namespace();
        let selector = self.label_selector.as_deref().map(Selector::to_string).unwrap_or_default();
        let query = Query::new(&self.api_version, &self.kind).namespace(namespace.as_deref()).labels(&selector);
        match event.cache().find(&query) {
            // A kind that is not served has no objects, and the host sweeps when it comes.
            Err(error) if error.kind() == CacheErrorKind::KindMissing => Ok(Vec::new()),
            found => Ok(found?.iter().map(Object::request).collect()),
        }
    }

    fn validate(&self, grants: &Grants) -> Result<()> {
        grants.require(&self.api_version, &self.kind)
    }
}

kube_rewire_sdk::export!(mapper: All);

#[cfg(test)]
mod tests;
