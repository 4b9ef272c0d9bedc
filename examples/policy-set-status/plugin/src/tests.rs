use kube_rewire_sdk::CacheErrorKind;
use kube_rewire_sdk::testing::{Host, Reconciled, Value, yaml};

use super::*;

const RULES: &str = "apps.open-cluster-management.io/v1";

/// A hub with the objects of the example's `objects.yaml`.
fn hub() -> Host {
    include_str!("../../objects.yaml").split("\n---\n").map(yaml).fold(Host::new(), |host, object| {
        host.grant(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap()).object(object)
    })
}

fn reconcile(host: &Host, name: &str, policies: Value) -> Result<Reconciled, Failure> {
    let set = json!({"metadata": {"namespace": "team-a", "name": name}, "spec": {"policies": policies}});
    host.reconciler::<PolicySetStatus>(json!({}))?.reconcile(set)
}

#[test]
fn the_status_lists_each_binding_and_counts_each_cluster_once() -> Result<(), Failure> {
    let reconciled = reconcile(&hub(), "baseline", json!(["unwritten", "audit-logs", "legacy", "legacy"]))?;
    let expected = json!({
        "placement": [
            {"placementBinding": "baseline-at-the-edge", "placementRule": "edge"},
            {"placementBinding": "baseline-in-europe", "placement": "europe"},
        ],
        "statusMessage": r#"Clusters: 3. Missing or disabled: ["legacy", "unwritten"]"#,
    });
    assert_eq!((reconciled.status, reconciled.children), (Some(expected), None));
    Ok(())
}

#[test]
fn a_binding_of_a_policy_does_not_place_a_set_of_the_same_name() -> Result<(), Failure> {
    let status = reconcile(&hub(), "audit-logs", Value::Null)?.status;
    assert_eq!(status, Some(json!({"placement": [], "statusMessage": "Clusters: 0. Missing or disabled: []"})));
    Ok(())
}

#[test]
fn rules_that_the_hub_does_not_serve_choose_nothing_but_rules_that_have_not_synced_fail_the_run() {
    let with_rules = |failure| reconcile(&hub().failing(RULES, "PlacementRule", failure), "baseline", json!([]));
    let status = with_rules(CacheErrorKind::KindMissing).unwrap().status.unwrap();
    assert_eq!(status["statusMessage"], "Clusters: 2. Missing or disabled: []");
    assert!(!with_rules(CacheErrorKind::Unavailable).unwrap_err().is_terminal());
}

#[test]
fn a_member_that_no_policy_could_be_is_a_terminal_failure() {
    assert!(reconcile(&hub(), "baseline", json!(["team-b/audit-logs"])).unwrap_err().is_terminal());
}
