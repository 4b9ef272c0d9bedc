//! Only a parent's own children are changed or deleted.

use rewire_tests::kinds::*;
use rewire_tests::objects::{numbered, owned_by};
use rewire_tests::{Kind, merged};
use serde_json::{Value, json};

use super::{Family, MARK, is_marked, map, maps, wait_maps, wait_object};

#[test]
fn only_an_empty_list_removes_the_children_and_500_go_at_once() {
    let family = Family::new();
    let host = family.start(json!({"deleteBudget": 500}));
    let names = numbered("child", 500);
    family.want("p", names.iter().map(|name| map(name)));
    wait_maps(&family, &names);
    let owner = family.get(CONFIG_MAP, &names[0])["metadata"]["ownerReferences"][0].take();
    assert_eq!((&owner["name"], &owner["controller"]), (&json!("p"), &json!(true)));

    family.reply("p", json!({"status": {"silent": true}}));
    let parent = wait_object(&family, WIDGET, "p", |parent| parent["status"]["silent"] == true);
    assert_eq!((maps(&family).len(), parent["metadata"].get("finalizers")), (500, None));
    family.want("p", []);
    wait_maps(&family, &[""; 0]);
    assert_eq!(host.status()["controllers"][0]["failures"], 0);
}

#[test]
fn a_child_that_two_parents_want_stays_with_the_first_until_that_lets_it_go() {
    let family = Family::new();
    // No retry comes in this test's time, so only the child's end can wake the second parent.
    let host = family.start(json!({"backoff": {"initial": "1h", "max": "1h"}}));
    family.want("first", [map("shared")]);
    let before = wait_object(&family, CONFIG_MAP, "shared", |_| true);
    family.want("second", [merged(map("shared"), json!({"data": {"a": "2"}})), map("own")]);
    family.wait_error(&host, "second", &["/second wants ConfigMap", "/shared", "child of Widget", "/first"]);
    assert_eq!((family.get(CONFIG_MAP, "shared"), maps(&family).len()), (before, 2));

    family.want("first", []);
    wait_object(&family, CONFIG_MAP, "shared", |it| {
        it["data"]["a"] == "2" && it["metadata"]["ownerReferences"][0]["name"] == "second"
    });
}

#[test]
fn a_copied_mark_and_one_that_was_edited_away_make_an_object_a_strangers() {
    let family = Family::new();
    let host = family.start(json!({}));
    family.want("p", ["edited", "model"].map(map));
    let model = wait_object(&family, CONFIG_MAP, "model", |_| true)["metadata"].take();
    family.create(
        CONFIG_MAP,
        "copy",
        json!({"metadata": {"labels": model["labels"], "annotations": model["annotations"]}}),
    );
    let edited = family.patch(CONFIG_MAP, "edited", json!({"metadata": {"annotations": {MARK: null}}}));
    family.wait_error(&host, "p", &["/edited", "does not have this parent's mark"]);

    family.want("p", []);
    wait_maps(&family, &["copy", "edited"]);
    family.run_again(&host, "p");
    assert_eq!((maps(&family).len(), family.get(CONFIG_MAP, "edited")), (2, edited));
}

#[test]
fn an_object_that_the_cache_has_not_seen_yet_is_not_overwritten() {
    let family = Family::new();
    let host = family.start(json!({}));
    family.proxy.wait_open_watches(CONFIG_MAP, 2);
    family.proxy.silence_watches(CONFIG_MAP);
    let theirs = family.create(CONFIG_MAP, "theirs", json!({"data": {"a": "theirs"}}));
    family.want("p", [map("theirs")]);
    family.wait_error(&host, "p", &["does not have this parent's mark"]);
    assert_eq!(family.get(CONFIG_MAP, "theirs"), theirs);
}

