use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use super::*;

fn app(needs: Value) -> Value {
    json!({"kind": "App", "metadata": {"namespace": "a", "name": "shop"}, "needs": needs})
}

#[test]
fn the_names_of_the_old_and_the_new_object_are_requested() {
    let plugin = Host::new().mapper::<FieldRef>(json!({"path": "/needs/*"})).unwrap();
    let event = TestEvent::update(app(json!(["cart", "db"])), app(json!(["db", "pay", null])));
    assert_eq!(plugin.keys(&event).unwrap(), ["a/cart", "a/db", "a/pay"]);
}

#[test]
fn a_name_that_cannot_be_a_key_is_skipped_and_logged() {
    let plugin = Host::new().mapper::<FieldRef>(json!({"path": "/needs/*"})).unwrap();
    assert_eq!(plugin.keys(&TestEvent::create(app(json!(["b/db", "pay", ""])))).unwrap(), ["a/pay"]);
    let logs = plugin.logs();
    assert_eq!(logs.len(), 2);
    assert!(logs[0].starts_with(r#"warn: App a/shop: skipped the name "b/db""#), "{logs:?}");
}
