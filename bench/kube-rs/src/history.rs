//! The old object, which kube's watcher does not give.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use kube::Resource;
use kube::runtime::watcher::Event;

/// The part of each object that a mapper needs.
pub struct History<K, V> {
    keep: fn(K) -> V,
    /// By namespace and name, beside the list in or after which it was last seen.
    kept: HashMap<(String, String), (u64, V)>,
    lists: u64,
}

impl<K: Resource, V> History<K, V> {
    pub fn new(keep: fn(K) -> V) -> Self {
        Self { keep, kept: HashMap::default(), lists: 0 }
    }

    /// Calls `changed` with the namespace, the old part and the new part of each object that the event changes.
    pub fn apply(&mut self, event: Event<K>, mut changed: impl FnMut(&str, Option<&V>, Option<&V>)) {
        match event {
            Event::Init => self.lists += 1,
            Event::InitApply(mut object) | Event::Apply(mut object) => {
                let key = take_key(&mut object);
                let new = (self.keep)(object);
                match self.kept.entry(key) {
                    Entry::Occupied(mut old) => {
                        changed(&old.key().0, Some(&old.get().1), Some(&new));
                        old.insert((self.lists, new));
                    }
                    Entry::Vacant(place) => {
                        changed(&place.key().0, None, Some(&new));
                        place.insert((self.lists, new));
                    }
                }
            }
            Event::Delete(mut object) => {
                if let Some(((namespace, _), (_, old))) = self.kept.remove_entry(&take_key(&mut object)) {
                    changed(&namespace, Some(&old), None);
                }
            }
            Event::InitDone => {
                for ((namespace, _), (_, old)) in self.kept.extract_if(|_, (list, _)| *list != self.lists) {
                    changed(&namespace, Some(&old), None);
                }
            }
        }
    }
}

fn take_key(object: &mut impl Resource) -> (String, String) {
    let metadata = object.meta_mut();
    (metadata.namespace.take().unwrap_or_default(), metadata.name.take().unwrap_or_default())
}
