use kube_rewire_sdk::testing::{Host, Loaded, TestEvent, json};

use super::*;

fn load(host: Host) -> Result<Loaded<ReferencedBy>> {
    let pods = [("a", "web", "tls"), ("a", "db", "other"), ("b", "web", "tls")].map(|(namespace, name, secret)| {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}, "uses": [secret]})
    });
    pods.into_iter().fold(host, Host::object).mapper(json!({"apiVersion": "v1", "kind": "Pod", "path": "/uses/*"}))
}

fn tls_in(namespace: Option<&str>) -> TestEvent {
    TestEvent::create(json!({"metadata": {"namespace": namespace, "name": "tls"}}))
}

#[test]
fn referrers_are_sought_in_the_objects_namespace_or_in_all_if_it_has_none() {
    let plugin = load(Host::new().grant("v1", "Pod")).unwrap();
    assert_eq!(plugin.keys(&tls_in(Some("a"))).unwrap(), ["a/web"]);
    assert_eq!(plugin.keys(&tls_in(None)).unwrap(), ["a/web", "b/web"]);
}

#[test]
fn a_missing_grant_is_refused_with_the_remedy() {
    let error = load(Host::new()).unwrap_err();
    assert!(error.to_string().ends_with("add {apiVersion: v1, kind: Pod} to the watch's `reads`"), "{error}");
}

#[test]
fn a_missing_optional_kind_has_no_referrers_but_an_unsynced_one_is_an_error() {
    let keys = |failure| load(Host::new().grant("v1", "Pod").failing("v1", "Pod", failure))?.keys(&tls_in(None));
    assert!(keys(CacheErrorKind::KindMissing).unwrap().is_empty());
    assert_eq!(
        keys(CacheErrorKind::Unavailable).unwrap_err().to_string(),
        "cannot read v1 Pod: its cache has not synced"
    );
}
