//! Finds where a kind is served. It asks for that one group and version, so no other group's failure matters.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use kube_rewire_core::cache::Cache;
use kube_rewire_core::object::{Scope, kinds};
use kube_rewire_core::text::suggest;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Cluster, RequestError};

pub(super) const MAX_DOCUMENT: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Served {
    /// `/api/v1`, or `/apis/GROUP/VERSION`.
    root: String,
    pub plural: String,
    pub short_names: Vec<String>,
    pub scope: Scope,
    /// Whether it has a status subresource.
    pub has_status: bool,
}

impl Served {
    /// Where a cache's kind is served in `api_version`, as far as its informer has found out.
    pub fn of(cache: &Cache, api_version: &str) -> Self {
        let plural = cache.plural.lock().clone().unwrap_or_else(|| kinds::plural(&cache.resource.kind));
        Self {
            root: root(api_version),
            plural,
            short_names: cache.short_names.lock().clone(),
            scope: cache.scope().unwrap_or_default(),
            has_status: cache.has_status(),
        }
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
        let has_status = list.resources.iter().any(|it| it.name.strip_suffix("/status") == Some(&found.name));
        let short_names = found.short_names.clone().unwrap_or_default();
        Ok(Served { root, plural: found.name.clone(), short_names, scope, has_status })
    }

    /// The apiVersion and the name of every kind that can be watched and patched. A group that fails is left out.
    pub async fn all_kinds(&self) -> Result<Vec<(String, String)>, RequestError> {
        let get = async |path: &str| self.exchange(http::Method::GET, path, None, &[], MAX_DOCUMENT).await;
        let groups: APIGroupList = serde_json::from_str(&get("/apis").await?).map_err(|_| RequestError::Malformed)?;
        let versions = groups.groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        let mut all = Vec::<(String, String)>::new();
        for api_version in std::iter::once("v1".to_owned()).chain(versions).collect::<Vec<_>>() {
            let list = get(&root(&api_version))
                .await
                .ok()
                .and_then(|text| serde_json::from_str::<APIResourceList>(&text).ok());
            for resource in list.into_iter().flat_map(|list| list.resources) {
                let is_known = |(other, kind): &(String, String)| {
                    *kind == resource.kind && kinds::group(other) == kinds::group(&api_version)
                };
                if can_be_watched(&resource)
                    && resource.verbs.iter().any(|verb| verb == "patch")
                    && !all.iter().any(is_known)
                {
                    all.push((api_version.clone(), resource.kind));
                }
            }
        }
        Ok(all)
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
