use kube_rewire_sdk::testing::{Host, TestEvent, json};

use super::*;

#[test]
fn the_key_is_the_objects_own_with_or_without_a_namespace() {
    let plugin = Host::new().mapper::<Itself>(json!({})).unwrap();
    let delete = TestEvent::delete(json!({"metadata": {"namespace": "a", "name": "shop"}}));
    assert_eq!(plugin.keys(&delete).unwrap(), ["a/shop"]);
    assert_eq!(plugin.keys(&TestEvent::create(json!({"metadata": {"name": "acme"}}))).unwrap(), ["acme"]);
}

#[test]
fn any_setting_is_refused() {
    let error = Host::new().mapper::<Itself>(json!({"after": "1s"})).unwrap_err();
    assert!(error.to_string().contains("unknown field `after`"), "{error}");
}
