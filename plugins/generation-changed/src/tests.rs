use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use super::*;

/// The answers without and with `strict`.
fn passes(event: TestEvent) -> [bool; 2] {
    [json!({}), json!({"strict": true})]
        .map(|settings| Host::new().predicate::<GenerationChanged>(settings).unwrap().filter(&event).unwrap())
}

fn at(generation: i64) -> Value {
    json!({"metadata": {"generation": generation}})
}

#[test]
fn an_update_passes_only_with_another_generation() {
    assert_eq!(passes(TestEvent::update(at(1), at(2))), [true, true]);
    assert_eq!(passes(TestEvent::update(at(2), at(1))), [true, true]);
    assert_eq!(passes(TestEvent::update(at(1), at(1))), [false, false]);
}

#[test]
fn other_events_always_pass() {
    for event in [TestEvent::create, TestEvent::delete, TestEvent::generic] {
        assert_eq!(passes(event(at(1))), [true, true]);
    }
}

#[test]
fn only_strict_drops_resyncs_and_objects_with_no_generation() {
    assert_eq!(passes(TestEvent::resync(at(1))), [true, false]);
    assert_eq!(passes(TestEvent::update(json!({}), json!({"data": {}}))), [true, false]);
}

#[test]
fn the_start_of_a_deletion_passes_but_not_later_updates() {
    let deleting = json!({"metadata": {"generation": 1, "deletionTimestamp": "2026-01-01T00:00:00Z"}});
    assert_eq!(passes(TestEvent::update(at(1), deleting.clone())), [true, false]);
    assert_eq!(passes(TestEvent::update(deleting.clone(), deleting)), [false, false]);
}

#[test]
fn only_strict_drops_a_change_of_owners() {
    let owned_by = |owners: Value| json!({"metadata": {"generation": 1, "ownerReferences": owners}});
    let owned = owned_by(json!([{"name": "a"}]));
    assert_eq!(passes(TestEvent::update(owned.clone(), at(1))), [true, false]);
    assert_eq!(passes(TestEvent::update(at(1), owned.clone())), [true, false]);
    assert_eq!(passes(TestEvent::update(owned.clone(), owned)), [false, false]);
    assert_eq!(passes(TestEvent::update(at(1), owned_by(json!([])))), [false, false]);
}

#[test]
fn an_unknown_setting_is_refused() {
    let error = Host::new().predicate::<GenerationChanged>(json!({"strikt": true})).unwrap_err();
    assert_eq!(error.to_string(), "setting strikt: unknown field `strikt`, expected `strict`");
}
