//! The SDK's reads and errors, through the test kit.

use std::time::Duration;

use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::testing::{Host, TestEvent, Value, json, yaml};

/// Passes what changed at a path that nothing has checked.
#[derive(Deserialize)]
struct Changed {
    path: String,
}

impl Predicate for Changed {
    fn filter(&self, event: &Event) -> Result<bool> {
        Ok(event.changed(&self.path))
    }
}

/// Requests the Pods that a selector finds in the object's namespace.
#[derive(Deserialize)]
struct Pods {
    labels: String,
}

impl Mapper for Pods {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let namespace = event.object().namespace();
        let query = Query::new("v1", "Pod").namespace(namespace.as_deref()).labels(&self.labels);
        Ok(event.cache().find(&query)?.iter().map(Object::request).collect())
    }
}

/// Requests what the whole object spells out.
#[derive(Deserialize)]
struct Echo {}

#[derive(Deserialize)]
struct Order {
    name: String,
    nanos: u64,
}

impl Mapper for Echo {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let order: Order = event.object().parse()?;
        Ok(vec![Request::namespaced("", order.name).after(Duration::from_nanos(order.nanos)).priority(5)])
    }
}

fn changed(path: &str, old: Value, new: Value) -> Result<bool> {
    Host::new().predicate::<Changed>(json!({"path": path}))?.filter(&TestEvent::update(old, new))
}

fn pods(labels: &str, namespace: Option<&str>) -> Result<Vec<String>> {
    let mut host = Host::new().grant_in("v1", "Pod", &["a", "b"]);
    for (namespace, tier) in [("a", "web"), ("a", "db"), ("b", "web"), ("c", "web")] {
        let metadata = json!({"namespace": namespace, "name": tier, "labels": {"tier": tier}});
        host = host.object(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}));
    }
    let event = TestEvent::create(json!({"metadata": {"namespace": namespace}}));
    host.mapper::<Pods>(json!({"labels": labels}))?.keys(&event)
}

fn echo(object: Value) -> Result<Vec<Request>> {
    Host::new().mapper::<Echo>(json!({}))?.requests(&TestEvent::create(object))
}

#[test]
fn absent_equals_null_only_at_the_path_itself() {
    assert!(!changed("/a", json!({}), json!({"a": null})).unwrap());
    assert!(changed("/a", json!({}), json!({"a": {}})).unwrap());
    assert!(changed("/a", json!({"a": {}}), json!({"a": {"b": null}})).unwrap());
}

#[test]
fn numbers_compare_by_value() {
    assert!(!changed("", json!([1, {"a": 20}]), json!([1.0, {"a": 2e1}])).unwrap());
    assert!(changed("", json!(u64::MAX), json!(u64::MAX - 1)).unwrap());
}

#[test]
fn a_malformed_path_fails_the_call() {
    for path in ["a", "/a/*", "/~2"] {
        let error = changed(path, json!({}), json!({})).unwrap_err();
        assert!(error.to_string().contains("is not a path"), "{error}");
    }
}

#[test]
fn a_read_sees_only_granted_namespaces() {
    assert_eq!(pods("tier=web", None).unwrap(), ["a/web", "b/web"]);
    assert_eq!(pods("", Some("a")).unwrap(), ["a/db", "a/web"]);
    assert!(pods("", Some("c")).unwrap_err().to_string().contains("not granted"));
    assert!(pods("tier in", None).unwrap_err().to_string().contains("bad label selector"));
}

#[test]
fn a_delay_is_rounded_up_and_capped_and_an_empty_namespace_is_none() {
    let after = |after| [Request::cluster("x").after(after).priority(5)];
    assert_eq!(echo(json!({"name": "x", "nanos": 1})).unwrap(), after(Duration::from_millis(1)));
    assert_eq!(echo(json!({"name": "x", "nanos": u64::MAX})).unwrap(), after(Duration::from_hours(365 * 24)));
}

#[test]
fn a_request_that_is_not_a_key_fails_the_call() {
    for name in ["", "a/b"] {
        assert!(echo(json!({"name": name, "nanos": 0})).unwrap_err().to_string().ends_with("is not a key"));
    }
}

#[test]
fn a_decoding_error_names_the_object_and_the_field_and_no_line() {
    let error = echo(yaml("{kind: Order, metadata: {name: o}, name: x, nanos: no}")).unwrap_err();
    assert_eq!(error.to_string(), r#"Order o: /nanos: invalid type: string "no", expected u64"#);
}

#[test]
fn settings_must_be_a_complete_map() {
    let error = |settings| Host::new().predicate::<Changed>(settings).unwrap_err().to_string();
    assert_eq!(error(json!({})), "missing field `path`");
    assert_eq!(error(json!(["/a"])), "the settings must be a map, not a list");
}

#[test]
fn a_unit_struct_loads_and_refuses_any_setting() {
    #[derive(Deserialize)]
    struct Everything;

    impl Predicate for Everything {
        fn filter(&self, _: &Event) -> Result<bool> {
            Ok(true)
        }
    }

    let load = |settings| Host::new().predicate::<Everything>(settings);
    assert!(load(json!({})).unwrap().filter(&TestEvent::create(json!({}))).unwrap());
    assert!(load(Value::Null).is_ok());
    assert_eq!(load(json!({"path": "/a"})).unwrap_err().to_string(), "the plugin takes no settings");
}
