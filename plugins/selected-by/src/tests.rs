use kube_rewire_sdk::testing::{Host, Loaded, TestEvent, Value, json};

use super::*;

fn load(host: Host, empty_selects: Option<bool>) -> Result<Loaded<SelectedBy>> {
    let services = [
        ("a", "web", json!({"app": "web"})),
        ("a", "db", json!({"matchLabels": {"app": "db"}})),
        ("a", "empty", json!({})),
        ("a", "absent", Value::Null),
        ("b", "web", json!({"app": "web"})),
    ];
    let services = services.map(|(namespace, name, selector)| {
        let metadata = json!({"namespace": namespace, "name": name});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "selector": selector})
    });
    let settings = json!({"apiVersion": "v1", "kind": "Service", "path": "/selector", "emptySelects": empty_selects});
    services.into_iter().fold(host, Host::object).mapper(settings)
}

fn granted() -> Host {
    Host::new().grant("v1", "Service")
}

fn app(namespace: Option<&str>, app: &str) -> Value {
    json!({"metadata": {"namespace": namespace, "name": "x", "labels": {"app": app}}})
}

#[test]
fn selectors_are_sought_in_the_objects_namespace_or_in_all_if_it_has_none() {
    let plugin = load(granted(), None).unwrap();
    assert_eq!(plugin.keys(&TestEvent::create(app(Some("a"), "web"))).unwrap(), ["a/empty", "a/web"]);
    assert_eq!(plugin.keys(&TestEvent::delete(app(None, "web"))).unwrap(), ["a/empty", "a/web", "b/web"]);
}

#[test]
fn an_update_wakes_those_that_select_either_state() {
    let plugin = load(granted(), Some(false)).unwrap();
    let update = |old, new| plugin.keys(&TestEvent::update(app(Some("a"), old), app(Some("a"), new))).unwrap();
    assert_eq!(update("web", "db"), ["a/db", "a/web"]);
    assert_eq!(update("web", "web"), ["a/web"]);
}

#[test]
fn a_missing_grant_is_refused_and_a_missing_optional_kind_selects_nothing() {
    let error = load(Host::new(), None).unwrap_err();
    assert!(error.to_string().ends_with("add {apiVersion: v1, kind: Service} to the watch's `reads`"), "{error}");
    let event = TestEvent::create(app(None, "web"));
    let keys = |failure| load(granted().failing("v1", "Service", failure), None)?.keys(&event);
    assert!(keys(CacheErrorKind::KindMissing).unwrap().is_empty());
    assert!(keys(CacheErrorKind::Unavailable).is_err());
}
