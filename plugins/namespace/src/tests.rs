use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use super::*;

fn passes(settings: Value, namespace: Option<&str>) -> bool {
    let event = TestEvent::create(json!({"metadata": {"namespace": namespace}}));
    Host::new().predicate::<Namespace>(settings).unwrap().filter(&event).unwrap()
}

#[test]
fn regexes_are_unanchored_and_exclude_wins() {
    let both = || json!({"include": "team", "exclude": "-test$"});
    assert!(passes(both(), Some("my-team-a")));
    assert!(!passes(both(), Some("team-test")));
    assert!(!passes(both(), Some("default")));
    assert!(passes(json!({}), Some("default")));
}

#[test]
fn a_cluster_scoped_object_has_the_empty_namespace() {
    assert!(passes(json!({"exclude": "^kube-"}), None));
    assert!(passes(json!({"include": "^$"}), None));
    assert!(!passes(json!({"include": "team"}), None));
}

#[test]
fn a_bad_regex_is_refused() {
    let error = Host::new().predicate::<Namespace>(json!({"exclude": "(kube"})).unwrap_err();
    assert!(error.to_string().starts_with("setting exclude: "), "{error}");
}
