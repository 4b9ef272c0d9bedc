//! Kubernetes objects as immutable raw JSON with a small parsed header, and the languages that select from them.
//!
//! An object is never turned into a tree: most events are dropped after a look at the header, and a tree would
//! cost several times the text in time and memory. Nothing here does I/O.

mod admit;
mod blocks;
mod delta;
mod diff;
mod fields;
mod header;
pub mod json;
mod key;
pub mod kinds;
mod packed;
mod path;
mod resource;
mod selectable;
#[cfg(test)]
pub mod tests;

use std::borrow::Cow;
use std::fmt;

pub use delta::Delta;
pub use diff::changed_paths;
pub use fields::{FieldSelector, FieldSelectorError};
pub use header::ObjectError;
use header::{Header, Scan, Span};
pub use key::{Key, KeyError};
pub use kinds::Scope;
pub use kube_rewire_sdk::syntax::{duration, selector};
pub use packed::{Packed, Packer};
pub use path::{Path, PathError, escape};
pub use resource::Resource;
pub use selector::Selector;
use triomphe::{Arc, HeaderSlice};

/// The paths of a Secret that are left out of recordings and HTTP bodies.
pub const SECRET_PATHS: [&str; 3] =
    ["/data", "/stringData", "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration"];

/// What an object keeps, whichever paths are selected.
const IDENTITY: [&str; 5] = ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid"];

/// An object's `text` with only these paths, and with what says which object it is.
pub fn select(text: &str, paths: &[Path]) -> String {
    let paths = Vec::from_iter(IDENTITY.into_iter().chain(paths.iter().map(Path::as_str)));
    let mut selected = String::new();
    path::copy_only(text, &paths, &mut selected);
    selected
}

/// One state of one object. Clones share it.
#[derive(Clone)]
pub struct Object(Arc<HeaderSlice<Head, str>>);

/// What stands ahead of the text, in the same allocation.
struct Head {
    /// It has an allocation of its own. One that borrowed would keep the whole text alive from the queue.
    key: Key,
    header: Header,
}

impl Object {
    /// Parses a whole object, and keeps its text unchanged.
    pub fn parse(text: impl AsRef<str>) -> Result<Self, ObjectError> {
        let text = text.as_ref();
        let scan = Scan::of(text)?;
        if json::skip_space(text, scan.end) != text.len() {
            return Err(ObjectError::Malformed);
        }
        scan.header.api_version.of(text).ok_or(ObjectError::Missing("apiVersion"))?;
        scan.header.kind.of(text).ok_or(ObjectError::Missing("kind"))?;
        Ok(Self::new(text, scan.key(text)?, scan.header))
    }

    fn new(text: &str, key: Key, header: Header) -> Self {
        Self(Arc::from_header_and_str(Head { key, header }, text))
    }

    /// Makes an object again from the very bytes that it had.
    fn restore(bytes: &[u8], key: &Key) -> Self {
        let text = simdutf8::basic::from_utf8(bytes).expect("the bytes were a text");
        Self::new(text, key.clone(), Scan::of(text).expect("the text was an object").header)
    }

    fn header(&self) -> &Header {
        &self.0.header.header
    }

    pub fn text(&self) -> &str {
        &self.0.slice
    }

    /// The text, less a Secret's data.
    pub fn redacted(&self) -> Cow<'_, str> {
        if !kinds::is_secret(&self.api_version(), &self.kind()) {
            return self.text().into();
        }
        let mut text = String::new();
        path::copy_without(self.text(), &SECRET_PATHS, &mut text);
        text.into()
    }

    pub fn key(&self) -> &Key {
        &self.0.header.key
    }

    pub fn api_version(&self) -> Cow<'_, str> {
        self.string(self.header().api_version)
    }

    pub fn kind(&self) -> Cow<'_, str> {
        self.string(self.header().kind)
    }

    /// The uid, or the empty string.
    pub fn uid(&self) -> Cow<'_, str> {
        self.string(self.header().uid)
    }

    /// The resourceVersion, or the empty string.
    pub fn resource_version(&self) -> Cow<'_, str> {
        self.string(self.header().resource_version)
    }

    /// The resourceVersion, if it is a number.
    pub fn version_number(&self) -> Option<u64> {
        self.resource_version().parse().ok()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        let mut has_it = false;
        Path::parse("/metadata/finalizers/*")
            .iter()
            .for_each(|path| self.strings(path, |found| has_it |= found == name));
        has_it
    }

    pub fn generation(&self) -> Option<i64> {
        self.header().generation
    }

    pub fn deleting(&self) -> bool {
        self.header().deleting
    }

    pub fn label(&self, key: &str) -> Option<Cow<'_, str>> {
        self.entry(self.header().labels, key)
    }

    pub fn annotation(&self, key: &str) -> Option<Cow<'_, str>> {
        self.entry(self.header().annotations, key)
    }

    pub fn labels(&self) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        let labels = json::members(self.header().labels.of(self.text()).unwrap_or_default());
        labels.into_iter().filter_map(|(key, value)| Some((key, json::unquote(value)?)))
    }

    /// The text of the value at a path without `*`.
    pub fn field(&self, path: &Path) -> Option<&str> {
        let mut value = None;
        self.visit(path, |found| value = Some(found));
        value
    }

    /// Calls `found` with every string at a path, in document order.
    pub fn strings<'a>(&'a self, path: &Path, mut found: impl FnMut(Cow<'a, str>)) {
        self.visit(path, |value| json::unquote(value).into_iter().for_each(&mut found));
    }

    /// Whether the value at a path without `*` differs from `other`'s. Absent equals null.
    pub fn differs(&self, other: &Self, path: &Path) -> bool {
        !self.is(other) && !json::equal(self.field(path).unwrap_or("null"), other.field(path).unwrap_or("null"))
    }

    /// Whether both are clones of one state.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether both have the same text. A cache may give a compressed object as a new copy each time.
    pub fn equals(&self, other: &Self) -> bool {
        self.is(other) || self.text() == other.text()
    }

    fn visit<'a>(&'a self, path: &Path, mut found: impl FnMut(&'a str)) {
        let header = self.header();
        let (span, rest) = match path::split_first(path.as_str()) {
            Some(("metadata", rest)) => match path::split_first(rest) {
                Some(("labels", rest)) => (header.labels, rest),
                Some(("annotations", rest)) => (header.annotations, rest),
                Some(("ownerReferences", rest)) => (header.owner_references, rest),
                _ => (header.metadata, rest),
            },
            Some(("spec", rest)) => (header.spec, rest),
            Some(("status", rest)) => (header.status, rest),
            _ => (Span { start: 0, end: self.text().trim_ascii_end().len() as u32 }, path.as_str()),
        };
        match span.of(self.text()) {
            Some(value) if rest.is_empty() => found(value),
            Some(_) => path::visit(self.text(), header, span.start as usize, rest, &mut found),
            None => {}
        }
    }

    fn string(&self, span: Span) -> Cow<'_, str> {
        span.string(self.text()).unwrap_or_default()
    }

    fn entry(&self, map: Span, key: &str) -> Option<Cow<'_, str>> {
        let map = map.of(self.text())?;
        json::unquote(json::value_at(map, json::member(map, 0, key)?)?)
    }
}

impl AsRef<[u8]> for Object {
    fn as_ref(&self) -> &[u8] {
        self.text().as_bytes()
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} at {:?}", self.kind(), self.key(), self.resource_version())
    }
}
