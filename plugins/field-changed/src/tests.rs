use kube_rewire_sdk::testing::{Host, TestEvent, json};

use super::*;

/// The answers without and with `strict`.
fn passes(event: TestEvent) -> [bool; 2] {
    [false, true].map(|strict| {
        let settings = json!({"paths": ["/a", "/b~1c"], "strict": strict});
        Host::new().predicate::<FieldChanged>(settings).unwrap().filter(&event).unwrap()
    })
}

#[test]
fn a_change_at_any_of_the_paths_passes() {
    assert_eq!(passes(TestEvent::update(json!({"a": 1}), json!({"a": 2}))), [true, true]);
    assert_eq!(passes(TestEvent::update(json!({}), json!({"b/c": []}))), [true, true]);
    assert_eq!(passes(TestEvent::update(json!({"a": 1}), json!({"a": 1, "d": 2}))), [false, false]);
    assert_eq!(passes(TestEvent::delete(json!({}))), [true, true]);
}

#[test]
fn only_strict_drops_resyncs_and_the_start_of_a_deletion() {
    let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    assert_eq!(passes(TestEvent::resync(json!({}))), [true, false]);
    assert_eq!(passes(TestEvent::update(json!({}), deleting)), [true, false]);
}

#[test]
fn paths_that_cannot_work_are_refused() {
    for (paths, problem) in [
        (json!([]), "give at least one"),
        (json!(["spec.replicas"]), "it must start with a slash"),
        (json!(["/a", "/b/*"]), r#"setting paths/1: "/b/*" is not a path"#),
        (json!(["/a~b"]), "write ~ as ~0"),
    ] {
        let error = Host::new().predicate::<FieldChanged>(json!({"paths": paths})).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
}
