//! What a reconciler in the same program can reach: the cluster, and its controller's caches.

use std::convert::Infallible;
use std::sync::Arc;

use kube_rewire_core::cache::{Grant, IndexUser, Query, ReadDenied};
use kube_rewire_core::object::{Key, Object, Resource};
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use crate::k8s::Cluster;

/// A reconciler's access to the cluster, and to the kinds that its controller watches or reads.
///
/// The caches are at least as new as the events behind the run. They do not yet show the reconciler's own writes.
///
/// ```
/// use k8s_openapi::api::core::v1::{Node, Pod};
/// use kube_rewire::{Action, Context, Error, Key, Request};
///
/// async fn reconcile(request: Request, context: Context) -> Result<Action, Error> {
///     let Some(pod) = context.object::<Pod>(&request.key)? else { return Ok(Action::Done) };
///     if let Some(name) = pod.spec.and_then(|spec| spec.node_name) {
///         let node: Option<Node> = context.get("v1", "Node", &Key::new(None, &name)?)?;
///         println!("the node of {} exists: {}", request.key, node.is_some());
///     }
///     Ok(Action::Done)
/// }
/// ```
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    cluster: Arc<Cluster>,
    /// The `for` cache comes first.
    caches: Vec<Grant>,
    index_user: IndexUser,
    stopping: CancellationToken,
}

/// Why a cache cannot answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The controller neither watches nor reads this kind, or not in this namespace.
    #[error("the controller neither watches nor reads {0}; add it to `reads`")]
    NotCached(String),
    /// The kind is optional, and the cluster does not serve it.
    #[error("the cluster does not serve {0}")]
    KindMissing(String),
    /// The cache has not synced, or the server forbids a namespace that the read covers.
    #[error("the cache of {0} has not synced")]
    Unavailable(String),
    /// A path or a selector is malformed.
    #[error("{0}")]
    Invalid(String),
    /// An object does not fit the type that was asked for.
    #[error("cannot decode {0}")]
    Decode(String),
}

/// Conditions on the cached objects of one kind. Each path is indexed on its first use.
///
/// ```
/// use k8s_openapi::api::core::v1::Pod;
/// use kube_rewire::{Context, ReadError};
///
/// fn users_of_secret(context: &Context, namespace: &str, name: &str) -> Result<Vec<Pod>, ReadError> {
///     context.find("v1", "Pod").namespace(namespace).field("/spec/volumes/*/secret/secretName", name).all()
/// }
/// ```
#[must_use]
pub struct Search<'a> {
    context: &'a Context,
    api_version: &'a str,
    kind: &'a str,
    namespace: Option<String>,
    labels: String,
    fields: Vec<(String, String)>,
}

impl Context {
    pub(crate) fn new(cluster: Arc<Cluster>, caches: Vec<Grant>, stopping: CancellationToken) -> Self {
        Self(Arc::new(Inner { cluster, caches, index_user: IndexUser::default(), stopping }))
    }

    /// A client with the host's credentials. Take a new one for each run: they may be rotated.
    pub fn client(&self) -> kube::Client {
        self.0.cluster.client()
    }

    /// The cached `for` object. None is no proof of a delete: the object may have left a selector.
    pub fn object<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>, ReadError> {
        self.cached(key)?.as_ref().map(decode).transpose()
    }

    /// A cached object of any kind that the controller watches or reads.
    pub fn get<T: DeserializeOwned>(&self, api_version: &str, kind: &str, key: &Key) -> Result<Option<T>, ReadError> {
        let caches = self.caches(api_version, kind, key.namespace())?;
        caches.iter().find_map(|grant| grant.cache.get(key)).as_ref().map(decode).transpose()
    }

    /// Starts a search among the cached objects of a kind that the controller watches or reads.
    pub fn find<'a>(&'a self, api_version: &'a str, kind: &'a str) -> Search<'a> {
        Search { context: self, api_version, kind, namespace: None, labels: String::new(), fields: Vec::new() }
    }

    /// Ends once the controller is stopping. A long reconcile can use it to finish early.
    pub async fn stopping(&self) {
        self.0.stopping.cancelled().await;
    }

    pub(super) fn cached(&self, key: &Key) -> Result<Option<Object>, ReadError> {
        let Some(Grant { cache, .. }) = self.0.caches.first() else { return Ok(None) };
        if cache.lacks(key.namespace()) {
            let Resource { api_version, kind, .. } = &cache.resource;
            return Err(ReadError::Unavailable(describe(api_version, kind, key.namespace())));
        }
        Ok(cache.get(key))
    }

    /// Every cache of the kind, as selectors may split it among several. Whole objects go before metadata.
    fn caches(&self, api_version: &str, kind: &str, namespace: Option<&str>) -> Result<Vec<&Grant>, ReadError> {
        let covers = |grant: &&Grant| {
            grant.cache.resource.is(api_version, kind) && grant.cache.resource.covers_namespace(namespace)
        };
        let (metadata, whole): (Vec<_>, Vec<_>) =
            self.0.caches.iter().filter(covers).partition(|grant| grant.cache.resource.metadata_only);
        let caches = if whole.is_empty() { metadata } else { whole };
        let what = || describe(api_version, kind, namespace);
        if caches.is_empty() {
            return Err(ReadError::NotCached(what()));
        }
        caches.iter().try_for_each(|grant| grant.check_readable(namespace)).map(|()| caches).map_err(|denied| {
            match denied {
                ReadDenied::NotGranted => ReadError::NotCached(what()),
                ReadDenied::KindMissing => ReadError::KindMissing(what()),
                ReadDenied::Unavailable => ReadError::Unavailable(what()),
            }
        })
    }
}

impl Search<'_> {
    /// Only objects in this namespace.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = Some(namespace.into()).filter(|namespace| !namespace.is_empty());
        self
    }

    /// Only objects that match this selector, in kubectl's syntax.
    pub fn labels(mut self, selector: impl Into<String>) -> Self {
        self.labels = selector.into();
        self
    }

    /// Only objects that hold the string `value` at `path`, which may hold `*`.
    pub fn field(mut self, path: impl Into<String>, value: impl Into<String>) -> Self {
        self.fields.push((path.into(), value.into()));
        self
    }

    /// The objects that meet every condition, by namespace and name.
    pub fn all<T: DeserializeOwned>(self) -> Result<Vec<T>, ReadError> {
        let query = Query::parse(self.namespace, &self.labels, self.fields)
            .map_err(|error| ReadError::Invalid(error.to_string()))?;
        let mut found = Vec::new();
        for grant in self.context.caches(self.api_version, self.kind, query.namespace.as_deref())? {
            let Ok(objects) = grant.cache.search(&query, &self.context.0.index_user).finish(|| Ok::<_, Infallible>(()));
            found.extend(objects);
        }
        found.sort_by(|a, b| a.key().cmp(b.key()));
        found.dedup_by(|a, b| a.key() == b.key());
        found.iter().map(decode).collect()
    }
}

fn describe(api_version: &str, kind: &str, namespace: Option<&str>) -> String {
    format!("{kind} ({api_version}){}", namespace.map(|name| format!(" in {name}")).unwrap_or_default())
}

fn decode<T: DeserializeOwned>(object: &Object) -> Result<T, ReadError> {
    let decoded = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(object.text()));
    decoded.map_err(|error| ReadError::Decode(format!("{} {}: {error}", object.kind(), object.key())))
}
