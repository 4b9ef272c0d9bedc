//! Reads from the host's caches, for the kinds that a watch's `reads` grants.

use std::fmt;
use std::marker::PhantomData;

use crate::{Error, Object, Result, backend};

/// The host's caches, from [`Event::cache`](crate::Event::cache).
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// fn in_production(event: &Event) -> Result<bool> {
///     let Some(name) = event.object().namespace() else { return Ok(false) };
///     let namespace = event.cache().get("v1", "Namespace", None, &name)?;
///     Ok(namespace.and_then(|namespace| namespace.label("stage")).as_deref() == Some("production"))
/// }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Cache<'call>(PhantomData<&'call ()>);

impl<'call> Cache<'call> {
    pub(crate) fn new() -> Self {
        Self(PhantomData)
    }

    /// One object, or none where it does not exist.
    pub fn get(
        self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Object<'call>>, CacheError> {
        let found = backend::get(api_version, kind, namespace, name);
        Ok(found.map_err(|refusal| CacheError::new(api_version, kind, namespace, refusal))?.map(Object::new))
    }

    /// The objects that meet every condition of `query`, by namespace and name.
    pub fn find(self, query: &Query<'_>) -> Result<Vec<Object<'call>>, CacheError> {
        let found = backend::find(query)
            .map_err(|refusal| CacheError::new(query.api_version, query.kind, query.namespace, refusal))?;
        Ok(found.into_iter().map(Object::new).collect())
    }

    /// The objects whose selector matches the labels of `target`, by namespace and name.
    pub fn selecting(self, search: &Selecting<'_>, target: &Object<'_>) -> Result<Vec<Object<'call>>, CacheError> {
        let found = backend::selecting(search, &target.handle)
            .map_err(|refusal| CacheError::new(search.api_version, search.kind, search.namespace, refusal))?;
        Ok(found.into_iter().map(Object::new).collect())
    }

    /// The objects that have a reference to `target` at `path`, in every namespace that is granted, by namespace and
    /// name. The path may hold `*`, and the host indexes it on first use.
    ///
    /// A reference is `{name, namespace?, kind?}`, where empty and null count as absent. Its namespace defaults to its
    /// referrer's. Namespaces are compared only if the reference and `target` both have one.
    ///
    /// ```
    /// # use kube_rewire_sdk::prelude::*;
    /// fn bindings_of_account(event: &Event) -> Result<Vec<Request>> {
    ///     let rbac = "rbac.authorization.k8s.io/v1";
    ///     let bindings = event.cache().referring(rbac, "RoleBinding", "/subjects/*", event.object())?;
    ///     Ok(bindings.iter().map(Object::request).collect())
    /// }
    /// ```
    pub fn referring(
        self,
        api_version: &str,
        kind: &str,
        path: &str,
        target: &Object<'_>,
    ) -> Result<Vec<Object<'call>>, CacheError> {
        let found = backend::referring(api_version, kind, path, &target.handle)
            .map_err(|refusal| CacheError::new(api_version, kind, None, refusal))?;
        Ok(found.into_iter().map(Object::new).collect())
    }
}

/// What [`Cache::find`] looks for. A name means something only within its namespace, so most searches need one.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// fn users_of_secret(event: &Event) -> Result<Vec<Request>> {
///     let secret = event.object();
///     let namespace = secret.namespace();
///     let query = Query::new("v1", "Pod")
///         .namespace(namespace.as_deref())
///         .labels("tier in (web,api)")
///         .field("/spec/volumes/*/secret/secretName", secret.name());
///     Ok(event.cache().find(&query)?.iter().map(Object::request).collect())
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Query<'a> {
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) namespace: Option<&'a str>,
    pub(crate) labels: Option<&'a str>,
    pub(crate) fields: Vec<(String, String)>,
}

impl<'a> Query<'a> {
    /// Every object of a kind, in every namespace that is granted.
    pub fn new(api_version: &'a str, kind: &'a str) -> Self {
        Self { api_version, kind, namespace: None, labels: None, fields: Vec::new() }
    }

