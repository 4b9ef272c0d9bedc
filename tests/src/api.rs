//! Reads and writes objects as the cluster's admin.

use futures::{StreamExt, stream};
use http::Method;
use http::header::CONTENT_TYPE;
use rewire_harness::ControlPlane;
use serde_json::{Value, json};

use crate::kinds::{CRD, Kind};
use crate::wait::PATIENCE;
use crate::{RUNTIME, eventually, merged};

const PARALLEL_WRITES: usize = 8;

/// A client for the objects of one namespace, and for those that have none.
#[derive(Clone)]
pub struct Api {
    client: reqwest::Client,
    url: String,
    token: String,
    namespace: String,
}

/// An HTTP client that trusts the control plane and goes straight to it.
pub(crate) fn client_for(plane: &ControlPlane) -> reqwest::Client {
    let authority = reqwest::Certificate::from_pem(&std::fs::read(plane.authority()).unwrap()).unwrap();
    let _runtime = RUNTIME.enter();
    reqwest::Client::builder().tls_certs_only([authority]).no_proxy().build().unwrap()
}

impl Api {
    pub(crate) fn new(plane: &ControlPlane, namespace: &str) -> Self {
        let token = plane.admin().token.clone();
        Self { client: client_for(plane), url: plane.url(), token, namespace: namespace.to_owned() }
    }

    /// The namespace's name.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// A client for another namespace.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.to_owned(), ..self.clone() }
    }

    /// Creates an object with these fields, and returns it as it is stored.
    #[track_caller]
    pub fn create(&self, kind: Kind, name: &str, fields: Value) -> Value {
        RUNTIME.block_on(self.post(kind, name, fields)).unwrap()
    }

    /// Creates an object with the same fields under each name.
    #[track_caller]
    pub fn create_all(&self, kind: Kind, names: &[String], fields: &Value) {
        let writes = stream::iter(names).map(|name| self.post(kind, name, fields.clone()));
        let results = writes.buffer_unordered(PARALLEL_WRITES).map(|result| result.map(drop));
        RUNTIME.block_on(results.collect::<Vec<_>>()).into_iter().collect::<Result<(), _>>().unwrap();
    }

    /// Reads an object.
    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Value {
        self.call(Method::GET, kind, name, None).unwrap()
    }

    /// Reads an object, if it exists.
    #[track_caller]
    pub fn find(&self, kind: Kind, name: &str) -> Option<Value> {
        self.call(Method::GET, kind, name, None).inspect_err(|error| assert!(error.starts_with("404"), "{error}")).ok()
    }

    /// Deletes an object with this `propagationPolicy`.
    #[track_caller]
    pub fn delete_with(&self, kind: Kind, name: &str, policy: &str) {
        self.call(Method::DELETE, kind, name, Some(json!({"propagationPolicy": policy}))).unwrap();
    }

    /// Reads all objects of a kind.
    #[track_caller]
    pub fn list(&self, kind: Kind) -> Vec<Value> {
        let mut list = RUNTIME.block_on(self.send(Method::GET, kind.collection(&self.namespace), None)).unwrap();
        serde_json::from_value(list["items"].take()).unwrap()
    }

    /// Applies a merge patch, and returns the object.
    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, patch: Value) -> Value {
        self.call(Method::PATCH, kind, name, Some(patch)).unwrap()
    }

    /// Applies the same merge patch to each of the names.
    #[track_caller]
    pub fn patch_all(&self, kind: Kind, names: &[String], patch: &Value) {
        let path = |name: &String| format!("{}/{name}", kind.collection(&self.namespace));
        let writes = stream::iter(names).map(|name| self.send(Method::PATCH, path(name), Some(patch.clone())));
        let results = writes.buffer_unordered(PARALLEL_WRITES).map(|result| result.map(drop));
        RUNTIME.block_on(results.collect::<Vec<_>>()).into_iter().collect::<Result<(), _>>().unwrap();
    }

    /// Applies a merge patch to the status, and returns the object.
    #[track_caller]
    pub fn patch_status(&self, kind: Kind, name: &str, status: Value) -> Value {
        self.patch(kind, &format!("{name}/status"), json!({"status": status}))
    }

    /// Deletes an object, or starts to if it has a finalizer.
    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        self.call(Method::DELETE, kind, name, None).unwrap();
    }

    /// Applies a merge patch, or with none deletes the object. One that does not exist is no error.
    #[track_caller]
    pub fn patch_or_delete_if_present(&self, kind: Kind, name: &str, patch: Option<Value>) {
        let method = if patch.is_some() { Method::PATCH } else { Method::DELETE };
        if let Err(error) = self.call(method, kind, name, patch) {
            assert!(error.starts_with("404"), "{error}");
        }
    }

    /// Installs a CRD that takes any fields, and waits until it is served.
    #[track_caller]
    pub fn define(&self, kind: Kind) {
        let (group, version) = kind.api_version.split_once('/').expect("a custom kind has a group");
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let spec = json!({
            "group": group,
            "scope": if kind.namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [
                {"name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema},
            ],
        });
        self.create(CRD, &crd_name(kind), json!({"spec": spec}));
        eventually(|| RUNTIME.block_on(self.send(Method::GET, kind.collection(&self.namespace), None)));
    }

    /// Removes a CRD with its objects, and waits until it is gone.
    #[track_caller]
    pub fn undefine(&self, kind: Kind) {
        self.delete(CRD, &crd_name(kind));
        eventually(|| match self.call(Method::GET, CRD, &crd_name(kind), None) {
            Err(error) if error.starts_with("404") => Ok(()),
            other => Err(format!("the CRD is not gone: {other:?}")),
        });
    }

    fn call(&self, method: Method, kind: Kind, name: &str, body: Option<Value>) -> Result<Value, String> {
        RUNTIME.block_on(self.send(method, format!("{}/{name}", kind.collection(&self.namespace)), body))
    }

    async fn post(&self, kind: Kind, name: &str, fields: Value) -> Result<Value, String> {
        let object = merged(merged(kind.header(), json!({"metadata": {"name": name}})), fields);
        self.send(Method::POST, kind.collection(&self.namespace), Some(object)).await
    }

    async fn send(&self, method: Method, path: String, body: Option<Value>) -> Result<Value, String> {
        let media_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let mut request = self.client.request(method.clone(), format!("{}{path}", self.url));
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, media_type).body(body.to_string());
        }
        let failed = |error| format!("{method} {path}: {error:?}");
        let response = request.bearer_auth(&self.token).timeout(PATIENCE).send().await.map_err(failed)?;
        match response.status() {
            status if status.is_success() => response.json().await.map_err(failed),
            status => Err(format!("{status} for {method} {path}: {}", response.text().await.map_err(failed)?)),
        }
    }
}

fn crd_name(kind: Kind) -> String {
    format!("{}.{}", kind.plural, kind.group())
}
