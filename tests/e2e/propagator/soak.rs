//! Random edits, each followed by a comparison with the computation from scratch.

use rewire_tests::{eventually, sized};
use serde_json::{Value, json};

use super::running::Propagator;
use super::wiring::Wiring;
use super::world::World;
use super::{items, text};

/// Makes the edits, and prints the reconciles that they took. `check` is called at rest after every tenth.
fn survives_random_edits(name: &str, wiring: &Wiring, check: impl Fn(&Propagator)) {
    let edits = sized(100, 500);
    let mut world = World::random();
    let propagator = Propagator::start(&world, wiring);
    world.await_match();
    for number in 1..=edits {
        let edit = world.edit();
        let expected = world.expected();
        eventually(|| match world.actual() {
            actual if actual == expected => Ok(()),
            actual => Err(format!("after edit {number} ({edit})\nexpected {expected:?}\nactual   {actual:?}")),
        });
        if number % 10 == 0 {
            propagator.await_idle();
            check(&propagator);
        }
    }
    let count = |it: &Value| format!("{} {} ({} failed)", text(&it["name"]), it["reconciles"], it["failures"]);
    let counts = Vec::from_iter(items(&propagator.await_idle()).map(count));
    println!("reconciles for {edits} edits, {name}: {}", counts.join(", "));
}

#[test]
fn both_wirings_match_a_computation_from_scratch_after_each_random_edit() {
    survives_random_edits("rewire.yaml", &Wiring::hand_written(), |_| {});
    survives_random_edits("readers.yaml", &Wiring::readers(), |propagator| {
        for controller in items(&propagator.audit()) {
            assert_eq!(controller["stale"], json!([]), "{controller:#}");
        }
    });
}

/// Gives the first edit after which the example does not come to match. It gives up once the host has had nothing to
/// do, and has seen nothing new, for many looks in a row.
fn first_mismatch(wiring: &Wiring) -> Option<String> {
    const LOOKS: usize = 15;
    let mut world = World::random();
    let propagator = Propagator::start(&world, wiring);
    (0..=500).find_map(|number| {
        let edit = if number == 0 { "start".to_owned() } else { world.edit() };
        let (expected, mut quiet) = (world.expected(), Vec::new());
        eventually(|| {
            let actual = world.actual();
            if actual == expected {
                return Ok(None);
            }
            match propagator.idle() {
                Some(counters) if quiet.last().is_none_or(|last| *last == counters) => quiet.push(counters),
                _ => quiet.clear(),
            }
            if quiet.len() == LOOKS {
                return Ok(Some(format!("edit {number}: {edit}")));
            }
            Err(format!("after edit {number} ({edit})\nexpected {expected:?}\nactual   {actual:?}"))
        })
    })
}

#[test]
fn without_any_one_watch_the_hand_written_wiring_does_not() {
    for watch in Wiring::hand_written().watches().iter().filter(|watch| sized(watch.name.ends_with("/decisions"), true))
    {
        let mismatch = first_mismatch(&Wiring::hand_written().without(watch));
        println!("without {}: {}", watch.name, mismatch.unwrap_or_else(|| panic!("nothing needs {}", watch.name)));
    }
}
