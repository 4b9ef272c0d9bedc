//! `deleteBudget`, and `rewire approve`.

use rewire_tests::kinds::*;
use rewire_tests::objects::numbered;
use rewire_tests::proxy::Fault;
use rewire_tests::{Host, assert_says};
use serde_json::{Value, json};

use super::{Family, map, maps, wait_maps, wait_object};

#[track_caller]
pub fn wait_hold(host: &Host, deletes: usize) -> Value {
    host.wait_status("/controllers/0/hold", |hold| hold["deleteCount"] == deletes)
}

#[test]
fn prunes_past_the_budget_are_held_across_a_restart_until_just_those_are_approved() {
    let family = Family::new();
    let keys = json!({"deleteBudget": 3});
    let host = family.start(keys.clone());
    let many = numbered("many", 4);
    family.want("big", many.iter().map(|name| map(name)));
    family.want("small", ["first", "second"].map(map));
    wait_object(&family, CONFIG_MAP, "second", |_| true);
    family.want("small", [map("second")]);
    super::wait_gone(&family, CONFIG_MAP, "first");

    family.reply("big", json!({"children": [map("new")], "status": {"done": true}}));
    let shown = wait_hold(&host, 4);
    wait_object(&family, WIDGET, "big", |parent| parent["status"]["done"] == true);
    assert_says(
        &host.tell(&["status"]),
        &[&format!("rewire approve test {}", shown["id"].as_str().unwrap()), "many-0"],
    );
    assert_says(&host.get("metrics", "/metrics").1, &["rewire_held_deletes{controller=\"test\"} 4"]);

    // It is a fuse: after a restart, one prune alone is held as well.
    drop(host);
    family.want("big", many.iter().map(|name| map(name)).chain([map("new")]));
    family.want("small", []);
    let host = family.start(keys);
    let later = wait_hold(&host, 1);
    host.ask(&["approve", "test", shown["id"].as_str().unwrap()]).assert_refused(&["does not name the deletes"]);
    assert_eq!(maps(&family).len(), 6);

    family.want("big", [map("new")]);
    let all = wait_hold(&host, 5);
    assert_ne!(all["id"], later["id"]);
    assert_says(&host.tell(&["approve", "test", all["id"].as_str().unwrap()]), &["Approved 5 deletes"]);
    wait_maps(&family, &["new"]);
    family.want("big", []);
    wait_maps(&family, &[""; 0]);
    assert!(host.status()["controllers"][0]["hold"].is_null());
}

#[test]
fn nothing_is_pruned_while_the_host_cannot_tell_whether_there_is_a_hold() {
    let family = Family::new();
    let state = family.proxy.inject(Fault::Status(403), |request| request.path.ends_with("-state"));
    let host = family.start(json!({}));
    family.want("p", [map("old")]);
    wait_maps(&family, &["old"]);
    family.want("p", [map("new")]);
    family.wait_error(&host, "p", &["nothing is pruned", "cannot read its state"]);
    assert_eq!(maps(&family), ["new", "old"]);
    drop(state);
    wait_maps(&family, &["new"]);
}
