use kube_rewire_sdk::testing::{Host, Loaded, TestEvent, json};

use super::*;

fn load(host: Host, selector: Option<&str>) -> Result<Loaded<All>> {
    let pods = [("a", "web"), ("a", "db"), ("b", "web")].map(|(namespace, name)| {
        let metadata = json!({"namespace": namespace, "name": name, "labels": {"app": name}});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
    });
    let settings = json!({"apiVersion": "v1", "kind": "Pod", "labelSelector": selector});
    pods.into_iter().fold(host, Host::object).mapper(settings)
}

fn granted() -> Host {
    Host::new().grant("v1", "Pod")
}

fn created_in(namespace: Option<&str>) -> TestEvent {
    TestEvent::create(json!({"metadata": {"namespace": namespace, "name": "settings"}}))
}

#[test]
fn it_requests_the_objects_namespace_or_all_if_it_has_none() {
    let plugin = load(granted(), None).unwrap();
    assert_eq!(plugin.keys(&created_in(Some("a"))).unwrap(), ["a/db", "a/web"]);
    assert_eq!(plugin.keys(&created_in(None)).unwrap(), ["a/db", "a/web", "b/web"]);
}

#[test]
fn a_selector_narrows_the_requests_and_a_bad_one_is_refused() {
    assert_eq!(load(granted(), Some("app notin (db,)")).unwrap().keys(&created_in(None)).unwrap(), ["a/web", "b/web"]);
    let error = load(granted(), Some("app in")).unwrap_err();
    assert!(error.to_string().starts_with("setting labelSelector: bad label selector"), "{error}");
}

#[test]
fn a_missing_grant_is_refused_and_a_missing_optional_kind_has_no_objects() {
    let error = load(Host::new(), None).unwrap_err();
    assert!(error.to_string().ends_with("add {apiVersion: v1, kind: Pod} to the watch's `reads`"), "{error}");
    let keys = |failure| load(granted().failing("v1", "Pod", failure), None)?.keys(&created_in(None));
    assert!(keys(CacheErrorKind::KindMissing).unwrap().is_empty());
    assert!(keys(CacheErrorKind::Unavailable).is_err());
}
