//! Applies what the server says, and derives events by comparing with the cache.

use std::sync::atomic::Ordering;

use parking_lot::RwLockWriteGuard;

use super::{Cache, Cached, Phase, Selection, State};
use crate::event::{Event, EventKind, Occasion, Version};
use crate::object::{Object, json};
use crate::time::Moment;

/// The least that a subscriber should hold of what lists find, in bytes.
const MIN_ALLOWANCE: usize = 64 << 20;

/// Holds the cache's lock for a batch of changes, and wakes the subscribers once at its end.
pub struct Writer<'a> {
    cache: &'a Cache,
    pub(super) state: RwLockWriteGuard<'a, State>,
    at: Moment,
}

/// What told the cache of a change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Via {
    Watch,
    List,
}

impl Cache {
    pub fn write(&self, at: Moment) -> Writer<'_> {
        let mut state = self.state.write();
        state.store.drop_unused_indexes();
        Writer { cache: self, state, at }
    }
}

impl Writer<'_> {
    /// A watch says that `object` was added or modified.
    pub fn put(&mut self, object: Object) {
        self.store(object, Via::Watch);
    }

    pub(super) fn put_listed(&mut self, object: Object) {
        self.store(object, Via::List);
    }

    fn store(&mut self, object: Object, via: Via) {
        // Most of what a list brings is never read again, and what has just changed may well be.
        let compress_above = match via {
            Via::List => self.cache.compress_above.load(Ordering::Relaxed),
            Via::Watch => usize::MAX,
        };
        if let Some(hidden) = self.state.hidden(object.key()) {
            hidden.put(&object, compress_above, |_| false);
            return;
        }
        // An equal version does not prove equal content. A CRD's new default changes what the server sends without a
        // write, and after a restore the server hands out old versions again.
        let unchanged = |cached: &Object| {
            let version = object.resource_version();
            !version.is_empty() && version == cached.resource_version() && json::equal(cached.text(), object.text())
        };
        match self.state.store.put(&object, compress_above, unchanged) {
            None => {}
            Some(None) => self.emit(via, EventKind::Create, object, None, None),
            Some(Some(old)) if same_uid(&old, &object) => self.emit(via, EventKind::Update, object, Some(old), None),
            Some(Some(old)) => {
                self.emit(via, EventKind::Delete, old, None, Some(&object.resource_version()));
                self.emit(via, EventKind::Create, object, None, None);
            }
        }
    }

    /// A watch says that `object` was deleted, or left the selector.
    pub fn delete(&mut self, object: Object) {
        if let Some(hidden) = self.state.hidden(object.key()) {
            hidden.remove(object.key());
            return;
        }
        match self.state.store.remove(object.key()) {
            None => {}
            Some(cached) if same_uid(&cached, &object) => self.emit(Via::Watch, EventKind::Delete, object, None, None),
            Some(cached) => self.emit(Via::Watch, EventKind::Delete, cached, None, Some(&object.resource_version())),
        }
    }

    /// A cache that has not synced is to wait for a list of each of `namespaces`, where `None` stands for all.
    pub(super) fn expect_lists(&mut self, namespaces: &[Option<String>]) {
        if self.state.phase != Phase::Synced {
            self.state.unlisted = namespaces.iter().map(|namespace| (namespace.clone(), false)).collect();
            self.state.has_any_list = false;
        } else {
            self.state.unlisted.retain(|namespace, _| namespaces.contains(namespace));
        }
    }

    /// A list of `namespace`, or of everything, begins. Its pages are stored as they come, so no second copy is held.
    pub fn begin_list(&mut self, namespace: Option<&str>) {
        let is_relist = self.state.phase == Phase::Synced && !self.state.lacks(namespace);
        self.cache.relists.fetch_add(is_relist.into(), Ordering::Relaxed);
        self.state.stores().for_each(|store| store.mark_unconfirmed(namespace));
    }

    /// The list is complete at `version`: what it did not bring is gone.
    pub fn end_list(&mut self, namespace: Option<&str>, version: &str) {
        self.cache.newest.fetch_max(version.parse().unwrap_or(0), Ordering::Relaxed);
        for object in self.state.store.unconfirmed(namespace) {
            self.state.store.remove(object.key());
            self.emit(Via::List, EventKind::Delete, object, None, Some(version));
        }
        if let Some(Selection { hidden, .. }) = &mut self.state.selection {
            hidden.unconfirmed(namespace).iter().for_each(|object| _ = hidden.remove(object.key()));
        }
        if self.state.unlisted.remove(&namespace.map(str::to_owned)).is_none() {
            return;
        }
        self.state.has_any_list = true;
        if self.state.phase != Phase::Synced {
            return self.sync_if_complete();
        }
        for slot in self.state.store.slots_in(namespace) {
            let object = self.state.store.cached(slot).map(Cached::to_object);
            object.into_iter().for_each(|object| self.emit(Via::List, EventKind::Create, object, None, None));
        }
        self.state.sync_count += 1;
        self.cache.status_changed.send_replace(());
    }

    /// The server forbids the list of `namespace`, so the cache does not wait for it.
    pub(super) fn list_forbidden(&mut self, namespace: Option<&str>) {
        if let Some(forbidden) = self.state.unlisted.get_mut(&namespace.map(str::to_owned)) {
            *forbidden = true;
            self.sync_if_complete();
        }
    }

    fn sync_if_complete(&mut self) {
        if self.state.has_any_list && self.state.unlisted.values().all(|forbidden| *forbidden) {
            self.synced();
        }
    }

    /// Every first list is complete. Watches that ran without the kind get it as an initial list.
    pub fn synced(&mut self) {
        if self.state.phase != Phase::Synced {
            self.state.phase = Phase::Synced;
            self.state.sync_count += 1;
            for subscriber in &self.state.subscribers {
                let objects = self.state.store.all_cached();
                self.cache.listing(&self.state, objects, Occasion::InitialList, self.at).send_to(&**subscriber);
            }
            self.cache.status_changed.send_replace(());
        }
    }

    /// Discovery says that the kind is not served. That deletes nothing: a gateway says the same while it restarts, and
    /// the server deletes a CRD's objects, with an event for each, before it stops serving them.
    pub fn missing(&mut self) {
        let holds_objects = self.state.phase == Phase::Synced && self.state.stores().any(|store| store.len() > 0);
        if holds_objects || self.state.phase == Phase::Missing {
            return;
        }
        self.state.stores().for_each(|store| *store = Default::default());
        self.state.phase = Phase::Missing;
        self.state.troubles.clear();
        self.state.subscribers.iter().for_each(|subscriber| subscriber.missing());
        self.cache.status_changed.send_replace(());
    }

    /// Forgets every object with no event, as a restart does.
    pub fn reset(&mut self) {
        self.state.store = Default::default();
        self.state.selection.iter_mut().for_each(|selection| *selection = Selection::default());
        self.state.phase = Phase::Listing;
    }

    /// The server's resourceVersion went backwards.
    pub fn begin_era(&mut self) {
        self.cache.era.fetch_add(1, Ordering::Relaxed);
        self.cache.newest.store(0, Ordering::Relaxed);
    }

    /// Sends an event to the subscribers. `version` is the change's resourceVersion, if that is not the object's own.
    pub(super) fn emit(&self, via: Via, kind: EventKind, object: Object, old: Option<Object>, version: Option<&str>) {
        if !self.state.shows(object.key()) {
            return;
        }
        let era = self.cache.era.load(Ordering::Relaxed);
        let version = Version::new(era, &version.map_or_else(|| object.resource_version(), Into::into));
        self.cache.newest.fetch_max(version.number().unwrap_or(0), Ordering::Relaxed);
        if self.state.subscribers.is_empty() {
            return;
        }
        let event =
            Event { id: Event::reserve_ids(1), kind, occasion: Occasion::Live, object, old, at: self.at, version };
        for subscriber in &self.state.subscribers {
            match via {
                Via::Watch => subscriber.event(&event),
                // That is room for two whole lists in which every object has changed.
                Via::List => subscriber.found_by_list(&event, MIN_ALLOWANCE.max(4 * self.state.store.peak_bytes)),
            }
        }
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
