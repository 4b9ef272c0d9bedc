//! What the `http` reconciler sends, and how it connects.

use rewire_harness::{Identity, Scratch};
use rewire_tests::kinds::{CONFIG_MAP, POLICY, SECRET};
use rewire_tests::objects::{owned_by, policy};
use rewire_tests::{Reconciler, Scene, names};
use serde_json::{Value, json};

#[test]
fn the_body_has_the_key_its_causes_what_was_observed_and_the_object() {
    let scene = Scene::shared();
    let _host = scene.run(json!({"for": scene.watch(POLICY), "owns": [scene.watch(CONFIG_MAP)]}));
    let mut owner = scene.create(POLICY, "owner", policy());
    scene.reconciler.take(1);
    let part = scene.create(CONFIG_MAP, "part", owned_by(&owner));

    let body = scene.reconciler.take(1).remove(0).body;
    owner["metadata"].as_object_mut().unwrap().remove("managedFields").unwrap();
    let namespace = scene.namespace();
    let expected = json!({
        "controller": "test", "namespace": namespace, "name": "owner", "priority": 0, "attempt": 1,
        "causes": [{"watch": "configmap", "event": "create", "kind": "ConfigMap", "namespace": namespace, "name": "part"}],
        "observed": [{"apiVersion": "v1", "kind": "ConfigMap", "resourceVersion": part["metadata"]["resourceVersion"]}],
        "object": owner,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&body[key], value, "{key}");
    }
}

#[test]
fn a_listed_object_has_its_kind_and_a_deleted_one_is_null() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "brief", json!({}));
    let _host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let listed = scene.reconciler.take(1).remove(0).body;
    assert_eq!((&listed["object"]["apiVersion"], &listed["object"]["kind"]), (&json!("v1"), &json!("ConfigMap")));

    scene.delete(CONFIG_MAP, "brief");
    let deleted = scene.reconciler.take(1).remove(0).body;
    assert_eq!(deleted.get("object"), Some(&Value::Null));
    assert_eq!(deleted["causes"][0]["event"], "delete");
}

/// "hunter2" in base64.
const PASSWORD: &str = "aHVudGVyMg==";

/// The bodies for a Secret that is listed and for one that is created later.
fn secret_bodies(http: Value) -> Vec<Value> {
    let scene = Scene::shared();
    let data = json!({"password": PASSWORD});
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": data.to_string(), "team": "blue"});
    let secret = json!({"metadata": {"annotations": annotations}, "data": data});
    scene.create(SECRET, "listed", secret.clone());
    let _host = scene.run(json!({"for": scene.watch(SECRET), "reconciler": {"http": http}}));
    scene.create(SECRET, "watched", secret);
    scene.reconciler.take(2).iter().map(|call| Value::clone(&call.body)).collect()
}

#[test]
fn a_secrets_data_is_left_out() {
    for body in secret_bodies(json!({})) {
        assert!(!body.to_string().contains(PASSWORD), "{body}");
        assert_eq!(body["object"]["metadata"]["annotations"]["team"], "blue");
    }
}

#[test]
fn a_secrets_data_is_sent_when_asked_for() {
    for body in secret_bodies(json!({"includeSecretData": true})) {
        assert_eq!(body["object"]["data"]["password"], PASSWORD);
    }
}

#[test]
fn https_works_with_a_private_authority_and_a_token_file_that_rotates() {
    let mut scene = Scene::shared();
    scene.reconciler = Reconciler::https();
    let _host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "backoff": {"initial": "5ms", "max": "1s"}}));
    scene.create(CONFIG_MAP, "before", json!({}));
    assert_eq!(names(&scene.reconciler.take(1)), ["before"]);

    scene.reconciler.rotate_token();
    scene.create(CONFIG_MAP, "after", json!({}));
    assert_eq!(names(&scene.reconciler.take(1)), ["after"]);
}

#[test]
fn a_certificate_from_another_authority_gets_no_call() {
    let (mut scene, folder) = (Scene::shared(), Scratch::new().unwrap());
    scene.reconciler = Reconciler::https();
    let stranger = folder.write("ca.crt", Identity::generate().unwrap().authority).unwrap();
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "reconciler": {"http": {"caFile": stranger}}}));
    scene.create(CONFIG_MAP, "private", json!({}));
    host.wait_log(&["private", "certificate"]);
    assert_eq!(names(&scene.reconciler.calls()), [""; 0]);
}
