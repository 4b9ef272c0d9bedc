//! What is applied stays applied, and nothing is written while it is.

use rewire_tests::kinds::*;
use rewire_tests::{Kind, assert_says, merged};
use serde_json::{Value, json};

use super::{Family, map, wait_object};

const KINDS: [Kind; 5] = [DEPLOYMENT, SERVICE, STATEFUL_SET, SECRET, TENANT];

/// One of each kind, with the values that a server rewrites or leaves out.
fn awkward(family: &Family) -> [Value; 5] {
    let container = json!({
        "name": "app", "image": "app:1", "args": [], "workingDir": "", "env": [{"name": "EMPTY", "value": ""}],
        "ports": [{"containerPort": 80}], "resources": {"requests": {"cpu": "0.5", "memory": "1024Mi"}, "limits": {"cpu": 1}},
    });
    let labels = json!({"app": "a"});
    let template = json!({"metadata": {"labels": labels, "creationTimestamp": null}, "spec": {"containers": [container], "volumes": []}});
    let workload = json!({"spec": {"selector": {"matchLabels": labels}, "template": template}, "status": {}});
    let claim = json!({"metadata": {"name": "data"}, "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "0.5Gi"}}}});
    let named =
        |kind: Kind, name: &str, rest: Value| merged(merged(kind.header(), json!({"metadata": {"name": name}})), rest);
    [
        named(DEPLOYMENT, "a", workload.clone()),
        named(SERVICE, "a", json!({"spec": {"selector": labels, "ports": [{"port": 80}], "externalIPs": []}})),
        named(
            STATEFUL_SET,
            "a",
            merged(workload, json!({"spec": {"serviceName": "a", "volumeClaimTemplates": [claim]}})),
        ),
        named(SECRET, "a", json!({"stringData": {"password": "hunter2", "empty": ""}})),
        named(
            TENANT,
            family.namespace(),
            json!({"spec": {"list": [], "text": "", "size": "0.5", "odd": "\u{85}\u{2028}\u{7f}é😀"}}),
        ),
    ]
}

fn paths(family: &Family) -> Vec<String> {
    family.writes().into_iter().map(|request| request.path).collect()
}

#[test]
fn nothing_is_written_at_rest_before_or_after_a_restart() {
    let family = Family::new();
    let keys = json!({"children": KINDS.map(|kind| family.child(kind))});
    let host = family.start(keys.clone());
    family.reply("p", json!({"children": awkward(&family), "status": {"ready": 5, "list": [], "text": ""}}));
    wait_object(&family, WIDGET, "p", |parent| parent["status"]["ready"] == 5);
    family.run_again(&host, "p");
    // The finalizer, five creates and the status.
    assert_eq!(paths(&family).len(), 7, "{:#?}", paths(&family));
    assert_eq!(family.get(TENANT, family.namespace())["spec"], awkward(&family)[4]["spec"]);

    // Other managers' fields stay, and are no reason to write.
    family.patch(DEPLOYMENT, "a", json!({"metadata": {"labels": {"team": "x"}}, "spec": {"replicas": 7}}));
    family.patch_status(DEPLOYMENT, "a", json!({"replicas": 7}));
    family.run_again(&host, "p");
    drop(host);
    let host = family.start(keys);
    family.run_again(&host, "p");
    assert_eq!(paths(&family).len(), 7, "{:#?}", paths(&family));

    let mut children = awkward(&family);
    children[0]["spec"]["template"]["spec"]["containers"][0]["image"] = json!("app:2");
    family.want("p", children);
    let deployment =
        wait_object(&family, DEPLOYMENT, "a", |it| it["spec"]["template"]["spec"]["containers"][0]["image"] == "app:2");
    assert_eq!((&deployment["spec"]["replicas"], &deployment["metadata"]["labels"]["team"]), (&json!(7), &json!("x")));
}

#[test]
fn own_writes_wake_nothing_and_explain_shows_them() {
    let family = Family::new();
    let host = family.start(json!({}));
    family.reply("p", json!({"children": [map("near"), family.far("far")], "status": {"copies": 2}}));
    wait_object(&family, WIDGET, "p", |parent| parent["status"]["copies"] == 2);
    family.reply("marker", json!({"children": [map("marker")]}));
    wait_object(&family, CONFIG_MAP, "marker", |_| true);
    family.run_again(&host, "marker");
    assert_eq!(family.reconciler.wait_for("p", 1).len(), 1);
    let told = host.tell(&["explain", "test", &family.key("p")]);
    assert_says(&told, &["create ConfigMap", "/near: it did not exist", "it got a finalizer", "its status"]);
}

#[test]
fn drift_is_put_back_and_a_field_that_the_reply_drops_goes_away() {
    let family = Family::new();
    let keys = json!({"children": [family.child(CONFIG_MAP), family.child(SERVICE), family.child(SECRET)]});
    let service = merged(
        SERVICE.header(),
        json!({"metadata": {"name": "a"}, "spec": {"selector": {"app": "a"}, "ports": [{"port": 80}]}}),
    );
    let secret = |keys: Value| merged(SECRET.header(), json!({"metadata": {"name": "a"}, "stringData": keys}));
    let full = merged(map("a"), json!({"metadata": {"labels": {"tier": "web"}}, "data": {"b": "2"}}));
    let host = family.start(keys.clone());
    family.want("p", [full, service.clone(), secret(json!({"x": "1", "y": "2"}))]);
    wait_object(&family, SECRET, "a", |_| true);

    family.patch(CONFIG_MAP, "a", json!({"data": {"a": "edited", "theirs": "stays"}}));
    wait_object(&family, CONFIG_MAP, "a", |it| it["data"] == json!({"a": "1", "b": "2", "theirs": "stays"}));
    family.patch(SERVICE, "a", json!({"spec": {"selector": {"more": "x"}}}));
    wait_object(&family, SERVICE, "a", |it| it["spec"]["selector"] == json!({"app": "a"}));
    family.delete(SECRET, "a");
    wait_object(&family, SECRET, "a", |_| true);

    // A new process does not know what the old one applied.
    drop(host);
    family.want("p", [map("a"), service, secret(json!({"x": "1"}))]);
    let _host = family.start(keys);
    let child = wait_object(&family, CONFIG_MAP, "a", |it| it["data"] == json!({"a": "1", "theirs": "stays"}));
    assert_eq!(child["metadata"]["labels"].get("tier"), None);
    wait_object(&family, SECRET, "a", |it| it["data"] == json!({"x": "MQ=="}));
}

#[test]
fn a_key_that_keeps_rewriting_its_status_is_slowed_and_named() {
    let family = Family::new();
    let reconciler = merged(family.reconciler.config(), json!({"http": {"cache": true}}));
    family.reconciler.script(|call| rewire_tests::Reply::json(json!({"status": {"run": call.earlier}})));
    let host = family.start(json!({"reconciler": reconciler}));
    family.create(WIDGET, "p", json!({}));
    let slowed = host.wait_status("/controllers/0/slowedKeys/0", |slowed| slowed["pauseMs"].as_u64() >= Some(500));
    assert_eq!(slowed["key"], family.key("p"));
    host.wait_log(&["keeps rewriting Widget", &family.key("p")]);
    family.reconciler.wait_for("p", family.reconciler.calls().len() + 1);
}
