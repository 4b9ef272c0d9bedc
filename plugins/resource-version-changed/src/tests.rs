use kube_rewire_sdk::testing::{Host, TestEvent, json};

use super::*;

#[test]
fn only_a_resync_is_dropped() {
    let plugin = Host::new().predicate::<ResourceVersionChanged>(json!({})).unwrap();
    assert!(!plugin.filter(&TestEvent::resync(json!({}))).unwrap());
    assert!(plugin.filter(&TestEvent::update(json!({}), json!({}))).unwrap());
    assert!(plugin.filter(&TestEvent::initial_list(json!({}))).unwrap());
}

#[test]
fn any_setting_is_refused() {
    let error = Host::new().predicate::<ResourceVersionChanged>(json!({"strict": true})).unwrap_err();
    assert!(error.to_string().contains("unknown field `strict`"), "{error}");
}
