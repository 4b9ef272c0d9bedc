//! A host that dies between two writes leaves nothing that the next one cannot finish.

use rewire_tests::kinds::*;
use rewire_tests::proxy::Fault;
use rewire_tests::{Host, eventually};
use rustix::process::Signal;
use serde_json::json;

use super::{Family, map, maps, wait_gone, wait_maps, wait_object};

/// Starts hosts until `is_done`. Each gets one write through, and is killed as it sends the next.
fn one_write_at_a_time(family: &Family, is_done: impl Fn() -> bool) -> usize {
    let writes =
        |request: &rewire_tests::proxy::Request| request.writes() && !request.path.contains("/namespaces/default/");
    let mut hosts = 0;
    while !is_done() {
        let (before, mut allowed) = (family.writes().len(), true);
        let _cut = family.proxy.inject(Fault::Silence, move |request| writes(request) && !std::mem::take(&mut allowed));
        let host = family.start(json!({}));
        eventually(|| (family.writes().len() >= before + 2 || is_done()).then_some(()).ok_or("no second write".into()));
        kill(&host);
        hosts += 1;
    }
    hosts
}

fn kill(host: &Host) {
    host.signal(Signal::KILL);
    host.wait_exit();
}

#[test]
fn a_kill_between_any_two_writes_ends_in_the_right_state() {
    let family = Family::new();
    let has_status = |round: u32| family.get(WIDGET, "p")["status"]["round"] == round;
    family.reply("p", json!({"children": [family.far("a"), map("b"), family.far("c")], "status": {"round": 1}}));
    // The finalizer, three creates and the status.
    assert_eq!(one_write_at_a_time(&family, || has_status(1)), 5);

    family.reply("p", json!({"children": [family.far("c"), family.far("d")], "status": {"round": 2}}));
    assert_eq!(one_write_at_a_time(&family, || has_status(2)), 4);
    assert_eq!([maps(&family), maps(&family.other)].concat(), ["c", "d"]);

    family.delete(WIDGET, "p");
    assert_eq!(one_write_at_a_time(&family, || family.find(WIDGET, "p").is_none()), 3);
    assert!(maps(&family.other).is_empty());
}

#[test]
fn a_standby_writes_nothing_and_after_a_takeover_finishes_the_work_and_keeps_the_hold() {
    let family = Family::new();
    let config = family.config([family.controller(json!({"deleteBudget": 1}))]);
    let election = [
        "--leader-elect",
        "--leader-elect-lease-duration=10s",
        "--leader-elect-renew-deadline=8s",
        "--leader-elect-retry-period=500ms",
    ];
    let leader = family.launch_config(&config).args(election).ready();
    leader.wait_log(&["won the Lease"]);
    let standby = family.launch_config(&config).args(election).ready();
    family.want("held", ["a", "b"].map(map));
    family.want("deleted", [family.far("far")]);
    wait_maps(&family.other, &["far"]);
    family.reply("held", json!({"children": [], "status": {"done": true}}));
    wait_object(&family, WIDGET, "held", |parent| parent["status"]["done"] == true);
    assert_eq!(standby.status()["controllers"][0]["reconciles"], 0);

    kill(&leader);
    family.delete(WIDGET, "deleted");
    family.want("held", [map("a")]);
    wait_gone(&family, WIDGET, "deleted");
    super::budget::wait_hold(&standby, 1);
    assert_eq!([maps(&family), maps(&family.other)].concat(), ["a", "b"]);
}
