//! One informer's objects, by key and by index.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;

use super::Cached;
use super::entry::Entry;
use super::index::{Content, Index, Indexed, Reach};
use crate::object::{Key, Object, Packer, Path};

/// An object keeps its slot for as long as it is cached, so indexes and resync cursors hold slot numbers.
#[derive(Default)]
pub struct Store {
    slots: Vec<Entry>,
    free: Vec<u32>,
    by_key: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    pub(super) indexes: Vec<Index>,
    /// Kept from the first time that a single namespace is listed.
    by_namespace: Option<Index>,
    packer: Packer,
    /// The size of the cached JSON, as if none of it were compressed.
    pub(super) bytes: usize,
    /// The most that `bytes` has been.
    pub(super) peak_bytes: usize,
}

impl Store {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// One more than the highest slot number.
    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    pub fn get(&self, key: &Key) -> Option<Object> {
        self.slots[self.slot_of(key)? as usize].get()
    }

    /// The object in a slot, which now counts as in use.
    pub fn at(&self, slot: u32) -> Option<&Object> {
        self.slots.get(slot as usize)?.read()
    }

    /// Every object, and each now counts as in use.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.slots.iter().filter_map(Entry::read)
    }

    pub fn cached(&self, slot: u32) -> Option<&Cached> {
        self.slots.get(slot as usize)?.cached()
    }

    pub fn cached_in(&self, slots: Range<usize>) -> impl Iterator<Item = &Cached> {
        self.slots.get(slots).unwrap_or_default().iter().filter_map(Entry::cached)
    }

    pub fn all_cached(&self) -> impl Iterator<Item = &Cached> {
        self.cached_in(0..self.slots.len())
    }

    /// Caches `object` and returns `Some(previous)`, or returns `None` if `unchanged` holds for the cached object.
    ///
    /// It is compressed at once if the store then holds more JSON than `compress_above`.
    pub fn put(
        &mut self,
        object: &Object,
        compress_above: usize,
        unchanged: impl FnOnce(&Object) -> bool,
    ) -> Option<Option<Object>> {
        let slot = self.slot_of(object.key()).unwrap_or_else(|| self.claim_slot(object.key()));
        self.slots[slot as usize].unconfirmed = false;
        let old = self.cached(slot).map(Cached::to_object);
        if old.as_ref().is_some_and(unchanged) {
            return None;
        }
        self.replace(slot, old.as_ref(), Some(object));
        if self.bytes > compress_above {
            self.compress(slot);
        }
        Some(old)
    }

    pub fn remove(&mut self, key: &Key) -> Option<Object> {
        let slot = self.slot_of(key)?;
        self.by_key.find_entry(self.hasher.hash_one(key), |other| *other == slot).ok()?.remove();
        self.free.push(slot);
        let old = self.cached(slot).map(Cached::to_object);
        self.replace(slot, old.as_ref(), None);
        old
    }

    /// See [`Entry::take_use`].
    pub fn take_use(&mut self, slot: u32) -> Option<(usize, bool)> {
        self.slots[slot as usize].take_use()
    }

    pub fn compress(&mut self, slot: u32) {
        self.slots[slot as usize].compress(&mut self.packer);
    }

    /// Marks each object in `namespace`, or in all namespaces, as unconfirmed until it is `put` again.
    pub fn mark_unconfirmed(&mut self, namespace: Option<&str>) {
        self.slots_in(namespace).into_iter().for_each(|slot| self.slots[slot as usize].unconfirmed = true);
    }

    pub fn unconfirmed(&mut self, namespace: Option<&str>) -> Vec<Object> {
        let slots = self.slots_in(namespace).into_iter().map(|slot| &self.slots[slot as usize]);
        slots.filter(|slot| slot.unconfirmed).filter_map(Entry::cached).map(Cached::to_object).collect()
    }

    /// The slots of the objects in `namespace`, or of all objects, in order. It visits no other namespace's.
    pub fn slots_in(&mut self, namespace: Option<&str>) -> Vec<u32> {
        let Self { slots, by_namespace, .. } = self;
        let all = || (0..).zip(slots.iter()).filter_map(|(number, slot)| Some((number, slot.cached()?)));
        let Some(namespace) = namespace else { return all().map(|(number, _)| number).collect() };
        let index = by_namespace.get_or_insert_with(|| {
            let mut index = Index::new(Content::Strings(Indexed::Everything), Reach::OneNamespace);
            all().for_each(|(number, cached)| index.update(number, None, Some(&cached.to_object())));
            index
        });
        let mut found = Vec::new();
        index.slots(Some(namespace), "").into_iter().for_each(|slots| slots.for_each(|slot| found.push(slot)));
        found.sort_unstable();
        found
    }

    pub fn drop_unused_indexes(&mut self) {
        self.indexes.retain(Index::is_used);
    }

    pub(super) fn index(&self, what: Content<&Path>, reach: Reach) -> Option<&Index> {
        self.indexes.iter().find(|index| index.reach == reach && index.what.borrowed() == what)
    }

    fn slot_of(&self, key: &Key) -> Option<u32> {
        let holds_key = |slot: &u32| self.cached(*slot).is_some_and(|cached| cached.key() == key);
        self.by_key.find(self.hasher.hash_one(key), holds_key).copied()
    }

    /// The caller fills the slot before the table can grow again.
    fn claim_slot(&mut self, key: &Key) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Entry::default());
            self.slots.len() as u32 - 1
        });
        let Self { slots, hasher, by_key, .. } = self;
        let rehash = |slot: &u32| slots[*slot as usize].cached().map_or(0, |cached| hasher.hash_one(cached.key()));
        by_key.insert_unique(hasher.hash_one(key), slot, rehash);
        slot
    }

    fn replace(&mut self, slot: u32, old: Option<&Object>, new: Option<&Object>) {
        self.slots[slot as usize].set(new);
        let size = |object: Option<&Object>| object.map_or(0, |object| object.text().len());
        self.bytes = self.bytes + size(new) - size(old);
        self.peak_bytes = self.peak_bytes.max(self.bytes);
        let by_namespace = self.by_namespace.iter_mut().filter(|_| old.is_some() != new.is_some());
        self.indexes.iter_mut().chain(by_namespace).for_each(|index| index.update(slot, old, new));
    }
}
