use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

use super::*;

fn binding(namespace: &str, (group, kind, placement): (&str, &str, &str), subjects: Value) -> Value {
    json!({
        "apiVersion": BINDING_VERSION,
        "kind": BINDING_KIND,
        "metadata": {"namespace": namespace, "name": format!("{group}-{kind}-{placement}")},
        "placementRef": {"apiGroup": group, "kind": kind, "name": placement},
        "subjects": subjects,
    })
}

fn subject(kind: &str, name: &str) -> Value {
    json!({"apiGroup": POLICY_GROUP, "kind": kind, "name": name})
}

fn host() -> Host {
    let set = |name| json!([subject("PolicySet", name)]);
    let alien = json!({"apiGroup": "example.com", "kind": "PolicySet", "name": "alien"});
    let mixed = json!([subject("PolicySet", "base"), subject("PolicySet", ""), subject("Policy", "lone"), alien]);
    Host::new()
        .grant(BINDING_VERSION, BINDING_KIND)
        .object(binding("a", (PLACEMENT_GROUP, "Placement", "eu"), mixed))
        .object(binding("a", (PLACEMENT_GROUP, "Placement", "us"), set("fedramp")))
        .object(binding("a", (PLACEMENT_GROUP, "Placement", ""), set("blank")))
        .object(binding("a", (PLACEMENT_GROUP, "PlacementRule", "eu"), set("by-rule")))
        .object(binding("a", ("example.com", "Placement", "eu"), set("wrong-group")))
        .object(binding("b", (PLACEMENT_GROUP, "Placement", "eu"), set("elsewhere")))
}

fn decision(placement: &str) -> Value {
    json!({"metadata": {"namespace": "a", "name": "d", "labels": {PLACEMENT_LABEL: placement}}})
}

fn keys(host: Host, settings: Value, event: TestEvent) -> Result<Vec<String>> {
    host.mapper::<PlacementDecision>(settings)?.keys(&event)
}

#[test]
fn the_sets_bound_to_the_old_and_the_new_placement_are_requested() {
    let event = TestEvent::update(decision("eu"), decision("us"));
    assert_eq!(keys(host(), json!({}), event).unwrap(), ["a/base", "a/fedramp"]);
}

#[test]
fn the_subject_kind_can_be_chosen() {
    assert_eq!(keys(host(), json!({"subjectKind": "Policy"}), TestEvent::delete(decision("eu"))).unwrap(), ["a/lone"]);
}

#[test]
fn an_absent_or_empty_label_gives_nothing() {
    let event = TestEvent::update(json!({"metadata": {"namespace": "a"}}), decision(""));
    assert!(keys(host(), json!({}), event).unwrap().is_empty());
}

#[test]
fn a_failed_read_is_an_error() {
    let host = host().grant_in(BINDING_VERSION, BINDING_KIND, &["b"]);
    let error = keys(host, json!({}), TestEvent::create(decision("eu"))).unwrap_err();
    assert!(error.to_string().contains("PlacementBinding in the namespace a: it is not granted"), "{error}");
}

#[test]
fn a_missing_grant_is_refused() {
    let error = Host::new().mapper::<PlacementDecision>(json!({})).unwrap_err();
    assert!(error.to_string().contains("kind: PlacementBinding} to the watch's `reads`"), "{error}");
}
