//! One informer's objects, by key and by index.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;

use super::index::{Content, Index, Indexed, Reach};
use crate::object::{Key, Object, Path};

/// An object keeps its slot for as long as it is cached, so indexes and resync cursors hold slot numbers.
#[derive(Default)]
pub struct Store {
    slots: Vec<Slot>,
    free: Vec<u32>,
    by_key: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    pub(super) indexes: Vec<Index>,
    /// Kept from the first time that a single namespace is listed.
    by_namespace: Option<Index>,
    /// The size of the cached JSON.
    pub(super) bytes: usize,
    /// The most that `bytes` has been.
    pub(super) peak_bytes: usize,
}

#[derive(Default)]
struct Slot {
    object: Option<Object>,
    /// Set when a list begins, and cleared when the list brings the object.
    unconfirmed: bool,
}

impl Store {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// One more than the highest slot number.
    pub fn slot_count(&self) -> usize {
        self.slots.len()
    }

    pub fn get(&self, key: &Key) -> Option<&Object> {
        self.at(self.slot_of(key)?)
    }

    pub fn at(&self, slot: u32) -> Option<&Object> {
        self.slots.get(slot as usize)?.object.as_ref()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects_in(0..self.slots.len())
    }

    pub fn objects_in(&self, slots: Range<usize>) -> impl Iterator<Item = &Object> {
        self.slots.get(slots).unwrap_or_default().iter().filter_map(|slot| slot.object.as_ref())
    }

    /// Caches `object` and returns `Some(previous)`, or returns `None` if `unchanged` holds for the cached object.
    pub fn put(&mut self, object: &Object, unchanged: impl FnOnce(&Object) -> bool) -> Option<Option<Object>> {
        let slot = self.slot_of(object.key()).unwrap_or_else(|| self.claim_slot(object.key()));
        self.slots[slot as usize].unconfirmed = false;
        if self.at(slot).is_some_and(unchanged) { None } else { Some(self.replace(slot, Some(object))) }
    }

    pub fn remove(&mut self, key: &Key) -> Option<Object> {
        let slot = self.slot_of(key)?;
        self.by_key.find_entry(self.hasher.hash_one(key), |other| *other == slot).ok()?.remove();
        self.free.push(slot);
        self.replace(slot, None)
    }

    /// Marks each object in `namespace`, or in all namespaces, as unconfirmed until it is `put` again.
    pub fn mark_unconfirmed(&mut self, namespace: Option<&str>) {
        self.slots_in(namespace).into_iter().for_each(|slot| self.slots[slot as usize].unconfirmed = true);
    }

    pub fn unconfirmed(&mut self, namespace: Option<&str>) -> Vec<Object> {
        let slots = self.slots_in(namespace).into_iter().map(|slot| &self.slots[slot as usize]);
        slots.filter(|slot| slot.unconfirmed).filter_map(|slot| slot.object.clone()).collect()
    }

    /// The slots of the objects in `namespace`, or of all objects, in order. It visits no other namespace's.
    pub fn slots_in(&mut self, namespace: Option<&str>) -> Vec<u32> {
        let Self { slots, by_namespace, .. } = self;
        let all = || (0..).zip(slots.iter()).filter_map(|(number, slot)| Some((number, slot.object.as_ref()?)));
        let Some(namespace) = namespace else { return all().map(|(number, _)| number).collect() };
        let index = by_namespace.get_or_insert_with(|| {
            let mut index = Index::new(Content::Strings(Indexed::Everything), Reach::OneNamespace);
            all().for_each(|(number, object)| index.update(number, None, Some(object)));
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
        let holds_key = |slot: &u32| self.at(*slot).is_some_and(|object| object.key() == key);
        self.by_key.find(self.hasher.hash_one(key), holds_key).copied()
    }

    /// The caller fills the slot before the table can grow again.
    fn claim_slot(&mut self, key: &Key) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot::default());
            self.slots.len() as u32 - 1
        });
        let Self { slots, hasher, by_key, .. } = self;
        let rehash =
            |slot: &u32| slots[*slot as usize].object.as_ref().map_or(0, |object| hasher.hash_one(object.key()));
        by_key.insert_unique(hasher.hash_one(key), slot, rehash);
        slot
    }

    fn replace(&mut self, slot: u32, new: Option<&Object>) -> Option<Object> {
        let old = std::mem::replace(&mut self.slots[slot as usize].object, new.cloned());
        let size = |object: Option<&Object>| object.map_or(0, |object| object.text().len());
        self.bytes = self.bytes + size(new) - size(old.as_ref());
        self.peak_bytes = self.peak_bytes.max(self.bytes);
        let by_namespace = self.by_namespace.iter_mut().filter(|_| old.is_some() != new.is_some());
        self.indexes.iter_mut().chain(by_namespace).for_each(|index| index.update(slot, old.as_ref(), new));
        old
    }
}
