//! Finds the parts of an object that most plugins ask for, in one pass over its text.

use std::borrow::Cow;

use super::json::{self, Children};
use super::{Key, KeyError};

/// Why a JSON text is not a Kubernetes object.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ObjectError {
    #[error("it is not a well-formed JSON object")]
    Malformed,
    #[error("it has no {0}")]
    Missing(&'static str),
    #[error("its {0} must be {1}")]
    Type(&'static str, &'static str),
    #[error("its metadata.name or namespace is wrong: {0}")]
    Key(#[from] KeyError),
}

/// A part of an object's text. The empty one stands for an absent value.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The caller has checked that the text's length fits in 32 bits.
    fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn len(self) -> u32 {
        self.end - self.start
    }

    pub fn of(self, text: &str) -> Option<&str> {
        text.get(self.start as usize..self.end as usize).filter(|value| !value.is_empty())
    }

    pub fn string(self, text: &str) -> Option<Cow<'_, str>> {
        json::unquote(self.of(text)?)
    }
}

/// What every cached object keeps beside its text.
#[derive(Debug, Default)]
pub(super) struct Header {
    pub api_version: Span,
    pub kind: Span,
    pub metadata: Span,
    pub spec: Span,
    pub status: Span,
    pub uid: Span,
    pub resource_version: Span,
    pub labels: Span,
    pub annotations: Span,
    pub owner_references: Span,
    /// The longest member of `spec` or `status`, so that no lookup has to scan it again.
    pub longest: Span,
    pub generation: Option<i64>,
    pub deleting: bool,
}

impl Header {
    /// The end of the value that starts at `at`, if it is one of the long ones that the scan has noted.
    pub fn end_of(&self, at: usize) -> Option<usize> {
        let known = [self.metadata, self.spec, self.status, self.annotations, self.longest];
        known.into_iter().find(|span| span.start as usize == at && span.len() > 0).map(|span| span.end as usize)
    }

    /// Moves every span to where it is once `cut` is gone and `added` bytes stand after the opening brace.
    pub fn shift(&mut self, cut: Span, added: u32) {
        let Self { api_version, kind, metadata, spec, status, uid, resource_version, labels, annotations, .. } = self;
        let spans = [api_version, kind, metadata, spec, status, uid, resource_version, labels, annotations];
        for span in spans.into_iter().chain([&mut self.owner_references, &mut self.longest]) {
            for position in [&mut span.start, &mut span.end] {
                *position = *position + added - if *position >= cut.end { cut.len() } else { 0 };
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Scan {
    pub header: Header,
    name: Span,
    namespace: Span,
    /// The member `managedFields`, with one of its commas.
    pub managed_fields: Span,
    /// Where the object ends.
    pub end: usize,
}

impl Scan {
    /// Scans the object with which `text` starts.
    pub fn of(text: &str) -> Result<Self, ObjectError> {
        if !text.starts_with('{') || text.len() > i32::MAX as usize {
            return Err(ObjectError::Malformed);
        }
        let mut scan = Self::default();
        let mut members = Children::of(text, 0);
        while let Some(member) = members.next() {
            let name = member.name.as_deref().unwrap_or_default();
            match name {
                "metadata" => members.resume(scan.metadata(text, member.value)?),
                "spec" | "status" if text.as_bytes().get(member.value) == Some(&b'{') => {
                    members.resume(scan.note_longest(text, member.value).ok_or(ObjectError::Malformed)?);
                }
                _ => {}
            }
            let span = Span::new(member.value, members.value_end().ok_or(ObjectError::Malformed)?);
            match name {
                "apiVersion" => scan.header.api_version = string(text, span, "apiVersion")?,
                "kind" => scan.header.kind = string(text, span, "kind")?,
                "metadata" => scan.header.metadata = span,
                "spec" => scan.header.spec = span,
                "status" => scan.header.status = span,
                _ => {}
            }
        }
        scan.end = members.end().ok_or(ObjectError::Malformed)?;
        Ok(scan)
    }

    pub fn key(&self, text: &str) -> Result<Key, ObjectError> {
        let name = self.name.string(text).ok_or(ObjectError::Missing("metadata.name"))?;
        Ok(Key::new(self.namespace.string(text).as_deref(), &name)?)
    }

    /// Notes the longest member of the object at `at`, and gives the position after that object.
    fn note_longest(&mut self, text: &str, at: usize) -> Option<usize> {
        let mut members = Children::of(text, at);
        while let Some((member, value)) = members.next_whole() {
            if value.len() > self.header.longest.len() as usize {
                self.header.longest = Span::new(member.value, member.value + value.len());
            }
        }
        members.end()
    }

    /// Scans the metadata at `at`, and gives the position after it.
    fn metadata(&mut self, text: &str, at: usize) -> Result<usize, ObjectError> {
        if text.as_bytes().get(at) != Some(&b'{') {
            return Err(ObjectError::Type("metadata", "an object"));
        }
        let mut members = Children::of(text, at);
        let mut previous_end = None;
        while let Some((member, value)) = members.next_whole() {
            let end = member.value + value.len();
            let span = Span::new(member.value, end);
            let header = &mut self.header;
            match member.name.as_deref().unwrap_or_default() {
                "name" => self.name = string(text, span, "metadata.name")?,
                "namespace" => self.namespace = string(text, span, "metadata.namespace")?,
                "uid" => header.uid = string(text, span, "metadata.uid")?,
                "resourceVersion" => header.resource_version = string(text, span, "metadata.resourceVersion")?,
                "labels" => header.labels = span,
                "annotations" => header.annotations = span,
                "ownerReferences" => header.owner_references = span,
                "deletionTimestamp" => header.deleting = value != "null",
                "generation" if value != "null" => {
                    let bad = |_| ObjectError::Type("metadata.generation", "a whole number");
                    header.generation = Some(value.parse().map_err(bad)?);
                }
                "managedFields" => {
                    let next = json::skip_space(text, end);
                    self.managed_fields = match previous_end {
                        Some(previous) => Span::new(previous, end),
                        None => Span::new(member.start, next + usize::from(text.as_bytes().get(next) == Some(&b','))),
                    };
                }
                _ => {}
            }
            previous_end = Some(end);
        }
        members.end().ok_or(ObjectError::Malformed)
    }
}

fn string(text: &str, span: Span, field: &'static str) -> Result<Span, ObjectError> {
    match span.of(text) {
        Some("null") => Ok(Span::default()),
        Some(value) if value.starts_with('"') => Ok(span),
        _ => Err(ObjectError::Type(field, "a string; put it in quotes")),
    }
}
