//! Finds where a kind is served. It asks for that one group and version, so no other group's failure matters.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use kube_rewire_core::object::Scope;
use kube_rewire_core::text::suggest;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Cluster, RequestError};

pub(super) const MAX_DOCUMENT: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Served {
    /// `/api/v1`, or `/apis/GROUP/VERSION`.
    root: String,
    pub plural: String,
    pub scope: Scope,
}

impl Served {
    pub fn at(api_version: &str, plural: String, scope: Scope) -> Self {
        Self { root: root(api_version), plural, scope }
    }

    pub fn url(&self, namespace: Option<&str>) -> String {
        let within = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        format!("{}{within}/{}", self.root, self.plural)
    }
}

impl Cluster {
    /// A kind that is not served, or cannot be watched, is a 404 with advice.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Served, RequestError> {
        let root = root(api_version);
        let not_served = |advice: String| RequestError::Status {
            code: 404,
            message: format!("the cluster does not serve the kind {kind} in {api_version}; {advice}"),
            retry_after: None,
        };
        let request = http::Request::get(&root).body(Vec::new()).map_err(|_| RequestError::Malformed)?;
        let document = match self.fetch(request, MAX_DOCUMENT).await {
            Err(error) if error.code() == Some(404) => {
                return Err(not_served("check the apiVersion, or install its CRD".into()));
            }
            document => document?,
        };
        let list: APIResourceList = serde_json::from_str(&document).map_err(|_| RequestError::Malformed)?;
        let resources = || list.resources.iter().filter(|resource| !resource.name.contains('/'));
        let Some(found) = best_for(kind, resources()) else {
            let near = suggest(kind, resources().map(|resource| resource.kind.as_str()));
            let advice = near.map(|near| format!("did you mean {near:?}?"));
            return Err(not_served(advice.unwrap_or("check the kind, or install its CRD".into())));
        };
        if !can_be_watched(found) {
            let verbs = kube_rewire_core::text::message(&found.verbs.join(", "));
            let message = format!("the kind {kind} in {api_version} cannot be watched: its only verbs are {verbs}");
            return Err(RequestError::Status { code: 404, message, retry_after: None });
        }
        let scope = if found.namespaced { Scope::Namespaced } else { Scope::Cluster };
        Ok(Served { root, plural: found.name.clone(), scope })
    }
}

/// The path of a group and version.
pub(super) fn root(api_version: &str) -> String {
    const SEGMENT: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'/');
    let prefix = if api_version.contains('/') { "apis" } else { "api" };
    format!("/{prefix}/{}", utf8_percent_encode(api_version, SEGMENT))
}

/// Several resources may share a kind, such as one that stores it and one that only takes a POST.
fn best_for<'a>(kind: &str, resources: impl Iterator<Item = &'a APIResource>) -> Option<&'a APIResource> {
    resources.filter(|resource| resource.kind == kind).min_by_key(|resource| !can_be_watched(resource))
}

/// A resource that states no verbs is given a try.
fn can_be_watched(APIResource { verbs, .. }: &APIResource) -> bool {
    verbs.is_empty() || ["list", "watch"].iter().all(|needed| verbs.iter().any(|verb| verb == needed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_two_resources_with_one_kind_the_watchable_one_is_used() {
        let resource = |name: &str, verbs: &[&str]| APIResource {
            name: name.into(),
            kind: "Template".into(),
            verbs: verbs.iter().map(|verb| verb.to_string()).collect(),
            ..APIResource::default()
        };
        let both = [resource("processedtemplates", &["create"]), resource("templates", &["create", "list", "watch"])];
        assert_eq!(best_for("Template", both.iter()).unwrap().name, "templates");
        assert_eq!(best_for("Template", both.iter().rev()).unwrap().name, "templates");
    }
}
