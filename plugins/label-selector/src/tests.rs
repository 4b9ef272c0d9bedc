use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use super::*;

/// The answers without and with `strict`.
fn passes(event: TestEvent) -> [bool; 2] {
    [false, true].map(|strict| {
        let settings = json!({"selector": "tier in (web),!legacy", "strict": strict});
        Host::new().predicate::<LabelSelector>(settings).unwrap().filter(&event).unwrap()
    })
}

fn tier(tier: &str) -> Value {
    json!({"metadata": {"labels": {"tier": tier}}})
}

#[test]
fn every_kind_of_event_must_match() {
    for event in [TestEvent::create, TestEvent::resync, TestEvent::delete, TestEvent::generic] {
        assert_eq!(passes(event(tier("web"))), [true, true]);
        assert_eq!(passes(event(tier("db"))), [false, false]);
    }
}

#[test]
fn only_strict_drops_the_update_that_leaves_the_selector() {
    assert_eq!(passes(TestEvent::update(tier("web"), tier("db"))), [true, false]);
    assert_eq!(passes(TestEvent::update(tier("db"), tier("web"))), [true, true]);
}

#[test]
fn a_bad_selector_is_refused() {
    let error = Host::new().predicate::<LabelSelector>(json!({"selector": "tier in web"})).unwrap_err();
    assert!(error.to_string().starts_with("setting selector: bad label selector at character 9"), "{error}");
}
