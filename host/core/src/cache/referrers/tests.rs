//! Searches for referrers against a scan, and the work that they do.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use kube_rewire_sdk::syntax::label_selector::LabelSelector;
use proptest::prelude::*;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::*;
use crate::object::Resource;
use crate::object::tests::{seeded, widget};
use crate::time::Moment;

const SELECTOR: Link = Link::Selector { empty_selects: true };

/// A cache whose objects have their links in `spec`, and a user that keeps its indexes.
struct Fixture {
    cache: Arc<Cache>,
    user: IndexUser,
}

impl Fixture {
    fn new() -> Self {
        let cache = Cache::new(Resource::new("test/v1", "Widget"), watch::Sender::new(()));
        cache.write(Moment::now()).synced();
        Self { cache, user: IndexUser::default() }
    }

    fn put(&self, key: &str, links: Value) {
        self.cache.write(Moment::now()).put(widget(key, 1, json!({"spec": links})));
    }

    fn find(&self, search: &Referrers) -> Vec<String> {
        let found = self.cache.referrers(search, &self.user).finish(|| Ok::<_, ()>(())).unwrap();
        found.iter().map(|object| object.key().to_string()).collect()
    }

    /// How many terms a search looks up, and how many objects it looks at.
    fn work(&self, search: &Referrers) -> (usize, usize) {
        let candidates = self.cache.referrers(search, &self.user).objects.len();
        let state = self.cache.state.read();
        let index = state.store.index(search.content(), Reach::of(search.namespace.as_deref())).unwrap();
        let lookups = Cell::new(0);
        search.sets(|term| {
            lookups.set(lookups.get() + 1);
            index.slots(search.namespace.as_deref(), term)
        });
        (lookups.get(), candidates)
    }
}

fn search(link: Link, namespace: Option<&str>, target: Object) -> Referrers {
    Referrers { target, path: Path::parse("/spec/*").unwrap(), link, namespace: namespace.map(Into::into) }
}

fn labelled(labels: Value) -> Object {
    widget("a/target", 1, json!({"metadata": {"labels": labels}}))
}

