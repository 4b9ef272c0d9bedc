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

#[test]
fn the_referrers_of_every_setting_are_joined() {
    let pods = [
        ("a", "by-path", json!({"one": "tls"})),
        ("a", "by-paths", json!({"three": ["tls"]})),
        ("a", "by-ref", json!({"ref": {"name": "tls"}})),
        ("b", "across", json!({"ref": {"name": "tls", "namespace": "a", "kind": "Secret"}})),
        ("b", "at-home", json!({"one": "tls", "ref": {"name": "tls"}})),
    ];
    let pods = pods.map(|(namespace, name, spec)| {
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}, "spec": spec})
    });
    let settings = json!({
        "apiVersion": "v1", "kind": "Pod",
        "path": "/spec/one", "paths": ["/spec/two", "/spec/three/*"], "refs": ["/spec/other", "/spec/ref"],
    });
    let plugin = pods.into_iter().fold(Host::new().grant("v1", "Pod"), Host::object).mapper::<ReferencedBy>(settings);
    let secret = TestEvent::create(json!({"kind": "Secret", "metadata": {"namespace": "a", "name": "tls"}}));
    assert_eq!(plugin.unwrap().keys(&secret).unwrap(), ["a/by-path", "a/by-paths", "a/by-ref", "b/across"]);
}

#[test]
fn settings_with_no_path_are_refused() {
    let settings = json!({"apiVersion": "v1", "kind": "Pod", "paths": [], "refs": []});
    let error = Host::new().grant("v1", "Pod").mapper::<ReferencedBy>(settings).unwrap_err();
    assert_eq!(error.to_string(), "give at least one path, in `path`, `paths` or `refs`");
}
