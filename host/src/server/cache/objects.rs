//! Objects and lists, as the API server would send them.

use std::borrow::Cow;
use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use kube_rewire_core::object::{self, Object, json};
use kube_rewire_core::reads::Read;

/// A longer list is sent in pieces of about this size, so that it is never in memory as a whole.
const CHUNK: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Format {
    /// Whether the client asked for `PartialObjectMetadata`.
    pub metadata_only: bool,
    pub include_secret_data: bool,
}

pub fn json(body: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, "application/json")], body.into()).into_response()
}

impl Format {
    pub fn one(self, read: &Read, object: &Object) -> Response {
        json(self.text(read, object).into_owned())
    }

    /// A `version` of 0 is unknown.
    pub fn list(self, read: Read, version: u64, objects: Vec<Object>) -> Response {
        let (api_version, kind) = if self.metadata_only {
            ("meta.k8s.io/v1", "PartialObjectMetadata")
        } else {
            (&*read.api_version, &*read.kind)
        };
        let (api_version, kind) = (json::quote(api_version), json::quote(&format!("{kind}List")));
        let version = if version == 0 { String::new() } else { version.to_string() };
        let head = format!(
            r#"{{"apiVersion":{api_version},"kind":{kind},"metadata":{{"resourceVersion":"{version}"}},"items":["#
        );
        let (mut next, mut objects) = (Some(head), objects.into_iter().enumerate());
        let mut chunks = std::iter::from_fn(move || {
            let mut chunk = next.take()?;
            for (index, object) in objects.by_ref() {
                chunk.extend([if index == 0 { "" } else { "," }, &self.text(&read, &object)]);
                if chunk.len() >= CHUNK {
                    next = Some(String::new());
                    return Some(chunk);
                }
            }
            Some(chunk + "]}")
        });
        match chunks.next().unwrap_or_default() {
            whole if whole.len() < CHUNK => json(whole),
            first => json(Body::from_stream(futures::stream::iter(
                [first].into_iter().chain(chunks).map(Ok::<_, Infallible>),
            ))),
        }
    }

    fn text<'a>(self, read: &Read, object: &'a Object) -> Cow<'a, str> {
        let mut text = if self.include_secret_data { object.text().into() } else { object.redacted() };
        if let Some(paths) = &read.paths {
            text = object::select(&text, paths).into();
        }
        if !self.metadata_only {
            return text;
        }
        let metadata = json::member(&text, 0, "metadata").and_then(|at| json::value_at(&text, at)).unwrap_or("{}");
        format!(r#"{{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":{metadata}}}"#).into()
    }
}
