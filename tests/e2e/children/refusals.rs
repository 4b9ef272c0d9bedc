//! When in doubt, nothing is deleted. A bad reply writes nothing at all.

use rewire_tests::kinds::*;
use rewire_tests::objects::labelled;
use rewire_tests::proxy::Fault;
use rewire_tests::{Reply, merged};
use serde_json::json;

use super::{Family, map, maps, wait_maps, wait_object};

#[test]
fn a_bad_reply_writes_nothing_and_says_why() {
    let family = Family::new();
    let host = family.start(json!({}));
    family.want("p", [map("kept")]);
    wait_maps(&family, &["kept"]);
    let with = |metadata| json!({"children": [map("fine"), merged(map("bad"), json!({"metadata": metadata}))]});
    let owner = json!({"apiVersion": "v1", "kind": "Secret", "name": "a", "uid": "1", "controller": true});
    for (reply, words) in [
        (json!({"children": [], "error": "no luck"}), &["no luck"][..]),
        (json!({"children": "none"}), &["`children` is not a list"]),
        (
            json!({"children": [map("fine"), {"apiVersion": "v1", "kind": "ConfigMap"}]}),
            &["children[1]", "metadata.name"],
        ),
        (json!({"children": [merged(map("a"), SECRET.header())]}), &["the Secret \"a\"", "does not list"]),
        (json!({"children": [map("fine"), map("fine")]}), &["comes twice"]),
        (json!({"children": [], "status": 5}), &["`status` is not an object"]),
        (with(json!({"namespace": "default"})), &["lies outside `children`"]),
        (with(json!({"name": "../secrets"})), &["no object can have"]),
        (with(json!({"labels": {"kube-rewire/parent": "x"}})), &["only the host may set"]),
        (with(json!({"ownerReferences": [owner]})), &["sets a controller"]),
    ] {
        family.reply("p", reply);
        family.wait_error(&host, "p", words);
    }
    family.reconciler.script(|_| {
        Reply::json(json!({"children": [merged(map("big"), json!({"data": {"a": "x".repeat(17 << 20)}}))]}))
    });
    family.wait_error(&host, "p", &["larger than 16 MiB"]);
    family.reconciler.script(|_| Reply::raw(200, r#"{"children": []"#));
    family.wait_error(&host, "p", &["unreadable"]);
    assert_eq!((maps(&family), family.writes().len()), (vec!["kept".to_owned()], 1));
}

#[test]
fn a_status_for_a_kind_that_has_none_is_terminal() {
    let family = Family::new();
    family.reconciler.script(|_| Reply::json(json!({"children": [map("a")], "status": {"ready": true}})));
    let host = family.start(json!({"for": family.watch(SECRET)}));
    family.create(SECRET, "p", json!({}));
    family.wait_error(&host, "p", &["Secret has no status subresource"]);
    let story = host.ask(&["explain", "test", &family.key("p")]).json().remove(0);
    assert_eq!((&story["runs"][0]["result"], family.writes().len()), (&json!("terminal-failure"), 0));
}

#[test]
fn a_change_to_an_immutable_field_is_a_clear_error_and_holds_back_the_prunes() {
    let family = Family::new();
    let host = family.start(json!({}));
    let frozen = |value: &str| merged(map("frozen"), json!({"immutable": true, "data": {"a": value}}));
    family.want("p", [frozen("1"), map("old")]);
    wait_maps(&family, &["frozen", "old"]);
    family.reply("p", json!({"children": [frozen("2"), map("new")], "status": {"done": true}}));
    family.wait_error(&host, "p", &["/frozen", "field is immutable", "delete it or give it another name"]);
    assert_eq!(maps(&family), ["frozen", "new", "old"]);
    assert_eq!(family.get(WIDGET, "p").get("status"), None);

    family.delete(CONFIG_MAP, "frozen");
    wait_object(&family, WIDGET, "p", |parent| parent["status"]["done"] == true);
    assert_eq!(maps(&family), ["frozen", "new"]);
}

#[test]
fn a_parent_that_leaves_the_selector_and_a_gateways_404_delete_nothing() {
    let family = Family::new();
    let children = json!([map("near"), family.far("far")]);
    // A reconciler of this usual shape says that nothing should exist for an object that it cannot see.
    family.reconciler.script(move |call| {
        Reply::json(json!({"children": if call.body["object"].is_null() { json!([]) } else { children.clone() }}))
    });
    let host = family.start(json!({"for": {"labelSelector": "managed=yes"}}));
    family.create(WIDGET, "p", labelled("managed", "yes"));
    wait_maps(&family.other, &["far"]);

    let gateway = family.proxy.inject(Fault::Status(404), |_| true);
    [WIDGET, CONFIG_MAP].into_iter().for_each(|kind| family.proxy.cut_watches(kind));
    host.wait_status("/controllers/0/watches/0/state", |state| state == "missing");
    family.run_again(&host, "p");
    drop(gateway);

    family.patch(WIDGET, "p", labelled("managed", "no"));
    host.wait_status("/controllers/0/watches/0/objects", |objects| objects == 0);
    family.run_again(&host, "p");
    assert_eq!([maps(&family), maps(&family.other)], [["near"], ["far"]]);

    // Outside the selector, its finalizer still does its work.
    family.delete(WIDGET, "p");
    super::wait_gone(&family, WIDGET, "p");
    assert!(maps(&family.other).is_empty());
}

#[test]
fn a_reply_that_follows_a_read_of_an_unsynced_cache_writes_nothing() {
    let family = Family::new();
    let host = family.start(json!({}));
    family.want("p", [map("kept")]);
    wait_maps(&family, &["kept"]);
    drop(host);

    let closed = format!("/api/v1/namespaces/{}/secrets", family.other.namespace());
    let path = format!("{closed}?select=/metadata/name");
    let _forbidden = family.proxy.inject(Fault::Status(403), move |request| request.path == closed);
    family.reconciler.script(move |_| Reply::json(json!({"children": []})).reading([path.clone()]));
    let reconciler = merged(family.reconciler.config(), json!({"http": {"cache": true}}));
    let config = family.config([family.controller(json!({"reconciler": reconciler, "reads": [family.child(SECRET)]}))]);
    let host = family.launch_config(&config).start();
    family.reconciler.wait_for("p", 2);
    host.wait_log(&["read a cache that had not synced"]);
    assert_eq!(maps(&family), ["kept"]);
}
