use kube_rewire_sdk::testing::{Host, TestEvent, json};

use super::*;

#[test]
fn only_the_listed_kinds_pass_and_a_resync_is_an_update() {
    let plugin = Host::new().predicate::<OfKind>(json!({"kinds": ["update", "generic"]})).unwrap();
    let events = [TestEvent::create, TestEvent::resync, TestEvent::delete, TestEvent::generic];
    assert_eq!(events.map(|event| plugin.filter(&event(json!({}))).unwrap()), [false, true, false, true]);
}

#[test]
fn an_unknown_kind_or_none_is_refused() {
    for (kinds, problem) in [(json!(["resync"]), "unknown variant `resync`"), (json!([]), "give at least one")] {
        let error = Host::new().predicate::<OfKind>(json!({"kinds": kinds})).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
}