    /// Only in this namespace. None means all that are granted.
    pub fn namespace(self, namespace: impl Into<Option<&'a str>>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Only those that match this selector, in kubectl's syntax.
    pub fn labels(self, selector: &'a str) -> Self {
        Self { labels: Some(selector), ..self }
    }

    /// Only those with the string `value` at `path`, which may hold `*`. The host indexes the path on first use.
    pub fn field(mut self, path: &str, value: impl Into<String>) -> Self {
        self.fields.push((path.to_owned(), value.into()));
        self
    }
}

/// What [`Cache::selecting`] looks for: objects that hold a LabelSelector, or a plain map as a Service does.
///
/// An absent or null selector matches nothing. A malformed one matches everything, and the host logs it.
///
/// ```
/// # use kube_rewire_sdk::{Selecting, prelude::*};
/// fn services_of_pod(event: &Event) -> Result<Vec<Request>> {
///     let namespace = event.object().namespace();
///     let search = Selecting::new("v1", "Service", "/spec/selector")
///         .namespace(namespace.as_deref())
///         .empty_selects(false);
///     let mut requests = Vec::new();
///     for pod in event.objects() {
///         requests.extend(event.cache().selecting(&search, pod)?.iter().map(Object::request));
///     }
///     Ok(requests)
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Selecting<'a> {
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) namespace: Option<&'a str>,
    pub(crate) path: &'a str,
    pub(crate) empty_selects: bool,
}

impl<'a> Selecting<'a> {
    /// The objects of a kind that have their selectors at `path`, in every namespace that is granted. The path may hold
    /// `*`, and the host indexes it on first use.
    pub fn new(api_version: &'a str, kind: &'a str, path: &'a str) -> Self {
        Self { api_version, kind, namespace: None, path, empty_selects: true }
    }

    /// Only in this namespace. None means all that are granted.
    pub fn namespace(self, namespace: impl Into<Option<&'a str>>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Whether a selector with no requirement matches all labels, as it does by default, or none, as a Service's does.
    pub fn empty_selects(self, empty_selects: bool) -> Self {
        Self { empty_selects, ..self }
    }
}

/// What the watch lets a plugin read, for [`Mapper::validate`](crate::Mapper::validate) and its twin to check.
#[derive(Debug)]
pub struct Grants(pub(crate) ());

impl Grants {
    /// Fails, with the entry to add, unless the watch's `reads` lists this kind.
    pub fn require(&self, api_version: &str, kind: &str) -> Result<()> {
        match backend::find(&Query::new(api_version, kind)) {
            Err((CacheErrorKind::NotGranted, _)) => Err(Error::new(format!(
                "the plugin reads {kind}, which is not granted: \
                 add {{apiVersion: {api_version}, kind: {kind}}} to the watch's `reads`"
            ))),
            _ => Ok(()),
        }
    }
}

/// Why the host refused a read, and any words of its own.
pub(crate) type Refusal = (CacheErrorKind, String);

/// A read that failed. The message names the kind, and the remedy where there is one.
///
/// ```
/// # use kube_rewire_sdk::{CacheErrorKind, prelude::*};
/// fn all_routes(event: &Event) -> Result<Vec<Request>> {
///     match event.cache().find(&Query::new("route.openshift.io/v1", "Route")) {
///         Err(error) if error.kind() == CacheErrorKind::KindMissing => Ok(Vec::new()),
///         found => Ok(found?.iter().map(Object::request).collect()),
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct CacheError {
    kind: CacheErrorKind,
    message: String,
}

/// Why a read failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CacheErrorKind {
    /// The watch's `reads` does not list this kind, or this namespace.
    NotGranted,
    /// The read is optional, and the cluster does not serve this kind.
    KindMissing,
    /// The cache has not synced.
    Unavailable,
    /// A malformed path or selector.
    Invalid,
    /// Anything else.
    Other,
}

impl CacheError {
    fn new(api_version: &str, kind: &str, namespace: Option<&str>, (reason, detail): Refusal) -> Self {
        let why = match reason {
            CacheErrorKind::NotGranted => "it is not granted; add it to the watch's `reads`",
            CacheErrorKind::KindMissing => "the cluster does not serve this kind",
            CacheErrorKind::Unavailable => "its cache has not synced",
            CacheErrorKind::Invalid | CacheErrorKind::Other => &detail,
        };
        let place = namespace.map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default();
        Self { kind: reason, message: format!("cannot read {api_version} {kind}{place}: {why}") }
    }

    pub(crate) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// Why the read failed.
    pub fn kind(&self) -> CacheErrorKind {
        self.kind
    }
}

impl fmt::Display for CacheError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for CacheError {}
