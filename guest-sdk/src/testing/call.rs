//! The call that this thread is in: what the plugin may read, and what it has logged or done wrong.

use std::cell::RefCell;

use super::Host;
use super::document::Document;
use crate::cache::Refusal;
use crate::log::Level;
use crate::{Error, Query, Result, Selecting};

#[derive(Default)]
struct Call {
    host: Host,
    logs: Vec<String>,
    /// The first thing for which the real host would have stopped the plugin.
    fault: Option<String>,
}

thread_local! {
    static CALL: RefCell<Call> = RefCell::default();
}

/// Runs `body` as one call on `host`, and adds its lines to `logs`.
pub(super) fn run<T>(host: &Host, logs: &RefCell<Vec<String>>, body: impl FnOnce() -> Result<T>) -> Result<T> {
    CALL.set(Call { host: host.clone(), ..Call::default() });
    let result = body();
    let call = CALL.take();
    logs.borrow_mut().extend(call.logs);
    call.fault.map_or(result, |fault| Err(Error::new(fault)))
}

pub(super) fn fail(fault: String) {
    CALL.with_borrow_mut(|call| {
        call.fault.get_or_insert(fault);
    });
}

pub(crate) fn log(level: Level, message: &str) {
    let level = format!("{level:?}").to_lowercase();
    CALL.with_borrow_mut(|call| call.logs.push(format!("{level}: {message}")));
}

pub(crate) fn get(
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
    name: &str,
) -> Result<Option<Document>, Refusal> {
    CALL.with_borrow(|call| call.host.get(api_version, kind, namespace, name))
}

pub(crate) fn find(query: &Query<'_>) -> Result<Vec<Document>, Refusal> {
    CALL.with_borrow(|call| call.host.find(query))
}

pub(crate) fn selecting(search: &Selecting<'_>, target: &Document) -> Result<Vec<Document>, Refusal> {
    CALL.with_borrow(|call| call.host.selecting(search, target))
}

pub(crate) fn referring(
    api_version: &str,
    kind: &str,
    path: &str,
    target: &Document,
) -> Result<Vec<Document>, Refusal> {
    CALL.with_borrow(|call| call.host.referring(api_version, kind, path, target))
}
