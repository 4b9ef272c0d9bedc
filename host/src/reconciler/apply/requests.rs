//! The requests of the write path. Each carries the uid or the resourceVersion that makes it safe.

use std::sync::Arc;

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use kube_rewire_core::cache::Cache;
use kube_rewire_core::controller::apply::{Step, merged, slug};
use kube_rewire_core::object::{Key, Object, Resource};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::config::Controller;
use crate::k8s::{Cluster, RequestError, Served};

const MAX_OBJECT: usize = 8 << 20;
const MAX_PAGE: usize = 64 << 20;
const PAGE_OBJECTS: usize = 250;
/// The most objects of one list.
const MAX_LISTED: usize = 1_000_000;
/// No object has this version. An apply that names it creates an object that is absent, and fails on one that exists.
///
/// A POST would do the same, but its fields would belong to an `Update` entry, and no later apply would remove them.
const NO_VERSION: &str = "1";
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

/// Sends one controller's writes.
#[derive(Clone)]
pub struct Api {
    /// With none, an apply gives a guess at its result.
    cluster: Option<Arc<Cluster>>,
    field_manager: String,
    /// The user to impersonate.
    user: Option<String>,
}

/// Where the objects of one kind are.
pub struct Collection {
    served: Served,
    resource: Resource,
}

impl Collection {
    pub fn new(served: Served, api_version: &str, kind: &str) -> Self {
        Self { served, resource: Resource::new(api_version, kind) }
    }

    pub fn of(cache: &Cache) -> Self {
        Self::in_version(cache, &cache.resource.api_version)
    }

    pub fn in_version(cache: &Cache, api_version: &str) -> Self {
        Self::new(Served::of(cache, api_version), api_version, &cache.resource.kind)
    }

    fn url(&self, key: &Key) -> String {
        let namespace = key.namespace().map(encoded);
        format!("{}/{}", self.served.url(namespace.as_deref()), encoded(key.name()))
    }

    fn admit(&self, text: &str) -> Result<Object, RequestError> {
        Object::admit(text.trim_start(), &self.resource).map(|(object, _)| object).map_err(|_| RequestError::Malformed)
    }
}

impl Api {
    pub fn new(cluster: Option<Arc<Cluster>>, controller: &Controller) -> Self {
        let user = controller.service_account.as_ref().map(|account| account.user());
        Self { cluster, user, ..Self::as_host(None, &controller.name) }
    }

    /// With the credentials of the connection itself.
    pub fn as_host(cluster: Option<Arc<Cluster>>, controller: &str) -> Self {
        Self { cluster, field_manager: format!("kube-rewire/{}", slug(controller)), user: None }
    }

    /// A forced apply to just the state that `step` was judged on.
    pub async fn apply(&self, step: &Step, is_dry_run: bool) -> Result<Object, RequestError> {
        let collection = Collection::in_version(&step.cache, &step.api_version);
        if self.cluster.is_none() {
            return collection.admit(&merged(step.existing.as_ref(), &step.body).to_string());
        }
        let mut body = step.body.clone();
        body["metadata"]["resourceVersion"] =
            step.existing.as_ref().map_or(NO_VERSION.into(), Object::resource_version).into();
        if let Some(existing) = &step.existing {
            body["metadata"]["uid"] = existing.uid().into();
        }
        let subresource = if step.is_status() { "/status" } else { "" };
        let dry_run = if is_dry_run { "&dryRun=All" } else { "" };
        let url = format!(
            "{}{subresource}?force=true&fieldManager={}{dry_run}",
            collection.url(&step.key),
            encoded(&self.field_manager)
        );
        collection.admit(&self.send(Method::PATCH, &url, "application/apply-patch+yaml", as_yaml(&body)).await?)
    }

