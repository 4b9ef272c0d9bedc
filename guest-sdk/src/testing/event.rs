//! The contract's `event`, built by a test.

use std::time::SystemTime;

use serde_json::Value;

use super::document::Document;
use crate::{EventKind, Request};

/// An event to put through a plugin. Its objects need only the fields that the plugin reads.
///
/// ```
/// # use kube_rewire_sdk::testing::{TestEvent, json};
/// # use std::time::{Duration, UNIX_EPOCH};
/// let event = TestEvent::resync(json!({"metadata": {"name": "shop"}})).at(UNIX_EPOCH + Duration::from_secs(60));
/// ```
#[derive(Clone, Debug)]
pub struct TestEvent {
    pub(crate) kind: EventKind,
    object: Document,
    old: Option<Document>,
    initial_list: bool,
    resync: bool,
    /// Unix milliseconds.
    now: u64,
    pub(crate) readers: Vec<Request>,
}

impl TestEvent {
    fn new(kind: EventKind, object: Value) -> Self {
        let object = Document::new(object);
        Self { kind, object, old: None, initial_list: false, resync: false, now: 0, readers: Vec::new() }
    }

    /// A live create.
    pub fn create(object: Value) -> Self {
        Self::new(EventKind::Create, object)
    }

    /// A create that comes from the watch's first list.
    pub fn initial_list(object: Value) -> Self {
        Self { initial_list: true, ..Self::create(object) }
    }

    /// An update from one state to another.
    pub fn update(old: Value, new: Value) -> Self {
        Self { old: Some(Document::new(old)), ..Self::new(EventKind::Update, new) }
    }

    /// An update that the resync timer made.
    pub fn resync(object: Value) -> Self {
        Self { resync: true, ..Self::update(object.clone(), object) }
    }

    /// A delete, with the last known state.
    pub fn delete(object: Value) -> Self {
        Self::new(EventKind::Delete, object)
    }

    /// A generic event.
    pub fn generic(object: Value) -> Self {
        Self::new(EventKind::Generic, object)
    }

    /// Sets when the host saw the event, to the millisecond. The default, and the earliest, is the Unix epoch.
    #[must_use]
    pub fn at(self, now: SystemTime) -> Self {
        Self { now: unix_millis(now), ..self }
    }

    /// Sets what [`Event::readers`](crate::Event::readers) gives. By default that is nothing.
    #[must_use]
    pub fn read_by(self, readers: impl IntoIterator<Item = Request>) -> Self {
        Self { readers: readers.into_iter().collect(), ..self }
    }

    pub(crate) fn object(&self) -> Document {
        self.object.clone()
    }

    pub(crate) fn old(&self) -> Option<Document> {
        self.old.clone()
    }

    pub(crate) fn is_initial_list(&self) -> bool {
        self.initial_list
    }

    pub(crate) fn is_resync(&self) -> bool {
        self.resync
    }

    pub(crate) fn now(&self) -> u64 {
        self.now
    }

    pub(crate) fn changed(&self, path: &str) -> bool {
        // Compared on every kind of event, so that a malformed path always fails the call.
        self.object.differs(self.old.as_ref().unwrap_or(&self.object), path) || self.old.is_none()
    }
}

/// A time as the contract gives it.
pub(super) fn unix_millis(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis().try_into().unwrap_or(u64::MAX)
}
