//! `namespaceSelector`: a cache keeps the objects of the other namespaces aside, and shows none of them.
//!
//! So when a namespace enters the selector, its objects are there already and nothing has to be listed.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use super::store::Store;
use super::writer::{Via, Writer};
use super::{Cache, Cached, Listing, Subscriber};
use crate::event::{Event, EventKind};
use crate::object::Object;
use crate::time::Moment;

impl Cache {
    /// Makes a cache whose resource has `namespace_labels` follow `namespaces`, the cache of those that match.
    pub fn select_by(self: &Arc<Self>, namespaces: &Arc<Self>) {
        if self.namespaces.set(namespaces.clone()).is_ok() {
            namespaces.subscribe(Arc::new(Follower(Arc::downgrade(self))), Moment::now());
        }
    }
}

/// Tells a cache of the namespaces that enter and leave its selector.
struct Follower(Weak<Cache>);

impl Subscriber for Follower {
    fn event(&self, event: &Event) {
        if let Some(cache) = self.0.upgrade().filter(|_| event.kind != EventKind::Update) {
            cache.write(event.at).select(event.object.key().name(), event.kind != EventKind::Delete);
        }
    }

    fn listing(&self, listing: Listing) {
        if let Some(cache) = self.0.upgrade() {
            let mut writer = cache.write(listing.at);
            listing.objects().iter().for_each(|namespace| writer.select(namespace.key().name(), true));
        }
    }

    fn is_gone(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl Writer<'_> {
    /// Whether the objects that come were selected already, as those of a recording may be.
    pub fn set_preselected(&mut self, is_preselected: bool) {
        let state = &mut *self.state;
        let Some(selection) = state.selection.as_mut().filter(|it| it.is_preselected != is_preselected) else { return };
        selection.is_preselected = is_preselected;
        let namespace = |cached: &Cached| cached.key().namespace().map(str::to_owned);
        let namespaces =
            BTreeSet::from_iter(state.store.all_cached().chain(selection.hidden.all_cached()).filter_map(namespace));
        namespaces.iter().for_each(|namespace| self.move_objects(namespace));
    }

    fn select(&mut self, namespace: &str, is_selected: bool) {
        let Some(selection) = &mut self.state.selection else { return };
        match is_selected {
            true => selection.namespaces.insert(namespace.to_owned()),
            false => selection.namespaces.remove(namespace),
        };
        self.move_objects(namespace);
    }

    /// Shows or hides a namespace's objects, as the selection has it. They come as creates or deletes.
    fn move_objects(&mut self, namespace: &str) {
        let state = &mut *self.state;
        let Some(selection) = &mut state.selection else { return };
        let (kind, moved) = match selection.hides(Some(namespace)) {
            true => (EventKind::Delete, transfer(&mut state.store, &mut selection.hidden, namespace)),
            false => (EventKind::Create, transfer(&mut selection.hidden, &mut state.store, namespace)),
        };
        moved.into_iter().for_each(|object| self.emit(Via::List, kind, object, None, None));
    }
}

/// Moves a namespace's objects. Those that a list under way has yet to bring stay unconfirmed.
fn transfer(from: &mut Store, to: &mut Store, namespace: &str) -> Vec<Object> {
    let take = |from: &mut Store, to: &mut Store, objects: &[Object]| {
        for object in objects {
            from.remove(object.key());
            to.put(object, usize::MAX, |_| false);
        }
    };
    let mut moved = from.unconfirmed(Some(namespace));
    take(from, to, &moved);
    if !moved.is_empty() {
        to.mark_unconfirmed(Some(namespace));
    }
    let confirmed =
        Vec::from_iter(from.slots_in(Some(namespace)).into_iter().filter_map(|slot| from.at(slot).cloned()));
    take(from, to, &confirmed);
    moved.extend(confirmed);
    moved.sort_unstable_by(|a, b| a.key().cmp(b.key()));
    moved
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use fastrand::Rng;
    use parking_lot::Mutex;
    use serde_json::json;

    use super::*;
    use crate::object::Resource;
    use crate::object::tests::widget;

    /// The resourceVersion of each object, as the events tell it. An event that does not fit is a failure.
    #[derive(Default)]
    struct Mirror(Mutex<BTreeMap<String, String>>);

    impl Subscriber for Mirror {
        fn event(&self, event: &Event) {
            let key = event.object.key().to_string();
            let before = match event.kind {
                EventKind::Delete => self.0.lock().remove(&key),
                _ => self.0.lock().insert(key, event.object.resource_version().into()),
            };
            assert_eq!(before.is_none(), event.kind == EventKind::Create);
        }

        fn listing(&self, listing: Listing) {
            listing.for_each(|event| self.event(&event));
        }
    }

    fn caches() -> [Arc<Cache>; 2] {
        let resource = Resource { namespace_labels: "team=a".parse().unwrap(), ..Resource::new("test/v1", "Widget") };
        let caches = [resource.selected_namespaces().unwrap(), resource].map(|it| Cache::new(it, Default::default()));
        caches[1].select_by(&caches[0]);
        caches.iter().for_each(|cache| cache.write(Moment::now()).synced());
        caches
    }

    #[test]
    fn the_events_show_just_the_selected_objects_also_when_namespaces_move_during_a_relist() {
        for seed in 0..200 {
            let (mut rng, now) = (Rng::with_seed(seed), Moment::now());
            let ([namespaces, cache], mirror) = (caches(), Arc::<Mirror>::default());
            cache.subscribe(mirror.clone(), now);
            let mut server = BTreeMap::<String, u64>::new();
            let move_one = |rng: &mut Rng| {
                let namespace = widget(&rng.u8(..3).to_string(), 1, json!({}));
                if rng.bool() { namespaces.write(now).put(namespace) } else { namespaces.write(now).delete(namespace) }
            };
            for version in 1..40 {
                let key = format!("{}/{}", rng.u8(..3), rng.u8(..3));
                let exists = rng.u8(..3) > 0;
                _ = if exists { server.insert(key.clone(), version) } else { server.remove(&key) };
                match rng.u8(..4) {
                    0 => {
                        cache.write(now).begin_list(None);
                        for (key, version) in &server {
                            move_one(&mut rng);
                            cache.write(now).put(widget(key, *version, json!({})));
                        }
                        cache.write(now).end_list(None, "");
                    }
                    _ if exists => cache.write(now).put(widget(&key, version, json!({}))),
                    _ => cache.write(now).delete(widget(&key, version, json!({}))),
                }
                move_one(&mut rng);

                let selected = server.iter().filter(|(key, _)| namespaces.get(&key[..1].parse().unwrap()).is_some());
                let expected = BTreeMap::from_iter(selected.map(|(key, version)| (key.clone(), version.to_string())));
                assert_eq!(*mirror.0.lock(), expected, "seed {seed}");
                assert_eq!((cache.size().0, cache.count_in(None)), (expected.len(), server.len()), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_cache_that_is_gone_stops_following_its_namespaces() {
        let [namespaces, cache] = caches();
        let resource = cache.resource.clone();
        drop(cache);
        (0..10).for_each(|_| Cache::new(resource.clone(), Default::default()).select_by(&namespaces));
        assert_eq!(namespaces.state.read().subscribers.len(), 1);
    }
}
