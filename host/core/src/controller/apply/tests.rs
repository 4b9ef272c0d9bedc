//! Single replies, marks, the fuse and loops. The simulation checks how they work together.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::*;
use crate::cache::{Cache, Grant};
use crate::event::{Event, Occasion};
use crate::object::{Key, Object, Resource};
use crate::policy::{EventSummary, PolicyInfo};
use crate::queue::{Cause, Run};
use crate::time::Moment;

const SECOND: Duration = Duration::from_secs(1);

fn key(text: &str) -> Key {
    text.parse().unwrap()
}

fn object(value: &Value) -> Object {
    Object::parse(value.to_string()).unwrap()
}

fn unsynced(resource: Resource) -> Arc<Cache> {
    Cache::new(resource, tokio::sync::watch::Sender::new(()))
}

fn synced(resource: Resource) -> Arc<Cache> {
    let cache = unsynced(resource);
    cache.write(Moment::now()).synced();
    cache
}

fn planner_of(caches: impl IntoIterator<Item = Arc<Cache>>) -> Planner {
    let kind = |cache| ChildKind { grant: Grant { cache, optional: true }, adopt: false, prune: true };
    Planner::new("mirror", synced(Resource::new("test/v1", "Widget")), caches.into_iter().map(kind).collect())
}

/// Its children are ConfigMaps, Secrets and Widgets.
fn planner() -> Planner {
    let kinds = [("v1", "ConfigMap"), ("v1", "Secret"), ("test/v1", "Widget")];
    planner_of(kinds.map(|(api_version, kind)| synced(Resource::new(api_version, kind))))
}

fn parent() -> Object {
    let metadata = json!({"namespace": "a", "name": "p", "uid": "u1", "resourceVersion": "7"});
    object(&json!({"apiVersion": "test/v1", "kind": "Widget", "metadata": metadata}))
}

fn config_map(metadata: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

fn secret(field: &str, values: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, field: values})
}

fn plan(planner: &Planner, children: &Value) -> Result<Plan, Invalid> {
    planner.plan(&parent(), &Desired { children: Some(children.to_string()), status: None }, &Settled::default())
}

/// What is applied for one child.
fn body(child: &Value) -> Value {
    plan(&planner(), &json!([child])).unwrap().children.remove(0).body
}

#[track_caller]
fn assert_refused(outcome: Result<Plan, Invalid>, why: &str) {
    let said = outcome.err().expect("the reply is accepted").to_string();
    assert!(said.contains(why), "{said:?} does not say {why:?}");
}

#[track_caller]
fn assert_child_is_refused(child: Value, why: &str) {
    assert_refused(plan(&planner(), &json!([child])), why);
}

/// Puts an object into the planner's first cache, as the server would have stored it.
fn store(planner: &Planner, mut value: Value) -> Object {
    value["metadata"]["uid"] = format!("uid-{}", value["metadata"]["name"].as_str().unwrap()).into();
    value["metadata"]["resourceVersion"] = "8".into();
    let stored = object(&value);
    planner.kinds[0].grant.cache.write(Moment::now()).put(stored.clone());
    stored
}

#[test]
fn children_that_are_not_a_list_of_objects_are_refused() {
    for children in [json!({}), json!("none"), json!([1]), json!([null])] {
        assert_refused(plan(&planner(), &children), "`children` is not a list of objects");
    }
}

#[test]
fn over_ten_thousand_children_are_refused() {
    assert_refused(plan(&planner(), &json!(vec![json!({}); 10_001])), "more than 10000 children");
}

#[test]
fn a_child_needs_an_api_version_a_kind_and_a_name() {
    assert_child_is_refused(json!({"kind": "ConfigMap", "metadata": {"name": "c"}}), "has no apiVersion");
    assert_child_is_refused(json!({"apiVersion": "v1", "metadata": {"name": "c"}}), "has no kind");
    for metadata in [json!(null), json!("c"), json!({"generateName": "c-"}), json!({"name": ""}), json!({"name": 1})] {
        assert_child_is_refused(config_map(metadata), "has no metadata.name");
    }
}

