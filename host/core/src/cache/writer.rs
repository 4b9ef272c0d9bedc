//! Applies what the server says, and derives events by comparing with the cache.

use std::sync::atomic::Ordering;

use parking_lot::RwLockWriteGuard;

use super::{Cache, Phase, State};
use crate::event::{Event, EventKind, Occasion, Version};
use crate::object::{Object, Scope, json};
use crate::time::Moment;

/// Holds the cache's lock for a batch of changes, and wakes the subscribers once at its end.
pub struct Writer<'a> {
    cache: &'a Cache,
    state: RwLockWriteGuard<'a, State>,
    at: Moment,
}

impl Cache {
    pub fn write(&self, at: Moment) -> Writer<'_> {
        Writer { cache: self, state: self.state.write(), at }
    }
}

impl Writer<'_> {
    /// The server says that `object` was added, modified or listed.
    pub fn put(&mut self, object: Object) {
        // After a restore the server hands out old versions again, so an equal one no longer proves equal content.
        let trust_versions = self.cache.era.load(Ordering::Relaxed) == 0;
        let unchanged = |cached: &Object| {
            let version = object.resource_version();
            (!version.is_empty() && version == cached.resource_version() && same_uid(cached, &object))
                && (trust_versions || json::equal(cached.text(), object.text()))
        };
        match self.state.store.put(&object, unchanged) {
            None => {}
            Some(None) => self.emit(EventKind::Create, object, None, None),
            Some(Some(old)) if same_uid(&old, &object) => self.emit(EventKind::Update, object, Some(old), None),
            Some(Some(old)) => {
                self.emit(EventKind::Delete, old, None, Some(&object.resource_version()));
                self.emit(EventKind::Create, object, None, None);
            }
        }
    }

    /// The server says that `object` was deleted, or left the selector.
    pub fn delete(&mut self, object: Object) {
        match self.state.store.remove(object.key()) {
            None => {}
            Some(cached) if same_uid(&cached, &object) => self.emit(EventKind::Delete, object, None, None),
            Some(cached) => self.emit(EventKind::Delete, cached, None, Some(&object.resource_version())),
        }
    }

    /// A list of `namespace`, or of everything, begins. Its pages are `put` as they come, so no second copy is held.
    pub fn begin_list(&mut self, namespace: Option<&str>) {
        self.cache.relists.fetch_add((self.state.phase == Phase::Synced).into(), Ordering::Relaxed);
        self.state.store.mark_unconfirmed(namespace);
    }

    /// The list is complete at `version`: what it did not bring is gone.
    pub fn end_list(&mut self, namespace: Option<&str>, version: &str) {
        for object in self.state.store.unconfirmed(namespace) {
            self.state.store.remove(object.key());
            self.emit(EventKind::Delete, object, None, Some(version));
        }
    }

    /// Every first list is complete. Watches that ran without the kind get it as an initial list.
    pub fn synced(&mut self) {
        if self.state.phase != Phase::Synced {
            self.state.phase = Phase::Synced;
            self.state.sync_count += 1;
            for subscriber in &self.state.subscribers {
                let objects = self.state.store.objects();
                self.cache.listing(&self.state, objects, Occasion::InitialList, self.at).send_to(&**subscriber);
            }
            self.cache.status_changed.send_replace(());
        }
    }

    /// The server does not serve the kind, so whatever is cached is gone.
    pub fn missing(&mut self) {
        self.state.store.mark_unconfirmed(None);
        self.end_list(None, "");
        self.state.phase = Phase::Missing;
        self.state.troubles.clear();
        self.state.subscribers.iter().for_each(|subscriber| subscriber.missing());
        self.cache.status_changed.send_replace(());
    }

    /// Forgets every object with no event, as a restart does.
    pub fn reset(&mut self) {
        self.state.store = Default::default();
        self.state.phase = Phase::Listing;
    }

    pub fn discovered(&mut self, scope: Scope) {
        self.state.scope = Some(scope);
    }

    /// The server's resourceVersion went backwards.
    pub fn begin_era(&mut self) {
        self.cache.era.fetch_add(1, Ordering::Relaxed);
    }

    /// Sends an event to the subscribers. `version` is the change's resourceVersion, if that is not the object's own.
    fn emit(&self, kind: EventKind, object: Object, old: Option<Object>, version: Option<&str>) {
        if self.state.phase != Phase::Synced || self.state.subscribers.is_empty() {
            return;
        }
        let era = self.cache.era.load(Ordering::Relaxed);
        let version = Version::new(era, &version.map_or_else(|| object.resource_version(), Into::into));
        let event =
            Event { id: Event::reserve_ids(1), kind, occasion: Occasion::Live, object, old, at: self.at, version };
        self.state.subscribers.iter().for_each(|subscriber| subscriber.event(&event));
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.state.subscribers.iter().for_each(|subscriber| subscriber.wake());
    }
}

/// An object with no uid, such as a manifest from a file, counts as the same object as any other of its name.
fn same_uid(a: &Object, b: &Object) -> bool {
    let [a, b] = [a, b].map(Object::uid);
    a == b || a.is_empty() || b.is_empty()
}
