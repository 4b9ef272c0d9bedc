//! `rewire audit --confirm` on the hand-written wiring, less one watch.

use rewire_tests::eventually;
use rewire_tests::kinds::*;
use rewire_tests::objects::{binding, policy_set};
use serde_json::json;

use super::items;
use super::running::Propagator;
use super::wiring::{Watch, Wiring};
use super::world::World;

/// Makes an edit of which only `watch` would tell its controller.
fn edit_for(watch: &Watch, world: &mut World) {
    match watch.name.split_once('/').unwrap().1 {
        "roots" | "policies" => world.put(POLICY, "x", json!({"spec": {"disabled": true}})),
        "copies" => world.clusters[0].delete(POLICY, &format!("{}.x", world.hub.namespace())),
        "sets" => world.put(POLICY_SET, "x", policy_set(["missing"])),
        "bindings" => world.put(BINDING, "x", binding((PLACEMENT, "missing"), &[(POLICY_SET, "x")])),
        "decisions" => world.decide(DECISION, "x", &[0, 2]),
        "rules" => world.decide(PLACEMENT_RULE, "x", &[1, 2]),
        other => panic!("no edit is known for the watch {other}"),
    }
}

fn assert_proves_the_lack_of(watch: &Watch) {
    println!("without {}", watch.name);
    let mut world = World::with_set(&["x".into()]);
    world.decide(DECISION, "x", &[0]);
    world.decide(PLACEMENT_RULE, "x", &[1]);
    let propagator = Propagator::start_at_rest(&world, &Wiring::hand_written().without(watch));
    let sound = propagator.ask(&["audit", "--confirm"]);
    assert_eq!(sound.code, Some(0), "{sound:#?}");

    edit_for(watch, &mut world);
    eventually(|| match propagator.audit() {
        audit if audit[watch.controller]["staleCount"] == 1 => Ok(()),
        audit => Err(format!("no key is stale: {audit:#}")),
    });
    assert_ne!(world.actual(), world.expected());

    let proof = propagator.ask(&["audit", "--confirm"]);
    assert_eq!(proof.code, Some(1), "{proof:#?}");
    let key = proof.json().remove(0)["controllers"][watch.controller]["stale"][0].take();
    assert_eq!((&key["name"], &key["confirmed"]), (&json!("x"), &json!(true)), "{key:#}");
    assert_eq!(Vec::from_iter(items(&key["because"]).map(|cause| &cause["kind"])), [&json!(watch.kind)], "{key:#}");
    world.await_match();
}

#[test]
fn without_any_one_watch_it_proves_a_missed_reconcile_and_names_the_kind() {
    let watches = Wiring::hand_written().watches();
    assert_eq!(watches.len(), 11);
    watches.iter().for_each(assert_proves_the_lack_of);
}
