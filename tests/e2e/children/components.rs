//! Reconcilers that are plugins, and the plan that comes before each new version.

use rewire_tests::kinds::*;
use rewire_tests::objects::{labelled, numbered};
use rewire_tests::{Host, assert_says, merged, plugins};
use serde_json::{Value, json};

use super::budget::wait_hold;
use super::{Family, map, maps, wait_gone, wait_maps, wait_object};

/// The family's controller with the plugin `echo`, whose settings say how it misbehaves.
pub fn with_echo(family: &Family, settings: Value, keys: Value) -> Value {
    let mut config = family.config([family.controller(keys)]);
    config["controllers"][0]["reconciler"] = json!({"plugin": "echo", "settings": settings});
    merged(config, json!({"plugins": {"echo": {"source": plugins::built("echo"), "limits": {"time": "1m"}}}}))
}

fn reconciles(host: &Host) -> u64 {
    host.status()["controllers"][0]["reconciles"].as_u64().unwrap()
}

#[test]
fn a_component_runs_when_a_field_that_it_read_changes_its_own_writes_included() {
    let family = Family::new();
    let keys = json!({"children": [family.child(SERVICE)], "reads": [family.watch(SECRET)]});
    let host = family.launch_config(&with_echo(&family, json!({}), keys)).ready();
    let service = merged(SERVICE.header(), json!({"metadata": {"name": "web"}, "spec": {"ports": [{"port": 80}]}}));
    let reads =
        json!({"address": ["Service", "web", "/spec/clusterIP"], "tier": ["Secret", "s", "/metadata/labels/tier"]});
    family.create(WIDGET, "p", json!({"spec": {"reply": {"children": [service]}, "reads": reads}}));
    let address = wait_object(&family, SERVICE, "web", |_| true)["spec"]["clusterIP"].take();
    wait_object(&family, WIDGET, "p", |parent| parent["status"]["address"] == address);
    family.create(SECRET, "s", labelled("tier", "gold"));
    wait_object(&family, WIDGET, "p", |parent| parent["status"]["tier"] == "gold");
    family.run_again(&host, "p");

    let before = reconciles(&host);
    family.patch(SECRET, "s", labelled("unread", "yes"));
    family.patch_status(SERVICE, "web", json!({"conditions": [{"type": "Ready", "status": "True", "reason": "A", "message": "", "lastTransitionTime": "2026-03-01T12:00:00Z"}]}));
    host.wait_status("/controllers/0/watches/1", |watch| watch["name"] == "children-service" && watch["events"] == 2);
    family.patch(SECRET, "s", labelled("tier", "tin"));
    wait_object(&family, WIDGET, "p", |parent| parent["status"]["tier"] == "tin");
    family.run_again(&host, "p");
    assert_eq!(reconciles(&host) - before, 2);
    assert_says(&host.tell(&["explain", "test", &family.key("p")]), &["get Secret", "select=/metadata/labels/tier"]);
}

#[test]
fn a_component_that_traps_deletes_nothing_and_does_not_hold_up_its_parents_deletion() {
    let family = Family::new();
    let host = family.launch_config(&with_echo(&family, json!({}), json!({}))).ready();
    family.want("p", [family.far("far")]);
    wait_maps(&family.other, &["far"]);
    family.patch(WIDGET, "p", json!({"spec": {"trap": true, "reply": {"children": []}}}));
    family.wait_error(&host, "p", &["the reconciler \"echo\" failed", "told to trap"]);
    assert_eq!(maps(&family.other), ["far"]);
    family.delete(WIDGET, "p");
    wait_gone(&family, WIDGET, "p");
    assert!(maps(&family.other).is_empty());
}

#[test]
fn a_new_version_is_rejected_only_for_a_parent_that_the_live_one_handles_and_then_runs_every_parent() {
    let family = Family::new();
    let host = family.launch_config(&with_echo(&family, json!({}), json!({}))).ready();
    family.want("fine", [map("a")]);
    family.create(WIDGET, "hopeless", json!({"spec": {"trap": true}}));
    wait_maps(&family, &["a"]);
    family.wait_error(&host, "hopeless", &["told to trap"]);

    let reason = host.reload(&with_echo(&family, json!({"failOn": "fine"}), json!({}))).unwrap_err();
    assert_says(&reason, &[&family.key("fine"), "which the live version handles"]);
    host.reload(&with_echo(&family, json!({"label": "v2"}), json!({}))).unwrap();
    wait_object(&family, CONFIG_MAP, "a", |child| child["metadata"]["labels"]["version"] == "v2");
}

#[test]
fn a_version_that_moves_children_between_parents_is_swapped_in() {
    let family = Family::new();
    let host = family.launch_config(&with_echo(&family, json!({"rename": "-2"}), json!({}))).ready();
    family.want("first", [map("a")]);
    family.want("second", [map("a-2")]);
    wait_maps(&family, &["a-2", "a-2-2"]);
    host.reload(&with_echo(&family, json!({}), json!({}))).unwrap();
    wait_maps(&family, &["a", "a-2"]);
    wait_object(&family, CONFIG_MAP, "a-2", |child| child["metadata"]["ownerReferences"][0]["name"] == "second");
}

#[test]
fn a_version_that_would_exceed_the_budget_is_held_whole_at_a_reload_and_at_a_start() {
    let family = Family::new();
    let version = |settings: Value| with_echo(&family, settings, json!({"deleteBudget": 2}));
    let host = family.launch_config(&version(json!({}))).ready();
    let names = numbered("child", 3);
    names.iter().for_each(|name| family.want(name, [map(name)]));
    wait_maps(&family, &names);

    let bad = version(json!({"rename": "-2"}));
    host.replace("rewire.yaml", bad.to_string());
    let hold = wait_hold(&host, 3);
    assert_eq!(hold["reason"], "version");
    // The live version goes on, and going back ends the hold.
    family.want(&names[0], [merged(map(&names[0]), json!({"data": {"a": "2"}}))]);
    wait_object(&family, CONFIG_MAP, &names[0], |child| child["data"]["a"] == "2");
    host.replace("rewire.yaml", format!("{:#}", version(json!({}))));
    host.wait_status("/controllers/0/hold", Value::is_null);

    drop(host);
    let host = family.launch_config(&bad).ready();
    assert_eq!(wait_hold(&host, 3)["id"], hold["id"]);
    family.run_again(&host, &names[1]);
    assert_eq!(maps(&family), names);
    host.tell(&["approve", "test", hold["id"].as_str().unwrap()]);
    wait_maps(&family, &Vec::from_iter(names.iter().map(|name| format!("{name}-2"))));

    host.replace("rewire.yaml", version(json!({"rename": "-3"})).to_string());
    host.tell(&["approve", "test", wait_hold(&host, 3)["id"].as_str().unwrap()]);
    wait_maps(&family, &Vec::from_iter(names.iter().map(|name| format!("{name}-3"))));
}
