use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::{ApiVersion, Kind, WildPath};
use kube_rewire_sdk::{CacheErrorKind, Describe};

/// Requests the objects of a kind that refer to this object, by its name or by a reference.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[describe(requests(&self.api_version, &self.kind))]
struct ReferencedBy {
    /// The apiVersion of the objects to request.
    api_version: ApiVersion,
    /// The kind of the objects to request; the watch's reads must list it.
    kind: Kind,
    /// Where they hold the name, such as /spec/secrets/*/name.
    #[describe(reads_each(&self.api_version, &self.kind, &self.path))]
    path: Option<WildPath>,
    /// More such paths.
    #[serde(default)]
    #[describe(reads_each(&self.api_version, &self.kind, &self.paths))]
    paths: Vec<WildPath>,
    /// Where they hold references with a name, and perhaps a namespace and a kind, such as /spec/sourceRef.
    #[serde(default)]
    #[describe(reads_each(&self.api_version, &self.kind, &self.refs))]
    refs: Vec<WildPath>,
}

impl Mapper for ReferencedBy {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let object = event.object();
        let namespace = object.namespace();
        let by_name = self.path.iter().chain(&self.paths).map(|path| {
            let query = Query::new(&self.api_version, &self.kind).namespace(namespace.as_deref());
            event.cache().find(&query.field(path, object.name()))
        });
        let by_reference =
            self.refs.iter().map(|path| event.cache().referring(&self.api_version, &self.kind, path, object));
        let mut requests = Vec::new();
        for found in by_name.chain(by_reference) {
            match found {
                // A kind that is not served has no objects, and the host sweeps when it comes.
                Err(error) if error.kind() == CacheErrorKind::KindMissing => {}
                found => requests.extend(found?.iter().map(Object::request)),
            }
        }
        Ok(requests)
    }

    fn validate(&self, grants: &Grants) -> Result<()> {
        if self.path.is_none() && self.paths.is_empty() && self.refs.is_empty() {
            return Err(Error::new("give at least one path, in `path`, `paths` or `refs`"));
        }
        grants.require(&self.api_version, &self.kind)
    }
}

kube_rewire_sdk::export!(mapper: ReferencedBy);

#[cfg(test)]
mod tests;