#[test]
fn a_name_or_a_namespace_that_would_change_the_url_is_refused() {
    for text in [".", "..", "b/c", "b%2Fc"] {
        assert_child_is_refused(config_map(json!({"name": text})), "that no object can have");
        assert_child_is_refused(config_map(json!({"name": "c", "namespace": text})), "that no object can have");
    }
}

#[test]
fn a_kind_that_children_does_not_list_is_refused_with_the_entry_to_add() {
    for (api_version, kind) in [("v1", "Pod"), ("other/v1", "ConfigMap"), ("v1?x", "ConfigMap"), ("/v1", "ConfigMap")] {
        let child = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "c"}});
        assert_child_is_refused(child, &format!("add {{apiVersion: {api_version}, kind: {kind}}}"));
    }
}

#[test]
fn a_child_outside_the_namespaces_or_the_selector_of_children_is_refused() {
    let (namespaces, labels) = (["a".to_owned()].into(), "tier=1".parse().unwrap());
    let planner = planner_of([synced(Resource { namespaces, labels, ..Resource::new("v1", "ConfigMap") })]);
    let reply = |namespace: &str, tier: &str| {
        plan(&planner, &json!([config_map(json!({"namespace": namespace, "name": "c", "labels": {"tier": tier}}))]))
    };
    assert!(reply("a", "1").is_ok());
    assert_refused(reply("b", "1"), "allows only ConfigMap (v1) in a with tier=1");
    assert_refused(reply("a", "2"), "allows only ConfigMap (v1) in a with tier=1");
}

#[test]
fn a_cache_that_has_not_synced_refuses_even_an_empty_list() {
    let planner = planner_of([unsynced(Resource::new("v1", "ConfigMap"))]);
    assert_refused(plan(&planner, &json!([])), "the cache of ConfigMap (v1) has not synced");
}

#[test]
fn a_child_of_an_optional_kind_that_is_not_served_is_refused() {
    let cache = unsynced(Resource::new("v1", "ConfigMap"));
    cache.write(Moment::now()).missing();
    let children = json!([config_map(json!({"name": "c"}))]);
    assert_refused(plan(&planner_of([cache]), &children), "the cluster does not serve");
}

#[test]
fn a_child_takes_its_parents_namespace_and_is_refused_if_neither_has_one() {
    let child = config_map(json!({"name": "c"}));
    assert_eq!(body(&child)["metadata"]["namespace"], "a");
    let parent = object(&json!({"apiVersion": "test/v1", "kind": "Widget", "metadata": {"name": "p", "uid": "u1"}}));
    let desired = Desired { children: Some(json!([child]).to_string()), status: None };
    assert_refused(planner().plan(&parent, &desired, &Settled::default()), "neither has its parent");
}

#[test]
fn a_parent_cannot_be_its_own_child_in_any_version() {
    for api_version in ["test/v1", "test/v2"] {
        let child = json!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": "p"}});
        assert_child_is_refused(child, "is the parent itself");
    }
}

