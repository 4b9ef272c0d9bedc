//! What a reconciler in the same program can reach: the cluster, and its controller's caches.

use std::sync::Arc;

use kube_rewire_core::cache::{Cache, Query};
use kube_rewire_core::controller::apply::{Desired, MAX_REPLY};
use kube_rewire_core::object::{self, Key, Object, Path, PathError};
use kube_rewire_core::reads::{self, Read, Session, Target, Tracker};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio_util::sync::CancellationToken;

use super::reader::{Reader, StartInformer};
use super::{Error, Write};
use crate::k8s::Cluster;

/// A reconciler's access to the cluster, and to the kinds that its controller watches or reads.
///
/// The caches are at least as new as the events behind the run. They show the key's earlier writes only if those
/// were reported with [`Self::wrote`]. Each read joins the key's read set, for `watchReads` and `rewire audit`.
///
/// Under `reads: [{kind: "*"}]`, the first read of a kind blocks until that has synced. On a runtime of one thread it
/// gives [`ReadError::Unavailable`] instead.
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
pub struct Context {
    cluster: Arc<Cluster>,
    reader: Reader,
    desired: Arc<Mutex<Desired>>,
    runtime: Handle,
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
    select: Option<Vec<String>>,
}

impl Context {
    pub(crate) fn new(
        cluster: Arc<Cluster>,
        tracker: Arc<Tracker>,
        start: Option<Box<StartInformer>>,
        stopping: CancellationToken,
    ) -> Self {
        let reader = Reader { tracker, start: start.map(Into::into), session: None };
        Self { cluster, reader, desired: Arc::default(), runtime: Handle::current(), stopping }
    }

    pub(crate) fn for_run(&self, session: Arc<Session>) -> Self {
        let mut own = self.clone();
        own.reader.session = Some(session);
        own.desired = Arc::default();
        own
    }

    /// A client with the host's credentials. Take a new one for each run: they may be rotated.
    pub fn client(&self) -> kube::Client {
        self.cluster.client()
    }

    /// The cached `for` object. None is no proof of a delete: the object may have left a selector.
    pub fn object<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>, ReadError> {
        cached(&self.reader, key, true)?.map(|object| decode(&object, None)).transpose()
    }

    /// A cached object of any kind that the controller watches or reads.
    pub fn get<T: DeserializeOwned>(&self, api_version: &str, kind: &str, key: &Key) -> Result<Option<T>, ReadError> {
        Ok(self.read((api_version, kind), Target::Get(key.clone()), None)?.pop())
    }

    /// As [`Self::get`], and the object has only these paths, its `apiVersion` and `kind`, and its metadata's `name`,
    /// `namespace` and `uid`. A change elsewhere in it then wakes nothing. A path may not hold `*`.
    pub fn select<T: DeserializeOwned>(
        &self,
        api_version: &str,
        kind: &str,
        key: &Key,
        paths: &[&str],
    ) -> Result<Option<T>, ReadError> {
        let paths = paths.iter().map(|path| (*path).to_owned()).collect();
        Ok(self.read((api_version, kind), Target::Get(key.clone()), Some(paths))?.pop())
    }

    /// Reports a write of this run. The key's next run waits until the caches show it.
    ///
    /// It fails if the metadata has no name, or no resourceVersion where one is needed.
    pub fn wrote(&self, write: Write) -> Result<(), Error> {
        let write = write.checked()?;
        self.reader.session.iter().for_each(|session| session.wrote([write.clone()]));
        Ok(())
    }

    /// Says that these are all the objects that should exist for this key. A second call replaces the first.
    ///
    /// If the run succeeds, the host applies each, and prunes the key's other children. With no call it leaves the
    /// children alone, and with an empty list it removes them all. Their kinds must be in the controller's `children`.
    /// For children of several types, pass `serde_json::Value`s.
    ///
    /// ```
    /// use kube_rewire::{Action, Context, Error, Request};
    /// use serde_json::json;
    ///
    /// async fn reconcile(request: Request, context: Context) -> Result<Action, Error> {
    ///     let name = request.key.name();
    ///     context.children([json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})])?;
    ///     context.status(json!({"account": name}))?;
    ///     Ok(Action::Done)
    /// }
    /// ```
    pub fn children<T: Serialize>(&self, children: impl IntoIterator<Item = T>) -> Result<(), Error> {
        self.desired.lock().children = Some(encode(&Vec::from_iter(children))?);
        Ok(())
    }

    /// Says what the key's object should have as its status. The host writes it last, if the run succeeds.
    pub fn status(&self, status: impl Serialize) -> Result<(), Error> {
        self.desired.lock().status = Some(encode(&status)?);
        Ok(())
    }