#[test]
fn adopt_takes_over_only_what_has_no_other_controller_and_prune_false_only_unmarks() {
    let family = Family::new();
    family.create(CONFIG_MAP, "free", json!({"data": {"a": "old"}}));
    let taken = family.create(CONFIG_MAP, "taken", owned_by(&family.create(SECRET, "boss", json!({}))));
    let host =
        family.start(json!({"children": [merged(family.child(CONFIG_MAP), json!({"adopt": true, "prune": false}))]}));
    family.want("p", ["free", "taken"].map(map));
    family.wait_error(&host, "p", &["/taken", "its controller is the Secret boss"]);
    assert_eq!((&family.get(CONFIG_MAP, "free")["data"]["a"], family.get(CONFIG_MAP, "taken")), (&json!("1"), taken));

    family.want("p", [map("volume")]);
    wait_object(&family, CONFIG_MAP, "free", |it| !is_marked(it) && it["metadata"].get("labels").is_none());
    family.delete(WIDGET, "p");
    let volume = wait_object(&family, CONFIG_MAP, "volume", |it| !is_marked(it));
    assert_eq!(volume["metadata"].get("ownerReferences"), None);
}

#[test]
fn a_child_is_never_its_controllers_parent_and_may_copy_all_its_parents_labels() {
    let family = Family::new();
    let other = family.other.namespace().to_owned();
    family.reconciler.script(move |call| {
        let metadata = json!({"name": format!("{}-copy", call.name), "namespace": other, "labels": call.body["object"]["metadata"]["labels"]});
        rewire_tests::Reply::json(json!({"children": [merged(map(""), json!({"metadata": metadata}))]}))
    });
    let host = family.start(json!({"for": merged(family.child(CONFIG_MAP), json!({"labelSelector": "mirror"}))}));
    family.create(CONFIG_MAP, "p", json!({"metadata": {"labels": {"mirror": "yes"}}}));
    wait_maps(&family.other, &["p-copy"]);
    family.run_again(&host, "p");
    host.tell(&["enqueue", "test", &format!("{}/p-copy", family.other.namespace())]);
    family.run_again(&host, "p");
    assert_eq!((maps(&family.other).len(), &host.status()["controllers"][0]["failures"]), (1, &json!(0)));
}

#[test]
fn a_child_stays_the_same_object_when_its_api_version_changes_and_is_pruned_in_either() {
    const OLD: Kind = Kind::namespaced("autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers");
    const NEW: Kind = Kind::namespaced("autoscaling/v2", OLD.name, OLD.plural);
    let family = Family::new();
    let scaler = |kind: Kind, name: &str, most: u32| -> Value {
        let spec = json!({"maxReplicas": most, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"}});
        merged(kind.header(), json!({"metadata": {"name": name}, "spec": spec}))
    };
    let host = family.start(json!({"children": [family.child(OLD)]}));
    family.want("p", [scaler(OLD, "kept", 2), scaler(OLD, "dropped", 2)]);
    wait_object(&family, OLD, "dropped", |_| true);
    let uid = family.get(OLD, "kept")["metadata"]["uid"].take();
    family.want("p", [scaler(NEW, "kept", 3), scaler(OLD, "dropped", 2)]);
    wait_object(&family, NEW, "kept", |it| it["spec"]["maxReplicas"] == 3);

    drop(host);
    family.want("p", [scaler(NEW, "kept", 4)]);
    let _host = family.start(json!({"children": [family.child(NEW)]}));
    super::wait_gone(&family, NEW, "dropped");
    let kept = family.get(NEW, "kept");
    assert_eq!((&kept["metadata"]["uid"], &kept["spec"]["maxReplicas"]), (&uid, &json!(4)));
}

#[test]
fn the_objects_of_a_kind_that_is_taken_out_of_children_stay() {
    let family = Family::new();
    let host = family.start(json!({"children": [family.child(CONFIG_MAP), family.child(SECRET)]}));
    family.want("p", [map("a"), merged(SECRET.header(), json!({"metadata": {"name": "a"}}))]);
    let secret = wait_object(&family, SECRET, "a", |_| true);
    host.reload(&family.config([family.controller(json!({}))])).unwrap();
    family.wait_error(&host, "p", &["children[1]", "does not list", "kind: Secret"]);
    family.want("p", []);
    wait_maps(&family, &[""; 0]);
    assert_eq!(family.get(SECRET, "a"), secret);
}