    /// The object as the server has it now.
    pub async fn get(&self, collection: &Collection, key: &Key) -> Result<Option<Object>, RequestError> {
        match self.send(Method::GET, &collection.url(key), "application/json", String::new()).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            answer => collection.admit(&answer?).map(Some),
        }
    }

    pub async fn merge_patch(&self, collection: &Collection, key: &Key, patch: &Value) -> Result<Object, RequestError> {
        let url = format!("{}?fieldManager={}", collection.url(key), encoded(&self.field_manager));
        collection.admit(&self.send(Method::PATCH, &url, "application/merge-patch+json", patch.to_string()).await?)
    }

    /// Deletes just this state of `object`.
    pub async fn delete(&self, collection: &Collection, object: &Object) -> Result<(), RequestError> {
        let preconditions = json!({"uid": object.uid(), "resourceVersion": object.resource_version()});
        let options = json!({"preconditions": preconditions, "propagationPolicy": "Background"});
        self.send(Method::DELETE, &collection.url(object.key()), "application/json", options.to_string())
            .await
            .map(drop)
    }

    /// The metadata of the objects that have these labels, from the server.
    pub async fn list(
        &self,
        collection: &Collection,
        namespace: Option<&str>,
        labels: &str,
    ) -> Result<Vec<Object>, RequestError> {
        #[derive(Deserialize)]
        struct Page {
            items: Option<Vec<Box<RawValue>>>,
            metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta,
        }
        let resource = Resource { metadata_only: true, ..collection.resource.clone() };
        let (mut objects, mut token) = (Vec::new(), String::new());
        while objects.len() < MAX_LISTED {
            let query = format!("labelSelector={}&limit={PAGE_OBJECTS}&continue={}", encoded(labels), encoded(&token));
            let request = self.request(Method::GET, &format!("{}?{query}", collection.served.url(namespace)));
            let request = request
                .header(ACCEPT, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json");
            let page: Page = serde_json::from_str(&self.fetch(request, String::new(), MAX_PAGE).await?)
                .map_err(|_| RequestError::Malformed)?;
            for item in page.items.into_iter().flatten() {
                objects.push(Object::admit(item.get(), &resource).map_err(|_| RequestError::Malformed)?.0);
            }
            token = page.metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok(objects);
            }
        }
        Err(RequestError::TooLarge(MAX_PAGE))
    }

    pub fn is_offline(&self) -> bool {
        self.cluster.is_none()
    }

    /// Looks again whether a kind has a status subresource. Its CRD may have gained one.
    pub async fn rediscover(&self, cache: &Cache) {
        if let Some(cluster) = &self.cluster
            && let Ok(served) = cluster.discover(&cache.resource.api_version, &cache.resource.kind).await
        {
            cache.set_has_status(served.has_status);
        }
    }

    async fn send(&self, method: Method, url: &str, media_type: &str, body: String) -> Result<String, RequestError> {
        self.fetch(self.request(method, url).header(CONTENT_TYPE, media_type), body, MAX_OBJECT).await
    }

    fn request(&self, method: Method, url: &str) -> http::request::Builder {
        let request = http::Request::builder().method(method).uri(url);
        self.user.iter().fold(request, |request, user| request.header("impersonate-user", user))
    }

    async fn fetch(&self, request: http::request::Builder, body: String, limit: usize) -> Result<String, RequestError> {
        let cluster = self.cluster.as_ref().ok_or_else(|| RequestError::Broken("there is no cluster".into()))?;
        let request = request.body(body.into_bytes()).map_err(|error| RequestError::Broken(error.to_string()))?;
        // Unboxed, this future would add its size to every run's.
        Box::pin(cluster.fetch(request, limit)).await
    }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ENCODED).to_string()
}

/// The server reads an apply as YAML, which refuses or alters some characters that JSON leaves as they are.
fn as_yaml(body: &Value) -> String {
    let mut text = String::new();
    for c in body.to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                text += &format!("\\u{:04x}", c as u32);
            }
            _ => text.push(c),
        }
    }
    text
}
