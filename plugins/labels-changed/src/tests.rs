use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use super::*;

/// The answers without and with `strict`.
fn passes(event: TestEvent) -> [bool; 2] {
    [json!({}), json!({"strict": true})]
        .map(|settings| Host::new().predicate::<LabelsChanged>(settings).unwrap().filter(&event).unwrap())
}

fn with(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

#[test]
fn an_added_changed_or_removed_entry_passes() {
    for new in [json!({"a": "1", "b": ""}), json!({"a": "2"}), json!({}), json!(null)] {
        assert_eq!(passes(TestEvent::update(with(json!({"a": "1"})), with(new))), [true, true]);
    }
}

#[test]
fn absent_equals_empty_and_annotations_do_not_count() {
    let other = json!({"metadata": {"annotations": {"a": "1"}}});
    assert_eq!(passes(TestEvent::update(other, with(json!({})))), [false, false]);
}

#[test]
fn other_events_always_pass() {
    for event in [TestEvent::create, TestEvent::delete, TestEvent::generic] {
        assert_eq!(passes(event(json!({}))), [true, true]);
    }
}

#[test]
fn only_strict_drops_resyncs_and_the_start_of_a_deletion() {
    let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    assert_eq!(passes(TestEvent::resync(json!({}))), [true, false]);
    assert_eq!(passes(TestEvent::update(json!({}), deleting)), [true, false]);
}