#[test]
fn a_child_that_comes_twice_is_refused_with_its_place_and_name() {
    let children = json!([config_map(json!({"name": "c"})), config_map(json!({"name": "c", "namespace": "a"}))]);
    assert_refused(plan(&planner(), &children), r#"children[1], the ConfigMap "c", comes twice"#);
}

#[test]
fn a_child_that_sets_a_mark_a_finalizer_of_the_host_or_a_controller_is_refused() {
    for (field, value, why) in [
        ("labels", json!({"kube-rewire/parent": "x"}), r#"sets "kube-rewire/parent""#),
        ("annotations", json!({"kube-rewire/mark": "{}"}), r#"sets "kube-rewire/mark""#),
        ("finalizers", json!(["kube-rewire/finalize-mirror"]), r#"sets "kube-rewire/finalize-mirror""#),
        ("ownerReferences", json!([{"uid": "u2", "controller": true}]), "sets a controller in ownerReferences"),
    ] {
        assert_child_is_refused(config_map(json!({"name": "c", field: value})), why);
    }
}

#[test]
fn metadata_of_the_wrong_type_is_refused() {
    for (field, value, wanted) in [
        ("namespace", json!(1), "a string"),
        ("labels", json!({"tier": 1}), "a map of strings"),
        ("annotations", json!([]), "a map of strings"),
        ("ownerReferences", json!({}), "a list"),
        ("finalizers", json!("x"), "a list"),
    ] {
        let why = format!("has a metadata.{field} that is not {wanted}");
        assert_child_is_refused(config_map(json!({"name": "c", field: value})), &why);
    }
}

#[test]
fn a_status_must_be_an_object_of_a_kind_that_has_the_subresource() {
    let planner = planner();
    let reply = |status: &str| {
        planner.plan(&parent(), &Desired { children: None, status: Some(status.into()) }, &Settled::default())
    };
    assert!(reply("{}").is_ok());
    assert_refused(reply("[]"), "`status` is not an object");
    planner.parents.set_has_status(false);
    assert_refused(reply("{}"), "the kind Widget has no status subresource");
}

#[test]
fn only_an_empty_list_prunes_every_child() {
    let planner = planner();
    store(&planner, body(&config_map(json!({"name": "c"}))));
    assert!(planner.plan(&parent(), &Desired::default(), &Settled::default()).unwrap().prunes.is_empty());
    assert_eq!(plan(&planner, &json!([])).unwrap().prunes.len(), 1);
}

#[test]
fn string_data_is_applied_as_data_and_wins_over_it() {
    let mut child = secret("stringData", json!({"user": "admin", "word": "é"}));
    child["data"] = json!({"user": "b2xk", "kept": "a2VwdA=="});
    let body = body(&child);
    assert_eq!(body["data"], json!({"user": "YWRtaW4=", "word": "w6k=", "kept": "a2VwdA=="}));
    assert_eq!(body.get("stringData"), None);
}

#[test]
fn a_secret_given_as_string_data_needs_no_write_after_a_restart() {
    let planner = planner_of([synced(Resource::new("v1", "Secret"))]);
    let child = secret("stringData", json!({"user": "admin"}));
    store(&planner, body(&child));
    assert!(matches!(plan(&planner, &json!([child])).unwrap().children[0].verdict, Verdict::Unchanged));
}

#[test]
fn a_secrets_value_of_the_wrong_type_is_refused_and_not_quoted() {
    for field in ["data", "stringData"] {
        let said = plan(&planner(), &json!([secret(field, json!({"pin": 4711}))])).err().unwrap().to_string();
        assert_eq!(said, format!(r#"children[0], the Secret "s", has a {field} that is not a map of strings"#));
    }
}

#[test]
fn nothing_but_the_data_of_a_secret_depends_on_its_values() {
    let beside_data = |values: Value| {
        let mut body = body(&secret("stringData", values));
        body["data"].take();
        body
    };
    assert_eq!(beside_data(json!({"word": "one"})), beside_data(json!({"word": "a longer one"})));
    assert_ne!(beside_data(json!({"word": "one"})), beside_data(json!({"other": "one"})));
}

/// Clusters hold these texts. If this test fails, the children of running controllers would become strangers.
#[test]
fn the_stored_form_of_the_mark_never_changes() {
    let mark = concat!(
        r#"{"controller":"mirror","parent":{"group":"test","kind":"Widget","namespace":"a","name":"p"},"#,
        r#""parentUid":"u1","child":{"group":"","kind":"ConfigMap","namespace":"a","name":"c"},"owned":true}"#,
    );
    let stored = config_map(json!({
        "namespace": "a",
        "name": "c",
        "labels": {"kube-rewire/parent": "0595b68b7423ffae20942ce26dd8a0b3"},
        "annotations": {"kube-rewire/mark": mark, "kube-rewire/fields": "b3c82a441fa06af68946a58bc8fe1c26"},
        "ownerReferences": [{
            "apiVersion": "test/v1",
            "kind": "Widget",
            "name": "p",
            "uid": "u1",
            "controller": true,
            "blockOwnerDeletion": true,
        }],
    }));
    assert_eq!(body(&config_map(json!({"name": "c"}))), stored);
    assert!(Mark::of(&object(&stored)).unwrap().belongs_to("mirror", &parent()));
    assert_eq!(parent_label("mirror", &key("a/p")), "kube-rewire/parent=0595b68b7423ffae20942ce26dd8a0b3");
}

#[test]
fn the_stored_form_of_the_finalizer_never_changes() {
    let name = "kube-rewire/finalize-mirror";
    let patch = json!({"metadata": {"resourceVersion": "7", "finalizers": [name], "labels": {name: "true"}}});
    assert_eq!(with_finalizer(&parent(), "mirror"), patch);
    assert_eq!(finalizer("my mirror"), "kube-rewire/finalize-mymirror_52c05d42b41f");
}

#[test]
fn any_controllers_name_gives_a_finalizer_of_its_own_that_is_a_valid_label() {
    let names = ["a-".into(), "a.".into(), "é".into(), "x".repeat(48), "x".repeat(49), "x".repeat(50)];
    let finalizers = std::collections::BTreeSet::from_iter(names.iter().map(|name: &String| finalizer(name)));
    assert_eq!(finalizers.len(), names.len());
    for name in finalizers.iter().map(|it| it.strip_prefix("kube-rewire/").unwrap()) {
        assert!(name.len() <= 63 && name.ends_with(|c: char| c.is_ascii_alphanumeric()), "{name}");
    }
}

#[test]
fn a_child_in_another_namespace_has_no_owner_and_its_parent_gets_the_finalizer() {
    let plan_in =
        |namespace: &str| plan(&planner(), &json!([config_map(json!({"namespace": namespace, "name": "c"}))])).unwrap();
    assert!(!plan_in("a").adds_finalizer);
    assert!(plan_in("b").adds_finalizer);
    assert_eq!(plan_in("b").children[0].body["metadata"].get("ownerReferences"), None);
}

#[test]
fn a_mark_is_void_under_another_name_namespace_kind_or_group_and_holds_in_another_version() {
    let has_mark = |path: &str, text: &str| {
        let mut copy = body(&config_map(json!({"name": "c"})));
        *copy.pointer_mut(path).unwrap() = text.into();
        Mark::of(&object(&copy)).is_some()
    };
    assert!(has_mark("/apiVersion", "v2"));
    assert!(!has_mark("/apiVersion", "other/v1"));
    assert!(!has_mark("/kind", "Secret"));
    assert!(!has_mark("/metadata/name", "d"));
    assert!(!has_mark("/metadata/namespace", "b"));
    assert!(!has_mark("/metadata/labels/kube-rewire~1parent", "other"));
    assert!(!has_mark("/metadata/annotations/kube-rewire~1mark", "{"));
}

#[test]
fn an_object_with_a_copied_mark_is_neither_pruned_nor_changed() {
    let planner = planner();
    let mut copy = body(&config_map(json!({"name": "c"})));
    copy["metadata"]["name"] = "copy".into();
    store(&planner, copy);
    assert!(plan(&planner, &json!([])).unwrap().prunes.is_empty());
    let wanted = plan(&planner, &json!([config_map(json!({"name": "copy"}))])).unwrap();
    assert!(matches!(wanted.children[0].verdict, Verdict::Conflict(Conflict::Unmarked)));
}

/// A prune of one ConfigMap for each letter.
fn prunes(names: &str) -> Vec<Prune> {
    let planner = planner();
    names.chars().for_each(|name| drop(store(&planner, body(&config_map(json!({"name": name}))))));
    plan(&planner, &json!([])).unwrap().prunes
}

/// The names that a fuse with a budget of 3 lets pass for a key.
fn admitted(fuse: &mut Fuse, parent: &str, names: &str, now: Moment) -> String {
    let mut prunes = prunes(names);
    fuse.admit(&key(parent), &mut prunes, 3, now);
    prunes.iter().map(|prune| prune.object.key().name()).collect()
}

#[test]
fn the_fuse_passes_its_budget_in_each_minute() {
    let (mut fuse, start) = (Fuse::default(), Moment::now());
    assert_eq!(admitted(&mut fuse, "a/p", "ab", start), "ab");
    assert_eq!(admitted(&mut fuse, "a/q", "c", start + 30 * SECOND), "c");
    assert_eq!(admitted(&mut fuse, "a/p", "de", start + 60 * SECOND), "de");
    assert!(fuse.hold().is_none());
    assert_eq!(admitted(&mut fuse, "a/p", "f", start + 89 * SECOND), "");
}

#[test]
fn a_blown_fuse_holds_every_prune_however_much_time_passes() {
    let (mut fuse, start) = (Fuse::default(), Moment::now());
    assert_eq!(admitted(&mut fuse, "a/p", "abcd", start), "");
    assert_eq!(admitted(&mut fuse, "a/q", "e", start + 86_400 * SECOND), "");
    assert_eq!(fuse.hold().unwrap().delete_count, 5);
}

#[test]
fn the_id_of_a_hold_changes_just_when_its_deletes_do() {
    let (mut fuse, start) = (Fuse::default(), Moment::now());
    let mut id_after = |names, seconds: u32| {
        admitted(&mut fuse, "a/p", names, start + seconds * SECOND);
        fuse.hold().unwrap().id
    };
    let first = id_after("abcd", 0);
    assert_eq!(id_after("abcd", 100), first);
    assert_ne!(id_after("abce", 200), first);
}

#[test]
fn an_approval_passes_the_deletes_that_were_held_and_others_only_within_the_budget() {
    let (mut fuse, now) = (Fuse::default(), Moment::now());
    admitted(&mut fuse, "a/p", "abcd", now);
    admitted(&mut fuse, "a/q", "e", now);
    fuse.forget(&key("a/q"));
    assert_eq!(fuse.approve(), [key("a/p")]);
    assert!(fuse.hold().is_none());
    assert_eq!(admitted(&mut fuse, "a/p", "abcdefgh", now), "abcd");
    assert_eq!(fuse.hold().unwrap().delete_count, 4);
}

#[test]
fn the_retries_of_a_failing_prune_do_not_blow_the_fuse() {
    let (mut fuse, start) = (Fuse::default(), Moment::now());
    for attempt in 0..10_u32 {
        assert_eq!(admitted(&mut fuse, "a/p", "ab", start + attempt * SECOND), "ab");
        prunes("ab").iter().for_each(|prune| fuse.ended(prune, false));
    }
}

#[test]
fn a_prune_that_seemed_to_fail_counts_because_the_server_may_have_made_it() {
    let (mut fuse, now) = (Fuse::default(), Moment::now());
    assert_eq!(admitted(&mut fuse, "a/p", "abc", now), "abc");
    prunes("abc").iter().for_each(|prune| fuse.ended(prune, false));
    assert_eq!(admitted(&mut fuse, "a/q", "d", now), "");
}

#[test]
fn taking_marks_off_passes_a_blown_fuse() {
    let (mut fuse, now) = (Fuse::default(), Moment::now());
    admitted(&mut fuse, "a/p", "abcd", now);
    let mut unmarks = Vec::from_iter(prunes("efgh").into_iter().map(|prune| Prune { only_unmarks: true, ..prune }));
    assert!(fuse.admit(&key("a/q"), &mut unmarks, 3, now).is_empty());
    assert_eq!(unmarks.len(), 4);
}

#[test]
fn a_version_is_held_only_if_its_plan_exceeds_the_budget() {
    assert!(Hold::of_version("v", &prunes("abc"), 3, Moment::now()).is_none());
    let hold = Hold::of_version("v", &prunes("abcd"), 3, Moment::now()).unwrap();
    assert_eq!((hold.reason, hold.delete_count), (HoldReason::Version, 4));
}

/// Runs of the key `a/p`, each of which writes one Widget.
struct Writer {
    loops: Loops,
    now: Instant,
    version: u64,
}

impl Writer {
    fn new() -> Self {
        Self { loops: Loops::default(), now: Instant::now(), version: 1 }
    }

    /// A run that the latest version of `woken_by` woke, a second after the last. Gives its pause in milliseconds.
    fn run(&mut self, woken_by: &str, writes: &str) -> Option<u64> {
        let metadata = json!({"namespace": "a", "name": woken_by, "resourceVersion": self.version.to_string()});
        let cause = object(&json!({"apiVersion": "test/v1", "kind": "Widget", "metadata": metadata}));
        let info = PolicyInfo { api_version: "test/v1".into(), kind: "Widget".into(), ..PolicyInfo::default() };
        let event = Event::from_cache(Event::reserve_ids(1), Occasion::Live, cause, 0, Moment::now());
        let causes = Cause::Event(EventSummary::of(&event, &Arc::new(info)).into()).into();
        let run = Run { key: key("a/p"), priority: 0, attempt: 1, waited: Duration::ZERO, causes };
        self.now += SECOND;
        self.version += 1;
        let written = (ObjectId::new("test/v1", "Widget", &key(&format!("a/{writes}"))), self.version.to_string());
        self.loops.ran(&run, &ObjectId::of(&parent()), vec![written], self.now).map(|slowed| slowed.pause_ms)
    }

    fn in_a_loop() -> Self {
        let mut writer = Self::new();
        assert!((0..11).filter_map(|_| writer.run("child", "child")).eq([250]));
        writer
    }
}

#[test]
fn a_key_that_keeps_rewriting_what_woke_it_is_named_and_slowed_up_to_half_a_minute() {
    let mut writer = Writer::in_a_loop();
    let pauses = Vec::from_iter((0..100).map(|_| writer.run("child", "child").unwrap()));
    assert_eq!(pauses[..7], [500, 1000, 2000, 4000, 8000, 16_000, 30_000]);
    assert_eq!(pauses[99], 30_000);
    let slowed = writer.loops.slowed(writer.now).remove(0);
    assert_eq!((&*slowed.key, &*slowed.object, slowed.runs), ("a/p", "Widget a/child", 110));
}

#[test]
fn a_key_that_its_own_status_keeps_waking_is_slowed_and_one_that_its_user_keeps_editing_is_not() {
    let mut writer = Writer::new();
    for _ in 0..30 {
        writer.version += 1;
        assert_eq!(writer.run("p", "p"), None);
    }
    assert!((0..10).any(|_| writer.run("p", "p").is_some()));
}

#[test]
fn a_loop_ends_with_a_run_that_something_else_woke() {
    let mut writer = Writer::in_a_loop();
    assert_eq!(writer.run("other", "child"), None);
    assert!(writer.loops.slowed(writer.now).is_empty());
}

#[test]
fn a_loop_is_forgotten_after_a_minute_without_a_write() {
    let mut writer = Writer::in_a_loop();
    assert_eq!(writer.loops.slowed(writer.now + 59 * SECOND).len(), 1);
    writer.now += 60 * SECOND;
    assert!(writer.loops.slowed(writer.now).is_empty());
    assert_eq!(writer.run("child", "child"), None);
}
