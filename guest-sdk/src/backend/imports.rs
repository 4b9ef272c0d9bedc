//! The host's functions, in the SDK's own types.

use super::bindings::base::rewire::plugin::{cache, log, types};
use crate::cache::Refusal;
use crate::log::Level;
use crate::{CacheErrorKind, EventKind, Query, Request, Selecting};

pub(crate) type Event = types::Event;
pub(crate) type Object = types::Object;

pub(crate) fn event_kind(event: &Event) -> EventKind {
    match event.kind() {
        types::EventKind::Create => EventKind::Create,
        types::EventKind::Update => EventKind::Update,
        types::EventKind::Delete => EventKind::Delete,
        types::EventKind::Generic => EventKind::Generic,
    }
}

pub(crate) fn readers(event: &Event) -> Vec<Request> {
    let affected = super::bindings::readers::rewire::plugin::readers::affected(event);
    affected.into_iter().map(|request| Request::new(request.namespace, request.name)).collect()
}

pub(crate) fn get(
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
    name: &str,
) -> Result<Option<Object>, Refusal> {
    cache::get(api_version, kind, namespace, name).map_err(refusal)
}

pub(crate) fn find(query: &Query<'_>) -> Result<Vec<Object>, Refusal> {
    cache::find(query.api_version, query.kind, query.namespace, query.labels, &query.fields).map_err(refusal)
}

pub(crate) fn selecting(search: &Selecting<'_>, target: &Object) -> Result<Vec<Object>, Refusal> {
    let &Selecting { api_version, kind, namespace, path, empty_selects } = search;
    cache::selecting(api_version, kind, namespace, path, target, empty_selects).map_err(refusal)
}

pub(crate) fn referring(api_version: &str, kind: &str, path: &str, target: &Object) -> Result<Vec<Object>, Refusal> {
    cache::referring(api_version, kind, path, target).map_err(refusal)
}

fn refusal(error: cache::Error) -> Refusal {
    match error {
        cache::Error::NotGranted => (CacheErrorKind::NotGranted, String::new()),
        cache::Error::KindMissing => (CacheErrorKind::KindMissing, String::new()),
        cache::Error::Unavailable => (CacheErrorKind::Unavailable, String::new()),
        cache::Error::Invalid(detail) => (CacheErrorKind::Invalid, detail),
        cache::Error::Other(detail) => (CacheErrorKind::Other, detail),
    }
}

pub(crate) fn log(level: Level, message: &str) {
    let level = match level {
        Level::Trace => log::Level::Trace,
        Level::Debug => log::Level::Debug,
        Level::Info => log::Level::Info,
        Level::Warn => log::Level::Warn,
        Level::Error => log::Level::Error,
    };
    log::log(level, message);
}
