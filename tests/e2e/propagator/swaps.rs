//! What it costs to swap one member of a large set, on the wiring with no mapper.

use rewire_tests::eventually;
use rewire_tests::kinds::*;
use rewire_tests::objects::{numbered, policy, policy_set};
use serde_json::Value;

use super::running::Propagator;
use super::wiring::Wiring;
use super::world::World;

/// Asserts how often `root-policy` runs for a swap in a set of 200 that is placed on `clusters`.
fn assert_a_swap_takes(reconciles: u64, clusters: &[usize]) {
    let mut members = numbered("member", 200);
    let mut world = World::with_set(&members);
    world.put(POLICY, "newcomer", policy());
    world.decide(DECISION, "x", clusters);
    let propagator = Propagator::start_at_rest(&world, &Wiring::readers());
    let count = |controllers: Value| controllers[0]["reconciles"].as_u64().unwrap();
    let before = count(propagator.await_idle());

    members[100] = "newcomer".into();
    world.put(POLICY_SET, "x", policy_set(members));
    world.await_match();
    let runs = eventually(|| match count(propagator.await_idle()) - before {
        runs if runs < reconciles => Err(format!("only {runs} reconciles")),
        runs => Ok(runs),
    });
    assert_eq!(runs, reconciles);
    assert_eq!(propagator.audit()[0]["staleCount"], 0);
}

#[test]
fn a_swap_in_a_set_of_200_runs_two_policies() {
    assert_a_swap_takes(2, &[]);
}

#[test]
fn where_the_set_is_placed_each_of_the_two_runs_once_more_for_its_own_write() {
    assert_a_swap_takes(4, &[0]);
}
