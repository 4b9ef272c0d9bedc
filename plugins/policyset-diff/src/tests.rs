use kube_rewire_sdk::testing::{Host, TestEvent, json};

use super::*;

fn set(spec: Value) -> Value {
    json!({"kind": "PolicySet", "metadata": {"namespace": "a", "name": "base"}, "spec": spec})
}

fn keys(event: TestEvent) -> Result<Vec<String>> {
    Host::new().mapper::<PolicySetDiff>(json!({}))?.keys(&event)
}

fn diff(old: Value, new: Value) -> Result<Vec<String>> {
    keys(TestEvent::update(set(old), set(new)))
}

#[test]
fn other_events_request_every_policy_that_can_be_a_key() {
    for event in [TestEvent::create, TestEvent::delete, TestEvent::generic] {
        assert_eq!(keys(event(set(json!({"policies": ["p", "", "q", "x/y"]})))).unwrap(), ["a/p", "a/q"]);
    }
}

#[test]
fn a_missing_list_is_an_empty_one() {
    assert_eq!(diff(json!({"policies": ["p"]}), json!(null)).unwrap(), ["a/p"]);
    assert!(diff(json!({"policies": []}), json!({"policies": null})).unwrap().is_empty());
}

#[test]
fn exclusions_count_when_they_come_go_or_change_but_not_when_they_move() {
    let entry = |name, cluster| json!({"policyName": name, "clusterNames": [cluster]});
    let old = [entry("kept", "x"), entry("went", "x"), entry("changed", "x"), entry("twice", "x"), entry("twice", "y")];
    let new = [entry("twice", "y"), entry("changed", "y"), entry("came", "x"), entry("kept", "x")];
    let keys = diff(json!({"exclusions": old}), json!({"exclusions": new})).unwrap();
    assert_eq!(keys, ["a/came", "a/changed", "a/twice", "a/went"]);
}

#[test]
fn a_wrong_type_is_an_error_that_names_the_object_and_the_field() {
    for (policies, place) in [(json!("p"), ""), (json!([1, "q"]), "/0"), (json!(["p", {"a": "b"}]), "/1")] {
        let error = diff(json!({"policies": ["p"]}), json!({"policies": policies})).unwrap_err();
        assert!(error.to_string().starts_with(&format!("PolicySet a/base: /spec/policies{place}: ")), "{error}");
    }
}

#[test]
fn an_exclusion_of_the_wrong_type_is_an_error() {
    for entry in [json!("p"), json!({"policyName": 7})] {
        let error = diff(json!({}), json!({"exclusions": [entry]})).unwrap_err();
        assert_eq!(error.to_string(), "PolicySet a/base: /spec/exclusions/0/policyName: expected a string");
    }
}

#[test]
fn one_change_in_two_hundred_needs_no_decoding() {
    let mut names: Vec<_> = (0..200).map(|n| format!("policy-{n}")).collect();
    let old = serde_json::to_vec(&names).unwrap();
    names[77] = "other".to_owned();
    assert_eq!(scan::small_edit(&old, &serde_json::to_vec(&names).unwrap()).unwrap(), ["policy-77", "other"]);
}

#[test]
fn an_edit_anywhere_in_a_long_list_is_found_without_decoding() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let length = random.usize(1..1500);
        let mut name = || format!("{}{}", "p".repeat(random.usize(..12)), random.usize(..length));
        let (old, joined): (Vec<_>, _) = ((0..length).map(|_| name()).collect(), name());
        let (mut new, place) = (old.clone(), random.usize(..length));
        let left = std::mem::replace(&mut new[place], joined.clone());
        let expected = [(left, &new), (joined, &old)].into_iter().filter(|(name, other)| !other.contains(name));
        let found = scan::small_edit(&serde_json::to_vec(&old).unwrap(), &serde_json::to_vec(&new).unwrap());
        assert_eq!(found.unwrap(), expected.map(|(name, _)| name).collect::<Vec<_>>());
    }
}

#[test]
fn random_edits_give_the_symmetric_difference() {
    const NAMES: [&str; 10] = ["a", "aa", "ab", "b", "a-longer-name", "é", " a", ",", "a\"b", "["];
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..5000 {
        // The last three names force decoding, so most rounds leave them out.
        let choice = if round % 5 == 0 { NAMES.len() } else { NAMES.len() - 3 };
        let old: Vec<_> = (0..random.usize(..10)).map(|_| NAMES[random.usize(..choice)]).collect();
        let mut new = old.clone();
        for _ in 0..random.usize(..3) {
            let start = random.usize(..=new.len());
            let end = (start + random.usize(..2)).min(new.len());
            new.splice(start..end, random.bool().then(|| NAMES[random.usize(..choice)]));
        }
        let mut expected: Vec<_> = NAMES.into_iter().filter(|name| old.contains(name) != new.contains(name)).collect();
        expected.sort_unstable();
        let expected_keys: Vec<_> = expected.iter().map(|name| format!("a/{name}")).collect();
        assert_eq!(diff(json!({"policies": old}), json!({"policies": new})).unwrap(), expected_keys, "{old:?} {new:?}");

        let (spaced, compact) = (serde_json::to_vec_pretty(&old).unwrap(), serde_json::to_vec(&new).unwrap());
        if let Some(mut names) = scan::small_edit(&spaced, &compact) {
            names.sort_unstable();
            names.dedup();
            assert_eq!(names, expected, "{old:?} {new:?}");
        }
    }
}
