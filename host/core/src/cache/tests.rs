//! The events that a cache derives, and `find` against a scan.

use parking_lot::Mutex;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::object::Path;
use crate::object::tests::{seeded, widget};

#[derive(Default)]
struct Seen(Mutex<Vec<String>>);

impl Subscriber for Seen {
    fn event(&self, event: &Event) {
        let kind = if event.occasion.is_initial_list() { "listed" } else { event.kind.as_str() };
        self.0.lock().push(format!("{kind} {} {}", event.object.key(), event.version));
    }

    fn listing(&self, listing: Listing) {
        listing.for_each(|event| self.event(&event));
    }
}

impl Seen {
    fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }
}

fn with_uid(key: &str, version: u64, uid: &str) -> Object {
    widget(key, version, json!({"metadata": {"uid": uid}}))
}

/// A synced cache of `a/x` at 1 and `b/y` at 2, and a subscriber that has taken them.
fn synced() -> (Arc<Cache>, Arc<Seen>) {
    let (cache, seen) =
        (Cache::new(Resource::new("test/v1", "Widget"), watch::Sender::new(())), Arc::<Seen>::default());
    let mut writer = cache.write(Moment::now());
    writer.put(with_uid("a/x", 1, "x"));
    writer.put(with_uid("b/y", 2, "y"));
    writer.synced();
    drop(writer);
    cache.subscribe(seen.clone(), Moment::now());
    assert_eq!(seen.take(), ["listed a/x 1", "listed b/y 2"]);
    (cache, seen)
}

#[test]
fn a_relist_wakes_only_what_changed_or_went() {
    let (cache, seen) = synced();
    let mut writer = cache.write(Moment::now());
    writer.begin_list(None);
    writer.put(with_uid("a/x", 1, "x"));
    writer.put(with_uid("c/z", 4, "z"));
    assert_eq!(seen.take(), ["create c/z 4"], "nothing is deleted before the list is complete");
    writer.end_list(None, "9");
    assert_eq!(seen.take(), ["delete b/y 9"]);
}

#[test]
fn a_relist_of_one_namespace_leaves_the_others() {
    let (cache, seen) = synced();
    let mut writer = cache.write(Moment::now());
    writer.begin_list(Some("b"));
    writer.begin_list(Some("a"));
    writer.end_list(Some("a"), "9");
    assert_eq!(seen.take(), ["delete a/x 9"]);
}

#[test]
fn another_uid_is_a_delete_and_a_create() {
    let (cache, seen) = synced();
    cache.write(Moment::now()).put(with_uid("a/x", 5, "other"));
    assert_eq!(seen.take(), ["delete a/x 5", "create a/x 5"]);
}

#[test]
fn after_a_restore_an_old_version_with_new_content_is_an_update() {
    let (cache, seen) = synced();
    let mut writer = cache.write(Moment::now());
    writer.begin_era();
    writer.put(with_uid("a/x", 1, "x"));
    writer.put(widget("b/y", 2, json!({"metadata": {"uid": "y"}, "spec": 1})));
    assert_eq!(seen.take(), ["update b/y 2"]);
}

#[test]
fn a_kind_that_comes_back_is_an_initial_list() {
    let (cache, seen) = synced();
    let mut writer = cache.write(Moment::now());
    writer.missing();
    writer.put(with_uid("a/x", 7, "new"));
    assert_eq!(seen.take(), ["delete a/x ", "delete b/y "]);
    writer.synced();
    assert_eq!(seen.take(), ["listed a/x 7"]);
}

#[test]
fn a_slash_in_a_string_does_not_carry_it_into_another_namespace() {
    let (cache, _) = synced();
    for (key, value) in [("n/first", "b/c"), ("m/second", "c"), ("third", "n/b/c")] {
        cache.write(Moment::now()).put(widget(key, 3, json!({"spec": value})));
    }
    let find = |namespace: Option<&str>, value: &str| {
        let query = Query::parse(namespace.map(Into::into), "", vec![("/spec".into(), value.into())]).unwrap();
        Vec::from_iter(cache.search(&query).finish(|| Ok::<_, ()>(())).unwrap().iter().map(|it| it.key().to_string()))
    };
    assert_eq!([find(Some("n"), "b/c"), find(None, "n/b/c"), find(None, "c")], [["n/first"], ["third"], ["m/second"]]);
    assert!(find(Some("n/b"), "c").is_empty() && find(Some("n"), "c").is_empty());
}

proptest! {
    #![proptest_config(seeded(60))]

    /// With `full`, every index is taken, so paths are scanned.
    #[test]
    fn find_answers_as_a_scan_does(seed: u64, full: bool) {
        let (cache, _) = synced();
        let find = |query: &Query| cache.search(query).finish(|| Ok::<_, ()>(())).unwrap();
        for n in 0..if full { 32 } else { 0 } {
            find(&Query { fields: vec![(Path::parse(format!("/{n}")).unwrap(), "x".into())], ..Query::default() });
        }
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pick = |from: &[&'static str]| *rng.choice(from).unwrap();
        let mut model = BTreeMap::new();
        cache.write(Moment::now()).missing();
        for version in 3..80 {
            let (namespace, name) = (pick(&["a", "a-b", "b"]), pick(&["p", "q", "r", "s"]));
            let (label, value) = (pick(&["t", "u"]), pick(&["1", "2", ""]));
            let refs = [pick(&["x", "y", "z"]), pick(&["x", "y"])];
            let body = json!({"metadata": {"labels": {label: value}}, "spec": refs.map(|name| json!({"name": name}))});
            let object = widget(&format!("{namespace}/{name}"), version, body);
            if pick(&["put", "put", "delete"]) == "put" {
                model.insert((namespace, name), (label, value, refs));
                cache.write(Moment::now()).put(object);
            } else {
                model.remove(&(namespace, name));
                cache.write(Moment::now()).delete(object);
            }

            let wanted_refs = [pick(&["x", "z", ""]), pick(&["y", ""])].map(|name| Some(name).filter(|n| !n.is_empty()));
            let query = Query {
                namespace: Some(pick(&["a", "b", ""]).to_owned()).filter(|namespace| !namespace.is_empty()),
                labels: pick(&["", "t", "!t", "t=1", "t in (1,2)", "u!=2", "t=", "t>1"]).parse().unwrap(),
                fields: wanted_refs.iter().flatten().map(|r| (Path::parse("/spec/*/name").unwrap(), r.to_string())).collect(),
            };
            let scanned = model.iter().filter(|((namespace, _), (label, value, refs))| {
                query.namespace.as_ref().is_none_or(|wanted| wanted == namespace)
                    && query.labels.matches(|key| (key == *label).then_some(value))
                    && wanted_refs.iter().flatten().all(|wanted| refs.contains(wanted))
            });
            let scanned: Vec<_> = scanned.map(|((namespace, name), _)| format!("{namespace}/{name}")).collect();
            prop_assert_eq!(find(&query).iter().map(|o| o.key().to_string()).collect::<Vec<_>>(), scanned);
        }
        for reach in [index::Reach::OneNamespace, index::Reach::AllNamespaces] {
            let path = Path::parse("/spec/*/name").unwrap();
            prop_assert_eq!(cache.state.read().store.index(index::Indexed::Path(&path), reach).is_some(), !full);
        }
    }
}
