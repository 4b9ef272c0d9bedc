use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::{ApiVersion, Kind, WildPath};
use kube_rewire_sdk::{CacheErrorKind, Describe};

/// Requests the objects of a kind that hold this object's name at a path.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[describe(requests(&self.api_version, &self.kind))]
struct ReferencedBy {
    /// The apiVersion of the objects to request.
    api_version: ApiVersion,
    /// The kind of the objects to request; the watch's reads must list it.
    kind: Kind,
    /// Where they hold the name, such as /spec/secrets/*/name.
    #[describe(reads(&self.api_version, &self.kind, &self.path))]
    path: WildPath,
}

impl Mapper for ReferencedBy {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let (namespace, name) = (event.object().namespace(), event.object().name());
        let query = Query::new(&self.api_version, &self.kind).namespace(namespace.as_deref()).field(&self.path, name);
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

kube_rewire_sdk::export!(mapper: ReferencedBy);

#[cfg(test)]
mod tests;
