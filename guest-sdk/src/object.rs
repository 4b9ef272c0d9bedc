//! One Kubernetes object. It stays in the host, and a plugin asks for the parts that it needs.

use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::request::is_key;
use crate::{Error, Json, Request, Result, backend};

/// A snapshot of one object, which cannot outlive the call that got it.
///
/// A path is an RFC 6901 pointer such as `/spec/policies`. A malformed one fails the call, so take paths
/// from settings as [`FieldPath`](crate::settings::FieldPath), which is checked when the plugin loads.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// fn secrets(pod: &Object) -> Result<Vec<Request>> {
///     if pod.field::<String>("/status/phase")?.as_deref() == Some("Succeeded") {
///         return Ok(Vec::new());
///     }
///     Ok(pod.siblings(pod.strings("/spec/volumes/*/secret/secretName")))
/// }
/// ```
///
/// Keeping one for a later call does not compile:
///
/// ```compile_fail
/// # use kube_rewire_sdk::prelude::*;
/// fn keep(event: &Event) -> Option<Object<'static>> {
///     event.cache().get("v1", "Namespace", None, "default").ok()?
/// }
/// ```
pub struct Object<'call> {
    pub(crate) handle: backend::Object,
    call: PhantomData<&'call ()>,
}

impl Object<'_> {
    pub(crate) fn new(handle: backend::Object) -> Self {
        Self { handle, call: PhantomData }
    }

    /// The group and version, such as `apps/v1`.
    pub fn api_version(&self) -> String {
        self.handle.api_version()
    }

    /// The kind, such as `Deployment`.
    pub fn kind(&self) -> String {
        self.handle.kind()
    }

    /// None for a cluster-scoped object.
    pub fn namespace(&self) -> Option<String> {
        self.handle.namespace()
    }

    /// `metadata.name`.
    pub fn name(&self) -> String {
        self.handle.name()
    }

    /// `metadata.uid`.
    pub fn uid(&self) -> String {
        self.handle.uid()
    }

    /// `metadata.resourceVersion`.
    pub fn resource_version(&self) -> String {
        self.handle.resource_version()
    }

    /// None for kinds that keep no generation, such as Namespace.
    pub fn generation(&self) -> Option<i64> {
        self.handle.generation()
    }

    /// Whether `metadata.deletionTimestamp` is set.
    pub fn is_deleting(&self) -> bool {
        self.handle.deleting()
    }

    /// One label's value.
    pub fn label(&self, key: &str) -> Option<String> {
        self.handle.label(key)
    }

    /// One annotation's value.
    pub fn annotation(&self, key: &str) -> Option<String> {
        self.handle.annotation(key)
    }

    /// Decodes the value at `path`; none where it is absent or null. An error names the object and the field.
    pub fn field<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.json(path).map(|json| json.parse()).transpose()
    }

    /// Decodes the whole object. The cost grows with its size, so prefer [`field`](Self::field).
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.field("")?.ok_or_else(|| Error::new(format!("{self} has no content")))
    }

    /// The undecoded value at `path`; none where it is absent or null.
    pub fn json<'a>(&'a self, path: &'a str) -> Option<Json<'a>> {
        let text = self.handle.field(path).filter(|text| text.trim_ascii() != b"null")?;
        Some(Json { object: self, path, text })
    }

    /// Every string at `path`, in which `*` stands for every element or member. Other values are left out.
    pub fn strings(&self, path: &str) -> Vec<String> {
        self.handle.strings(path)
    }

    /// A request for this object.
    pub fn request(&self) -> Request {
        self.sibling(self.name())
    }

    /// A request for `name` in this object's namespace.
    pub fn sibling(&self, name: impl Into<String>) -> Request {
        Request::new(self.namespace(), name.into())
    }

    /// Requests for `names` in this object's namespace. A name that is empty or holds a `/` is skipped and logged.
    pub fn siblings(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Vec<Request> {
        let mut namespace = None;
        let mut requests = Vec::new();
        for name in names {
            let name = name.into();
            if is_key(&name) {
                requests.push(Request::new(namespace.get_or_insert_with(|| self.namespace()).clone(), name));
            } else {
                crate::warn!("{self}: skipped the name {name:?}: a key cannot be empty or hold a slash");
            }
        }
        requests
    }
}

/// The kind and the key, such as `Deployment team-a/shop`.
impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.request())
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