fn expression(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

/// Asserts that the search finds referrer 7 alone, and does the same work among 20 referrers as among 500.
fn assert_flat(search: &Referrers, referrer: impl Fn(usize) -> (String, Value)) {
    let work = [20, 500].map(|count| {
        let fixture = Fixture::new();
        (0..count).map(&referrer).for_each(|(key, link)| fixture.put(&key, json!([link])));
        assert_eq!(fixture.find(search), [referrer(7).0]);
        fixture.work(search)
    });
    assert_eq!(work, [(work[0].0, 1); 2], "{}", referrer(7).1);
}

#[test]
fn the_work_for_selectors_does_not_grow_with_their_number() {
    let shapes: [fn(&str) -> Value; 8] = [
        |own| json!({"app": "shop", "instance": own, "tier": "web"}),
        |own| json!({"matchLabels": {own: "yes"}}),
        |own| json!({"matchExpressions": [expression(own, "Exists", &[]), expression("app", "Exists", &[])]}),
        |own| json!({"matchLabels": {"app": "shop"}, "matchExpressions": [expression("instance", "In", &[own, "x"])]}),
        |own| {
            let shared = expression("app", "In", &["shop", "till"]);
            json!({"matchExpressions": [shared, expression("instance", "In", &[own, "x", "y"])]})
        },
        |own| json!({"matchLabels": {"instance": own}, "matchExpressions": [expression("app", "NotIn", &["till"])]}),
        |own| if own == "n7" { json!({"app": "shop"}) } else { json!({}) },
        |own| if own == "n7" { json!({"app": "shop"}) } else { Value::Null },
    ];
    let target = labelled(json!({"app": "shop", "instance": "n7", "tier": "web", "n7": "yes"}));
    let link = Link::Selector { empty_selects: false };
    for shape in shapes {
        for namespace in [Some("a"), None] {
            assert_flat(&search(link, namespace, target.clone()), |n| (format!("a/r{n}"), shape(&format!("n{n}"))));
        }
    }
    assert_flat(&search(SELECTOR, Some("n7"), target), |n| (format!("n{n}/r"), json!({})));
}

#[test]
fn the_work_for_references_does_not_grow_with_their_number() {
    let search = search(Link::Reference, None, widget("n7/t7", 1, json!({})));
    assert_flat(&search, |n| (format!("n{n}/r"), json!({"name": "t7"})));
    assert_flat(&search, |n| (format!("n7/r{n}"), json!({"name": format!("t{n}")})));
    assert_flat(&search, |n| (format!("n7/r{n}"), json!({"name": "t7", "namespace": format!("n{n}")})));
    assert_flat(&search, |n| (format!("r{n}"), json!({"name": "t7", "namespace": format!("n{n}")})));
    assert_flat(&search, |n| {
        (format!("n7/r{n}"), json!({"name": "t7", "kind": if n == 7 { "Widget" } else { "Pod" }}))
    });
}

#[test]
fn a_selector_with_many_combinations_takes_few_terms_and_is_still_exact() {
    let keys = Vec::from_iter((0..20).map(|n| format!("k{n:02}")));
    let selector =
        json!({"matchExpressions": Vec::from_iter(keys.iter().map(|key| expression(key, "In", &["a", "b"])))});
    let path = Path::parse("/spec").unwrap();
    assert!(selectors::terms(&widget("a/r", 1, json!({"spec": selector})), &path).len() < 2_000);

    let fixture = Fixture::new();
    fixture.put("a/r", json!([selector]));
    let mut labels = Value::from_iter(keys.iter().map(|key| (key, "b")));
    assert_eq!(fixture.find(&search(SELECTOR, None, labelled(labels.clone()))), ["a/r"]);
    labels["k19"] = json!("c");
    assert_eq!(fixture.find(&search(SELECTOR, None, labelled(labels))), [""; 0]);
}

#[test]
fn a_search_that_would_hold_the_lock_for_long_scans_instead() {
    let fixture = Fixture::new();
    let labels = Value::from_iter((0..500).map(|n| (format!("k{n}"), "v")));
    fixture.put("a/same", json!([labels]));
    fixture.put("a/other", json!([{"k0": "w"}]));
    fixture.put("b/same", json!([labels]));
    let search = search(SELECTOR, Some("a"), labelled(labels));
    assert_eq!(fixture.find(&search), ["a/same"]);
    assert!(fixture.work(&search).0 < 2 * MAX_EDGES + 10);
}

#[test]
fn links_that_cannot_be_decoded_are_always_found() {
    let fixture = Fixture::new();
    fixture.put("a/deep", (0..200).fold(json!([]), |inner, _| json!([inner])));
    for link in [SELECTOR, Link::Reference] {
        assert_eq!(fixture.find(&search(link, None, labelled(json!({})))), ["a/deep"]);
    }
}

#[test]
fn an_index_of_links_goes_with_its_last_user() {
    let Fixture { cache, user } = Fixture::new();
    for link in [SELECTOR, Link::Reference] {
        cache.referrers(&search(link, None, labelled(json!({}))), &user);
    }
    let indexes = || {
        drop(cache.write(Moment::now()));
        cache.state.read().store.indexes.len()
    };
    assert_eq!(indexes(), 2);
    drop(user);
    assert_eq!(indexes(), 0);
}

fn pick<'a>(rng: &mut fastrand::Rng, from: &[&'a str]) -> &'a str {
    rng.choice(from).unwrap()
}

fn some_labels(rng: &mut fastrand::Rng) -> Value {
    Value::from_iter((0..rng.usize(..4)).map(|_| (pick(rng, &["s", "t", "u"]), pick(rng, &["1", "2", ""]))))
}

