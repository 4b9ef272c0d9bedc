//! A third world, for reconcilers that return what should exist. Its invariants, which `ledger` checks:
//!
//! - A run never removes a child that its reply wants, and never touches an object that is not its parent's.
//! - A minute's prunes never exceed the budget without an approval, and a hold outlives a restart.
//! - At rest the cluster holds what should exist and no orphan, and neither a further run nor a restart writes.
//!
//! The planner, the fuse, the read sets, the watches and the queue are the real ones. The host's own executor needs a
//! client, so `applier`, `execution` and `deletions` follow it, and must change when it does. A run is a future that
//! pauses around each request, where anything else may happen, or the host may be killed.

mod applier;
mod bug;
mod cluster;
mod deletions;
mod execution;
mod host;
mod informer;
mod ledger;
mod reconciler;
mod server;
mod users;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bug::Bug;
use world::World;

use super::check_seeds;
use super::history::{Checked, History};

/// A seed costs more here than in the other worlds.
const USUAL: Range<u64> = 0..150;

const MUST_HAPPEN: [&str; 24] = [
    "child created",
    "child updated",
    "child deleted",
    "child unmarked",
    "status written",
    "dry run",
    "conflict",
    "finalized",
    "prunes held",
    "approval",
    "held",
    "relist",
    "restart in a run",
    "failed request",
    "lost answer",
    "refused request",
    "parent deleted",
    "orphaning delete",
    "selector crossed",
    "child moved",
    "item edited",
    "item deleted",
    "mark copied",
    "mark edited away",
];

/// Each bug, what it must break, and a seed that catches it. If the world has changed, later seeds are tried.
const BUGS: [(Bug, &str, u64); 12] = [
    (Bug::ChangedChildReplaced, "which its reply wants", 8),
    (Bug::SilenceTakenForNone, "no reply lists its children", 5),
    (Bug::LabelTakenForMark, "is not its child", 11),
    (Bug::DeleteWithoutPreconditions, "is not its child", 16),
    (Bug::CreateAsUpsert, "is not its child", 20),
    (Bug::PruneAfterFailure, "after a child has failed", 13),
    (Bug::FuseForEachRun, "exceeds the budget", 1),
    (Bug::HoldLostInRestart, "prunes are held", 390),
    (Bug::NoFinalizer, "has outlived its parent", 0),
    (Bug::FinalizedParentRuns, "has outlived its parent", 102),
    (Bug::NoDryRun, "a restart writes", 0),
    (Bug::ChildrenWakeNobody, "lacks its child", 13),
];

fn simulate(seed: u64, narrate: bool, bug: Option<Bug>) -> (Checked, History) {
    let mut world = World::new(seed, History::new(narrate), bug);
    let outcome = catch_unwind(AssertUnwindSafe(|| world.run())).unwrap_or_else(|_| Err("the host panicked".into()));
    (outcome, world.into_history())
}

#[test]
fn no_wanted_child_is_deleted_and_at_rest_the_cluster_holds_what_should_exist() {
    check_seeds(|seed, narrate| simulate(seed, narrate, None), USUAL, &MUST_HAPPEN, &[]);
}

#[test]
fn each_planted_bug_breaks_its_invariant() {
    for (bug, invariant, first) in BUGS {
        let catches = |seed| simulate(seed, false, Some(bug)).0.is_err_and(|broken| broken.contains(invariant));
        assert!((first..first + 2000).any(catches), "no seed catches {bug:?}");
    }
}

#[test]
fn a_seed_takes_the_same_steps_every_time() {
    (0..3).for_each(|seed| assert_eq!(simulate(seed, true, None).1.story, simulate(seed, true, None).1.story));
}
