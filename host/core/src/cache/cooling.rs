//! Compresses the objects of a large cache that nobody has changed or read for a whole round.

use std::sync::atomic::Ordering::Relaxed;

use super::Cache;

/// The most that one step looks at, and about the most that it compresses. It holds the cache's lock.
const STEP_SLOTS: u32 = 4096;
const STEP_BYTES: usize = 256 << 10;

/// How far one round has got.
#[derive(Default)]
pub struct Cooling {
    /// The store of the objects that are shown comes first, and then that of those which are kept aside.
    store: usize,
    next_slot: u32,
    /// The JSON that it has left plain in this store.
    plain_bytes: usize,
}

impl Cooling {
    /// Returns whether the round goes on.
    pub fn step(&mut self, cache: &Cache) -> bool {
        let allowance = cache.compress_above.load(Relaxed);
        let mut state = cache.state.write();
        let Some(store) = state.stores().nth(self.store) else { return false };
        let end = if store.bytes > allowance { store.slot_count() as u32 } else { 0 };
        let step_end = end.min(self.next_slot.saturating_add(STEP_SLOTS));
        let mut compressed = 0;
        while self.next_slot < step_end && compressed < STEP_BYTES {
            match store.take_use(self.next_slot) {
                Some((size, false)) if self.plain_bytes + size > allowance => {
                    store.compress(self.next_slot);
                    compressed += size;
                }
                Some((size, _)) => self.plain_bytes += size,
                None => {}
            }
            self.next_slot += 1;
        }
        if self.next_slot >= end {
            *self = Self { store: self.store + 1, ..Self::default() };
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use parking_lot::Mutex;
    use serde_json::json;

    use super::*;
    use crate::cache::{Cached, IndexUser, Listing, Query, Subscriber};
    use crate::event::Event;
    use crate::object::tests::widget;
    use crate::object::{Object, Resource};
    use crate::time::Moment;

    fn cache(compress_above: usize) -> Arc<Cache> {
        let cache = Cache::new(Resource::new("test/v1", "Widget"), Default::default());
        cache.compress_above.store(compress_above, Relaxed);
        cache.write(Moment::now()).synced();
        cache
    }

    fn round(cache: &Cache) {
        let mut cooling = Cooling::default();
        while cooling.step(cache) {}
    }

    /// The names of the objects of which the cache holds plain JSON.
    fn plain(cache: &Cache) -> String {
        let listing = cache.snapshot(usize::MAX, Moment::now());
        let is_plain = |cached: &&Cached| cached.to_object().is(&cached.to_object());
        listing.objects().iter().filter(is_plain).map(|cached| cached.key().name()).collect()
    }

    #[test]
    fn only_what_lies_beyond_the_allowance_and_is_not_in_use_is_compressed() {
        let object = |name: char, version| widget(&format!("n/{name}"), version, json!({"spec": "x".repeat(1000)}));
        let cache = cache(2500);
        "abcdefg".chars().for_each(|name| cache.write(Moment::now()).put_listed(object(name, 1)));
        assert_eq!(plain(&cache), "abc", "the third is the sample");

        cache.write(Moment::now()).put(object('d', 2));
        let get = |key: &str, times| (0..times).for_each(|_| _ = cache.get(&key.parse().unwrap()));
        get("n/e", 20);
        get("n/f", 3);
        cache.snapshot(usize::MAX, Moment::now()).for_each(drop);
        round(&cache);
        assert_eq!(plain(&cache), "abcde");
        get("n/e", 1);
        round(&cache);
        assert_eq!(plain(&cache), "abce");
        round(&cache);
        assert_eq!((plain(&cache), cache.size()), ("abc".into(), (7, 7 * object('a', 1).text().len())));
    }

    #[derive(Default)]
    struct Seen(Mutex<Vec<String>>);

    impl Subscriber for Seen {
        fn event(&self, event: &Event) {
            let Event { kind, occasion, object, old, .. } = event;
            self.0.lock().push(format!("{kind:?} {occasion:?} {} {:?}", object.text(), old.as_ref().map(Object::text)));
        }

        fn listing(&self, listing: Listing) {
            listing.for_each(|event| self.event(&event));
        }
    }

    /// All that a cache tells while random things happen to it.
    fn story(seed: u64, compress_above: usize) -> Vec<String> {
        let (cache, seen, user) = (cache(compress_above), Arc::<Seen>::default(), IndexUser::default());
        cache.subscribe(seen.clone(), Moment::now());
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..400 {
            let namespace = rng.choice(["a", "b"]).unwrap();
            let colour = rng.choice(["red", "blue"]).unwrap();
            let body =
                json!({"metadata": {"uid": rng.choice(["u", "u", "v"]), "labels": {"c": colour}}, "spec": colour});
            let object = widget(&format!("{namespace}/{}", rng.u8(..8)), rng.u64(1..3), body);
            let note = |object: Object| seen.0.lock().push(object.text().into());
            let write = || cache.write(Moment::now());
            match rng.u8(..20) {
                0..3 => write().put(object),
                3..10 => write().put_listed(object),
                10 => write().delete(object),
                11 => write().begin_list(Some(namespace)),
                12 => write().end_list(Some(namespace), "9"),
                13 => cache.sweep(&*seen, Moment::now()),
                14 => cache.get(object.key()).into_iter().for_each(note),
                15 => {
                    let fields = Vec::from_iter(rng.bool().then(|| ("/spec".into(), colour.into())));
                    let labels = rng.choice(["", "c=red"]).unwrap();
                    let query = Query::parse(rng.bool().then(|| namespace.into()), labels, fields).unwrap();
                    cache.search(&query, &user).finish(|| Ok::<_, ()>(())).unwrap().into_iter().for_each(note);
                }
                _ => round(&cache),
            }
        }
        seen.0.lock().push(format!("{:?}", cache.size()));
        std::mem::take(&mut seen.0.lock())
    }

    #[test]
    fn a_cache_that_compresses_all_it_can_tells_the_same_as_one_that_never_does() {
        (0..30).for_each(|seed| assert_eq!(story(seed, 0), story(seed, usize::MAX), "seed {seed}"));
    }
}