fn some_selector(rng: &mut fastrand::Rng) -> Value {
    let some_expression = |rng: &mut fastrand::Rng| {
        let operator = pick(rng, &["In", "In", "NotIn", "Exists", "DoesNotExist"]);
        let count = if operator.ends_with("In") { rng.usize(1..4) } else { 0 };
        let values = Vec::from_iter((0..count).map(|_| pick(rng, &["1", "2", ""])));
        expression(pick(rng, &["s", "t", "u"]), operator, &values)
    };
    let expressions = Vec::from_iter((0..rng.usize(..4)).map(|_| some_expression(rng)));
    match rng.usize(..12) {
        0 => Value::Null,
        1 => json!({"matchExpressions": [expression("s", "Near", &[])]}),
        2..5 => some_labels(rng),
        5..9 => json!({"matchExpressions": expressions}),
        _ => json!({"matchLabels": some_labels(rng), "matchExpressions": expressions}),
    }
}

fn some_reference(rng: &mut fastrand::Rng) -> Value {
    let mut member = |from: &[&'static str]| Some(pick(rng, from)).filter(|text| *text != "null");
    json!({
        "name": member(&["x", "x", "y", "", "null"]),
        "namespace": member(&["a", "b", "", "null"]),
        "kind": member(&["Widget", "Pod", "", "null"]),
    })
}

/// Whether one link of the referrer with this key leads to the search's target.
fn leads_to_target(search: &Referrers, key: &str, link: &Value) -> bool {
    let target = &search.target;
    if let Link::Selector { empty_selects } = search.link {
        let matches = |it: LabelSelector| it.matches(|key| target.label(key)) && (empty_selects || !it.is_empty());
        return LabelSelector::from_value(link).map_or(true, |selector| selector.is_some_and(matches));
    }
    let member = |name: &str| link[name].as_str().unwrap_or_default();
    let home = key.rsplit_once('/').unwrap_or_default().0;
    let namespace = if member("namespace").is_empty() { home } else { member("namespace") };
    member("name") == target.key().name()
        && ["", "Widget"].contains(&member("kind"))
        && (namespace.is_empty() || target.key().namespace().is_none_or(|own| own == namespace))
}

proptest! {
    #![proptest_config(seeded(60))]

    /// With `full`, every index is taken, so the cache scans too.
    #[test]
    fn referrers_are_those_that_a_scan_finds(seed: u64, by_selector: bool, full in prop::bool::weighted(0.2)) {
        let fixture = Fixture::new();
        let rng = &mut fastrand::Rng::with_seed(seed);
        for n in 0..if full { 32 } else { 0 } {
            let path = Path::parse(format!("/{n}")).unwrap();
            fixture.find(&Referrers { path, ..search(SELECTOR, None, labelled(json!({}))) });
        }
        let some_link = if by_selector { some_selector } else { some_reference };
        let mut model = BTreeMap::new();
        for step in 0..100 {
            let key = [pick(rng, &["", "a/", "b/"]), pick(rng, &["p", "q", "r", "s"])].concat();
            if rng.usize(..4) == 0 {
                model.remove(&key);
                fixture.cache.write(Moment::now()).delete(widget(&key, 1, json!({})));
            } else {
                let links = Vec::from_iter((0..rng.usize(..3)).map(|_| some_link(rng)));
                fixture.put(&key, json!(links));
                model.insert(key, links);
            }
            // The index is first built from objects that are already there.
            if step < 10 {
                continue;
            }
            let link = if by_selector { Link::Selector { empty_selects: rng.bool() } } else { Link::Reference };
            let prefix = pick(rng, &["", "a/", "b/"]);
            let target = widget(pick(rng, &["x", "a/x", "b/y"]), 1, json!({"metadata": {"labels": some_labels(rng)}}));
            let search = search(link, prefix.strip_suffix('/'), target);
            let scanned = model.iter().filter(|(key, links)| {
                key.starts_with(prefix) && links.iter().any(|link| leads_to_target(&search, key, link))
            });
            let mut found = fixture.find(&search);
            found.sort();
            prop_assert_eq!(found, Vec::from_iter(scanned.map(|(key, _)| key.clone())));
        }
        let content = search(if by_selector { SELECTOR } else { Link::Reference }, None, labelled(json!({})));
        prop_assert_eq!(fixture.cache.state.read().store.index(content.content(), Reach::AllNamespaces).is_some(), !full);
    }
}
