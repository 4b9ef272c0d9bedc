//! A second world, for reconcilers that read through the host. Its invariant: at rest, no key is stale.
//!
//! The read sets, `readers`, the watches and the queue are the real ones. Informers lag and relist apart from each
//! other, reloads change which of them answer and wake, and a run's reads and writes fall between any two steps.

mod bug;
mod cluster;
mod reconciler;
mod wiring;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use bug::Bug;
use world::World;

use super::history::{Checked, History};
use super::{USUAL, check_seeds};

/// Seeds beyond the usual ones in which a read set outlives the informers that it was made with.
const RARE: [u64; 3] = [3333, 8224, 17298];

fn simulate(seed: u64, narrate: bool, bug: Option<Bug>) -> (Checked, History) {
    let mut world = World::new(seed, History::new(narrate), bug);
    let outcome = catch_unwind(AssertUnwindSafe(|| world.run())).unwrap_or_else(|_| Err("the host panicked".into()));
    (outcome, world.into_history())
}

#[test]
fn no_key_is_stale_at_rest() {
    let troubles = ["relist", "held", "write in a run", "failed reconcile", "found by the audit"];
    let must_happen = Vec::from_iter(troubles.into_iter().chain(wiring::WIRINGS.map(|wiring| wiring.name)));
    check_seeds(|seed, narrate| simulate(seed, narrate, None), USUAL, &must_happen, &RARE);
}

#[test]
fn each_planted_bug_leaves_a_key_stale() {
    for bug in [Bug::ReadCountedAtTheEnd, Bug::MissNotRecorded, Bug::LeavingUnseen, Bug::PathFromOldSnapshot] {
        let is_stale = |seed| simulate(seed, false, Some(bug)).0.is_err_and(|broken| broken.contains(" is stale: "));
        assert!({ USUAL }.any(is_stale), "no seed catches {bug:?}");
    }
}
