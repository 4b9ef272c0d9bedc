//! A reconciler's answers and failures, through the test kit.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use kube_rewire_sdk::CacheErrorKind;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::testing::{Host, Reconciled, Value, json};
use serde::Serialize;

/// Does what its parent's name says.
#[derive(Deserialize)]
struct Obedient;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Typed {
    api_version: &'static str,
    kind: &'static str,
    metadata: Value,
}

fn child(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "a", "name": name}})
}

impl Reconciler for Obedient {
    fn reconcile(&self, parent: &Object, context: &Context) -> Result<Desired, Failure> {
        let desired = Desired::new();
        Ok(match parent.name().as_str() {
            "silent" => desired,
            "none" => desired.no_children(),
            "echo" => desired.children(parent.field::<Vec<Value>>("/spec")?.unwrap_or_default()),
            "mixed" => {
                let typed = Typed { api_version: "v1", kind: "Secret", metadata: json!({"name": "typed"}) };
                desired.children([typed]).children([child("plain")]).status(json!({"count": 2}))
            }
            "not-json" => desired.children([BTreeMap::from([((1, 2), 3)])]).children([child("fine")]),
            "timer" => desired.requeue_after(Duration::from_nanos(parent.field("/spec")?.unwrap_or_default())),
            "clock" => desired.status(json!({"at": context.now().duration_since(UNIX_EPOCH)?.as_secs()})),
            "reader" => desired.status(json!({"pods": context.find(&Query::new("v1", "Pod"))?.len()})),
            other => return Err(Failure::terminal(format!("cannot be {other}"))),
        })
    }
}

kube_rewire_sdk::export!(reconciler: Obedient);

fn run_on(host: &Host, name: &str, spec: Value) -> Result<Reconciled, Failure> {
    host.reconciler::<Obedient>(json!({}))?.reconcile(json!({"metadata": {"name": name}, "spec": spec}))
}

fn run(name: &str, spec: Value) -> Result<Reconciled, Failure> {
    run_on(&Host::new(), name, spec)
}

#[test]
fn saying_nothing_of_children_differs_from_saying_that_there_are_none() -> Result<(), Failure> {
    let silent = run("silent", Value::Null)?;
    assert_eq!((silent.children, silent.status, silent.requeue_after), (None, None, None));
    assert_eq!(run("none", Value::Null)?.children, Some(Vec::new()));
    assert_eq!(run("echo", json!([]))?.children, Some(Vec::new()));
    Ok(())
}

#[test]
fn children_of_several_types_add_up() -> Result<(), Failure> {
    let mixed = run("mixed", Value::Null)?;
    assert_eq!(mixed.keys(), ["a/plain", "typed"]);
    assert_eq!(mixed.status, Some(json!({"count": 2})));
    Ok(())
}

#[test]
fn a_child_that_does_not_serialize_fails_the_run_and_is_not_left_out() {
    let failure = run("not-json", Value::Null).unwrap_err();
    assert_eq!(failure.to_string(), "a child is not JSON: key must be a string");
}

#[test]
fn the_kit_refuses_a_child_with_no_name_and_one_that_is_given_twice() {
    let refusal = |children| run("echo", children).unwrap_err().to_string();
    assert_eq!(refusal(json!([child("x"), child("")])), "children[1] has no text at /metadata/name");
    assert_eq!(refusal(json!([child("x"), child("x")])), "children[1] repeats ConfigMap a/x");
}

#[test]
fn a_delay_is_never_early_never_nothing_and_at_most_a_year() -> Result<(), Failure> {
    for (nanos, millis) in [(0, 1), (1_000_001, 2), (u64::MAX, 365 * 24 * 3_600_000)] {
        assert_eq!(run("timer", json!(nanos))?.requeue_after, Some(Duration::from_millis(millis)));
    }
    Ok(())
}

#[test]
fn a_run_sees_the_time_that_the_test_gives() -> Result<(), Failure> {
    let plugin = Host::new().reconciler::<Obedient>(json!({}))?;
    let reconciled =
        plugin.reconcile_at(json!({"metadata": {"name": "clock"}}), UNIX_EPOCH + Duration::from_secs(9))?;
    assert_eq!(reconciled.status, Some(json!({"at": 9})));
    Ok(())
}

#[test]
fn a_failed_read_is_retried_and_only_a_terminal_failure_is_not() {
    let unsynced = Host::new().grant("v1", "Pod").failing("v1", "Pod", CacheErrorKind::Unavailable);
    assert!(!run_on(&unsynced, "reader", Value::Null).unwrap_err().is_terminal());
    assert!(run("lost", Value::Null).unwrap_err().is_terminal());
}

#[test]
fn a_missing_grant_is_sought_in_the_controller() {
    #[derive(Deserialize)]
    struct NeedsPods;

    impl Reconciler for NeedsPods {
        fn reconcile(&self, _: &Object, _: &Context) -> Result<Desired, Failure> {
            Ok(Desired::new())
        }

        fn validate(&self, grants: &Grants) -> Result<()> {
            grants.require("v1", "Pod")
        }
    }

    let at_load = Host::new().reconciler::<NeedsPods>(json!({})).unwrap_err().to_string();
    for message in [at_load, run("reader", Value::Null).unwrap_err().to_string()] {
        assert!(message.ends_with("to the controller's `reads`"), "{message}");
    }
}
