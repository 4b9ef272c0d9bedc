use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::{ApiVersion, Kind, WildPath};
use kube_rewire_sdk::{CacheErrorKind, Describe, Selecting};

/// Requests the objects of a kind whose selector matches this object's old or new labels.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[describe(looks_at("/metadata/labels"), requests(&self.api_version, &self.kind))]
struct SelectedBy {
    /// The apiVersion of the objects to request.
    api_version: ApiVersion,
    /// The kind of the objects to request; the watch's reads must list it.
    kind: Kind,
    /// Where they hold a LabelSelector or a plain map of labels, such as /spec/selector.
    #[describe(reads(&self.api_version, &self.kind, &self.path))]
    path: WildPath,
    /// `false` makes an empty selector match nothing, as a Service's does.
    empty_selects: Option<bool>,
}

impl Mapper for SelectedBy {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let namespace = event.object().namespace();
        let search = Selecting::new(&self.api_version, &self.kind, &self.path)
            .namespace(namespace.as_deref())
            .empty_selects(self.empty_selects.unwrap_or(true));
        let states = if event.changed("/metadata/labels") { 2 } else { 1 };
        let mut requests = Vec::new();
        for object in event.objects().take(states) {
            match event.cache().selecting(&search, object) {
                // A kind that is not served has no objects, and the host sweeps when it comes.
                Err(error) if error.kind() == CacheErrorKind::KindMissing => {}
                found => requests.extend(found?.iter().map(Object::request)),
            }
        }
        Ok(requests)
    }

    fn validate(&self, grants: &Grants) -> Result<()> {
        grants.require(&self.api_version, &self.kind)
    }
}

kube_rewire_sdk::export!(mapper: SelectedBy);

#[cfg(test)]
mod tests;
