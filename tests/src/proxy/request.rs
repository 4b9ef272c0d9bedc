//! What the proxy knows of a request.

use std::collections::HashMap;
use std::time::Instant;

use axum::extract::Query;
use http::header::ACCEPT;
use http::request::Parts;

use crate::Kind;

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Request {
    /// The URL's path.
    pub path: String,
    /// The URL's parameters.
    pub query: HashMap<String, String>,
    /// The `Accept` header.
    pub accept: String,
    /// In a list, which page this asks for, from 1.
    pub page: usize,
    /// When it came.
    pub at: Instant,
    is_read: bool,
}

impl Request {
    pub(super) fn new(parts: &Parts, earlier: &[Self]) -> Self {
        let Query(query) = Query::<HashMap<String, String>>::try_from_uri(&parts.uri).unwrap_or_default();
        let path = parts.uri.path().to_owned();
        let page = match query.get("continue").filter(|token| !token.is_empty()) {
            None => 1,
            Some(token) => match earlier.iter().rfind(|request| request.path == path && request.is_page()) {
                Some(last) if last.query.get("continue") == Some(token) => last.page,
                last => last.map_or(1, |last| last.page) + 1,
            },
        };
        let accept = parts.headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
        Self { path, query, accept, page, at: Instant::now(), is_read: parts.method == http::Method::GET }
    }

    /// Whether it is for the collection of `kind`.
    pub fn concerns(&self, kind: Kind) -> bool {
        self.path.contains(&format!("/{}/", kind.api_version)) && self.path.rsplit('/').next() == Some(kind.plural)
    }

    /// Whether it watches `kind`.
    pub fn watches(&self, kind: Kind) -> bool {
        self.concerns(kind) && self.is_watch()
    }

    /// Whether it asks for a page of `kind`. The list with `limit=1` that checks a resource version does not count.
    pub fn lists(&self, kind: Kind) -> bool {
        self.concerns(kind) && self.is_page()
    }

    /// Whether it asks for the first page of `kind`.
    pub fn starts_list(&self, kind: Kind) -> bool {
        self.lists(kind) && self.page == 1
    }

    /// Whether it may change an object. A dry run does not.
    pub fn writes(&self) -> bool {
        !self.is_read && !self.query.contains_key("dryRun")
    }

    /// Whether it asks for metadata alone, as a host does that checks its cache after an outage.
    pub fn is_for_metadata(&self) -> bool {
        self.accept.contains("as=PartialObjectMetadata")
    }

    pub(super) fn is_watch(&self) -> bool {
        self.query.get("watch").is_some_and(|value| value == "true" || value == "1")
    }

    pub(super) fn is_page(&self) -> bool {
        self.is_read && !self.is_watch() && self.query.get("limit").is_none_or(|limit| limit != "1")
    }
}