    /// Starts a search among the cached objects of a kind that the controller watches or reads.
    pub fn find<'a>(&'a self, api_version: &'a str, kind: &'a str) -> Search<'a> {
        let (namespace, labels, fields, select) = Default::default();
        Search { context: self, api_version, kind, namespace, labels, fields, select }
    }

    /// Ends once the controller is stopping. A long reconcile can use it to finish early.
    pub async fn stopping(&self) {
        self.stopping.cancelled().await;
    }

    pub(crate) fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    pub(super) fn reader(&self) -> &Reader {
        &self.reader
    }

    pub(super) fn take_desired(&self) -> Desired {
        std::mem::take(&mut self.desired.lock())
    }

    fn read<T: DeserializeOwned>(
        &self,
        (api_version, kind): (&str, &str),
        target: Target,
        select: Option<Vec<String>>,
    ) -> Result<Vec<T>, ReadError> {
        let paths = select.map(|paths| paths.into_iter().map(Path::parse_exact).collect()).transpose();
        let paths = paths.map_err(|error: PathError| ReadError::Invalid(error.to_string()))?;
        let mut read = Read { paths, takes_any_cache: true, ..Read::new(api_version, kind, target) };
        let starting = self.reader.prepare(&read);
        if !starting.is_empty() && self.runtime.runtime_flavor() == RuntimeFlavor::MultiThread && may_block() {
            tokio::task::block_in_place(|| self.runtime.block_on(Reader::wait_for(&starting)));
        }
        let objects = match self.reader.read(&mut read) {
            // A task that outlives its run may go on reading.
            Err(reads::ReadError::RunIsOver) => self.reader.tracker.read(&mut read),
            answer => answer,
        };
        let objects = objects.map_err(|error| refusal(error, describe(api_version, kind, read.namespace())))?;
        objects.iter().map(|object| decode(object, read.paths.as_deref())).collect()
    }
}

/// The `for` object. With `is_tracked` it joins the run's read set.
pub(super) fn cached(reader: &Reader, key: &Key, is_tracked: bool) -> Result<Option<Object>, ReadError> {
    let Reader { tracker, session, .. } = reader;
    let tracked = session.as_ref().filter(|_| is_tracked).map(|session| session.read_target(key));
    let object = tracked.filter(|it| !matches!(it, Err(reads::ReadError::RunIsOver)));
    object.unwrap_or_else(|| tracker.target(key)).map_err(|error| {
        let what = |cache: Arc<Cache>| describe(&cache.resource.api_version, &cache.resource.kind, key.namespace());
        refusal(error, tracker.targets().map(what).unwrap_or_default())
    })
}

fn encode(value: &impl Serialize) -> Result<String, Error> {
    let text = Some(serde_json::to_string(value)?).filter(|text| text.len() <= MAX_REPLY);
    text.ok_or_else(|| Error::of_reply(format_args!("it is larger than {} MiB", MAX_REPLY >> 20)))
}

fn may_block() -> bool {
    Handle::try_current().map_or(true, |current| current.runtime_flavor() == RuntimeFlavor::MultiThread)
}

fn refusal(error: reads::ReadError, what: String) -> ReadError {
    match error {
        reads::ReadError::NotGranted | reads::ReadError::Partial => ReadError::NotCached(what),
        reads::ReadError::KindMissing => ReadError::KindMissing(what),
        reads::ReadError::Unavailable | reads::ReadError::RunIsOver => ReadError::Unavailable(what),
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

    /// Gives each object with only the paths that are selected, as [`Context::select`] does. It may be repeated.
    pub fn select(mut self, path: impl Into<String>) -> Self {
        self.select.get_or_insert_default().push(path.into());
        self
    }

    /// The objects that meet every condition, by namespace and name.
    pub fn all<T: DeserializeOwned>(self) -> Result<Vec<T>, ReadError> {
        let query = Query::parse(self.namespace, &self.labels, self.fields)
            .map_err(|error| ReadError::Invalid(error.to_string()))?;
        self.context.read((self.api_version, self.kind), Target::List(query), self.select)
    }
}

fn describe(api_version: &str, kind: &str, namespace: Option<&str>) -> String {
    format!("{kind} ({api_version}){}", namespace.map(|name| format!(" in {name}")).unwrap_or_default())
}

fn decode<T: DeserializeOwned>(object: &Object, paths: Option<&[Path]>) -> Result<T, ReadError> {
    let selected = paths.map(|paths| object::select(object.text(), paths));
    let text = selected.as_deref().unwrap_or(object.text());
    let decoded = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text));
    decoded.map_err(|error| ReadError::Decode(format!("{} {}: {error}", object.kind(), object.key())))
}
