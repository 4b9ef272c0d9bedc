use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use super::*;

fn owned_by(owners: Value) -> Value {
    json!({"kind": "ConfigMap", "metadata": {"namespace": "a", "name": "conf", "ownerReferences": owners}})
}

fn app(api_version: &str, name: &str, controller: bool) -> Value {
    json!({"apiVersion": api_version, "kind": "App", "name": name, "controller": controller})
}

fn keys(mut settings: Value, event: TestEvent) -> Result<Vec<String>> {
    settings["apiVersion"] = json!("example.com/v1");
    settings["kind"] = json!("App");
    Host::new().mapper::<Owner>(settings)?.keys(&event)
}

#[test]
fn old_and_new_owners_of_the_group_and_kind_count_in_any_version() {
    let other_kind = json!({"apiVersion": "example.com/v1", "kind": "Job", "name": "job"});
    let old = owned_by(json!([app("example.com/v2", "old", false), app("v1", "core", false), other_kind]));
    let new = owned_by(json!([app("example.com/v1", "new", true), app("other.io/v1", "alien", false)]));
    assert_eq!(keys(json!({}), TestEvent::update(old, new)).unwrap(), ["a/new", "a/old"]);
}

#[test]
fn controller_only_takes_the_first_controller() {
    let owners =
        [("guest", false), ("first", true), ("second", true)].map(|(name, is)| app("example.com/v1", name, is));
    let event = TestEvent::create(owned_by(json!(owners)));
    assert_eq!(keys(json!({"controllerOnly": true}), event).unwrap(), ["a/first"]);
}

#[test]
fn a_cluster_owner_has_no_namespace_and_a_bad_name_is_skipped() {
    let event = TestEvent::delete(owned_by(json!(["acme", "", "x/y"].map(|name| app("example.com/v1", name, false)))));
    assert_eq!(keys(json!({"scope": "Cluster"}), event).unwrap(), ["acme"]);
}

#[test]
fn a_wrong_type_is_an_error_that_names_the_object_and_the_field() {
    let error = keys(json!({}), TestEvent::create(owned_by(json!([{"name": 7}])))).unwrap_err();
    assert!(error.to_string().starts_with("ConfigMap a/conf: /metadata/ownerReferences/0/name: "), "{error}");
}

#[test]
fn a_malformed_kind_or_scope_is_refused() {
    for (key, value) in [("apiVersion", "a/b/c"), ("apiVersion", "apps/"), ("kind", ""), ("scope", "cluster")] {
        let mut settings = json!({"apiVersion": "v1", "kind": "Pod"});
        settings[key] = json!(value);
        let error = Host::new().mapper::<Owner>(settings).unwrap_err();
        assert!(error.to_string().starts_with(&format!("setting {key}: ")), "{error}");
    }
}
