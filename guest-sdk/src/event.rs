//! The event that a predicate or a mapper is asked about.

use std::cell::OnceCell;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use crate::{Cache, Object, backend};

/// What happened to an object. In settings it is written in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    /// It is new to the host's cache.
    Create,
    /// It changed, or the resync timer sent it again.
    Update,
    /// It is gone, or has left the watch's selectors.
    Delete,
    /// Someone triggered it.
    Generic,
}

/// One event. Nothing is fetched from the host until it is asked for.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// fn scaled_up(event: &Event) -> Result<bool> {
///     let Some(old) = event.old() else { return Ok(false) };
///     Ok(event.object().field::<u32>("/spec/replicas")? > old.field("/spec/replicas")?)
/// }
/// ```
pub struct Event<'call> {
    handle: &'call backend::Event,
    object: OnceCell<Object<'call>>,
    old: OnceCell<Option<Object<'call>>>,
}

impl<'call> Event<'call> {
    pub(crate) fn new(handle: &'call backend::Event) -> Self {
        Self { handle, object: OnceCell::new(), old: OnceCell::new() }
    }

    /// What happened.
    pub fn kind(&self) -> EventKind {
        backend::event_kind(self.handle)
    }

    /// The new state; for a delete, the last known one.
    pub fn object(&self) -> &Object<'call> {
        self.object.get_or_init(|| Object::new(self.handle.object()))
    }

    /// The previous state, on updates only.
    pub fn old(&self) -> Option<&Object<'call>> {
        self.old.get_or_init(|| self.handle.old().map(Object::new)).as_ref()
    }

    /// The new state, then the previous one if there is one. A mapper that follows a reference wants both.
    pub fn objects(&self) -> impl Iterator<Item = &Object<'call>> {
        std::iter::once(self.object()).chain(std::iter::once_with(|| self.old()).flatten())
    }

    /// Whether this is a create that comes from the watch's first list.
    pub fn is_initial_list(&self) -> bool {
        self.handle.is_initial_list()
    }

    /// Whether this is an update that the resync timer made, in which both states are the same.
    pub fn is_resync(&self) -> bool {
        self.handle.is_resync()
    }

    /// Whether this is the update that sets `metadata.deletionTimestamp`.
    pub fn starts_deletion(&self) -> bool {
        self.object().is_deleting() && self.old().is_some_and(|old| !old.is_deleting())
    }

    /// Whether this is an update that changes `metadata.ownerReferences`. Absent equals empty.
    pub fn changes_owners(&self) -> bool {
        const OWNERS: &str = "/metadata/ownerReferences";
        let has_owner = |object: &Object| object.json("/metadata/ownerReferences/0").is_some();
        self.changed(OWNERS) && self.old().is_some_and(|old| has_owner(old) || has_owner(self.object()))
    }

    /// When the host saw the event. A replay gives the recorded time.
    pub fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.handle.now())
    }

    /// Whether an update changed the value at `path`; true for other events.
    ///
    /// Members compare in any order, and numbers by value. At `path` itself absent equals null, but not `{}` or `[]`.
    pub fn changed(&self, path: &str) -> bool {
        self.handle.changed(path)
    }

    /// The keys whose reconciler has read, through the host, something that this event changes.
    pub fn readers(&self) -> Vec<crate::Request> {
        backend::readers(self.handle)
    }

    /// The kinds that the watch's `reads` grants.
    pub fn cache(&self) -> Cache<'call> {
        Cache::new()
    }
}
