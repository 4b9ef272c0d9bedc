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
fn other_content_under_an_equal_version_is_an_update_and_another_spelling_is_not() {
    let (cache, seen) = synced();
    let text = r#"{"kind":"Widget","apiVersion":"test/v1","metadata":{"uid":"x","resourceVersion":"1","name":"x","namespace":"a"}}"#;
    let mut writer = cache.write(Moment::now());
    writer.put_listed(Object::parse(text).unwrap());
    writer.put_listed(widget("b/y", 2, json!({"metadata": {"uid": "y"}, "spec": {"defaulted": true}})));
    assert_eq!(seen.take(), ["update b/y 2"]);
}

#[test]
fn a_kind_that_stops_being_served_keeps_its_objects() {
    let (cache, seen) = synced();
    cache.write(Moment::now()).missing();
    assert_eq!((seen.take().len(), cache.phase(), cache.size().0), (0, Phase::Synced, 2));
}

#[test]
fn a_kind_that_comes_back_is_an_initial_list() {
    let (cache, seen) = synced();
    let mut writer = cache.write(Moment::now());
    writer.delete(with_uid("a/x", 3, "x"));
    writer.delete(with_uid("b/y", 4, "y"));
    writer.missing();
    writer.put(with_uid("a/x", 7, "new"));
    assert_eq!(seen.take(), ["delete a/x 3", "delete b/y 4"]);
    writer.synced();
    assert_eq!(seen.take(), ["listed a/x 7"]);
}

#[test]
fn a_forbidden_namespace_cannot_be_read_and_shows_no_object_until_its_list_is_complete() {
    let cache = Cache::new(Resource::new("test/v1", "Widget"), watch::Sender::new(()));
    let (seen, now) = (Arc::<Seen>::default(), Moment::now());
    let grant = Grant { cache: cache.clone(), optional: false };
    let readable = || [Some("a"), Some("b"), None].map(|namespace| grant.check_readable(namespace).is_ok());
    cache.subscribe(seen.clone(), now);
    cache.write(now).expect_lists(&[Some("a".into()), Some("b".into())]);
    cache.write(now).list_forbidden(Some("b"));
    assert!(!grant.is_settled());

    cache.write(now).put_listed(with_uid("a/x", 1, "x"));
    cache.write(now).end_list(Some("a"), "2");
    cache.write(now).put_listed(with_uid("b/y", 2, "y"));
    cache.sweep(&*seen, now);
    assert_eq!(seen.take(), ["listed a/x 1", "listed a/x 1"]);
    assert_eq!((grant.is_settled(), readable()), (true, [true, false, false]));

    cache.write(now).end_list(Some("b"), "2");
    assert_eq!((seen.take(), readable(), cache.sync_count()), (vec!["create b/y 2".to_owned()], [true; 3], 2));
}

#[test]
fn each_timeout_halves_the_page_and_a_run_of_good_pages_doubles_it() {
    let (cache, now) = (Cache::new(Resource::new("test/v1", "Widget"), watch::Sender::new(())), Moment::now());
    let mut reflector = Reflector::for_each(&cache, vec![None], now).remove(0);
    let mut page = |times_out: bool| {
        let asked = reflector.begin_page(now);
        match times_out {
            true => reflector.failed(Failure::Timeout, now),
            false => reflector.end_page(PageEnd { version: "1".into(), continue_token: "next".into() }, 100, now),
        }
        asked
    };
    assert_eq!(page(false), (500, None));
    let shrinking = [true; 9].map(&mut page);
    assert_eq!(shrinking, [500, 250, 125, 62, 31, 15, 7, 3, 2].map(|limit| (limit, Some("next".into()))));
    assert_eq!([false; 17].map(|times_out| page(times_out).0)[15..], [2, 4]);
}

#[test]
fn an_index_goes_with_its_last_user_and_makes_room_for_another() {
    let (cache, _) = synced();
    let search = |path: usize, user: &IndexUser| {
        _ = cache.search(&Query::parse(None, "", vec![(format!("/{path}"), "x".into())]).unwrap(), user);
    };
    let indexed = || Vec::from_iter(cache.state.read().store.indexes.iter().map(|index| index.what.clone()));
    let path = |path: &str| index::Content::Strings(Indexed::Path(Path::parse(path).unwrap()));
    let lasting = IndexUser::default();
    search(0, &lasting);
    (0..100).for_each(|path| search(path, &IndexUser::default()));
    assert_eq!(indexed(), [path("/0"), path("/99")]);
    drop(cache.write(Moment::now()));
    assert_eq!(indexed(), [path("/0")]);
}

#[test]
fn a_slash_in_a_string_does_not_carry_it_into_another_namespace() {
    let (cache, _) = synced();
    for (key, value) in [("n/first", "b/c"), ("m/second", "c"), ("third", "n/b/c")] {
        cache.write(Moment::now()).put(widget(key, 3, json!({"spec": value})));
    }
    let find = |namespace: Option<&str>, value: &str| {
        let query = Query::parse(namespace.map(Into::into), "", vec![("/spec".into(), value.into())]).unwrap();
        Vec::from_iter(
            cache
                .search(&query, &IndexUser::default())
                .finish(|| Ok::<_, ()>(()))
                .unwrap()
                .iter()
                .map(|it| it.key().to_string()),
        )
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
        let user = IndexUser::default();
        let find = |query: &Query| cache.search(query, &user).finish(|| Ok::<_, ()>(())).unwrap();
        for n in 0..if full { 32 } else { 0 } {
            find(&Query { fields: vec![(Path::parse(format!("/{n}")).unwrap(), "x".into())], ..Query::default() });
        }
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pick = |from: &[&'static str]| *rng.choice(from).unwrap();
        let mut model = BTreeMap::new();
        for (key, uid) in [("a/x", "x"), ("b/y", "y")] {
            cache.write(Moment::now()).delete(with_uid(key, 2, uid));
        }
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
                field_selector: Default::default(),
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
            let content = index::Content::Strings(Indexed::Path(&path));
            prop_assert_eq!(cache.state.read().store.index(content, reach).is_some(), !full);
        }
    }
}

#[test]
fn a_query_that_is_parsed_again_keeps_nothing_of_the_last() {
    let (mut rng, mut last) = (fastrand::Rng::with_seed(1), Query::default());
    for _ in 0..2000 {
        let namespace = rng.choice([None, Some("a"), Some("team-b")]).unwrap();
        let labels = rng.choice(["", "tier=web", "!tier", "tier in ("]).unwrap();
        let field = |rng: &mut fastrand::Rng| {
            let path = rng.choice(["/a", "/a", "/a/*", "/b", "/b", "relative"]).unwrap();
            (path.to_owned(), "é".repeat(rng.usize(..4)))
        };
        let fields = Vec::from_iter((0..rng.usize(..4)).map(|_| field(&mut rng)));
        let again = last.reparse(namespace, labels, &fields).map_err(|error| error.to_string());
        assert_eq!(again, Query::parse(namespace.map(Into::into), labels, fields).map_err(|error| error.to_string()));
        last = again.unwrap_or_default();
    }
}
