//! A seeded simulation of the real cache, watches, controller and queue, on one thread and a virtual clock.
//!
//! A seed picks which troubles there are, and then one small step after another: a write, a page of a list, a plugin's
//! call, a reload, the end of a reconcile. Three times it lets all come to rest, and `ledger` checks the guarantees.
//!
//! `cargo xtask simulate` runs 100,000 seeds, and `cargo xtask simulate SEED` prints the steps of one.

mod applying;
mod history;
mod informer;
mod ledger;
mod logic;
mod pacing;
mod reading;
mod server;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use history::{Checked, History};
use parking_lot::Mutex;
use world::World;

/// The seeds that every test run tries.
const USUAL: Range<u64> = 0..400;

/// What the usual seeds must bring about, or they would prove nothing of it.
const MUST_HAPPEN: [&str; 25] = [
    "create",
    "update",
    "delete",
    "recreate",
    "cut",
    "delete found by a relist",
    "restore",
    "restore that has caught up",
    "restore found by verifying",
    "kind missing",
    "kind hidden by a gateway",
    "equal version with other content",
    "namespace listed late",
    "throttled page",
    "retry",
    "parked",
    "discarded",
    "swap",
    "swap with a backlog",
    "caught up",
    "watch removed",
    "sweep",
    "failed reconcile",
    "debounced",
    "paced",
];

/// Seeds beyond the usual ones that meet a rare case: the old version's predicate fails in a catch-up.
const RARE: [u64; 1] = [685];

/// Runs one seed in one world, and narrates it if asked.
type Simulate = fn(u64, bool) -> (Checked, History);

fn simulate(seed: u64, narrate: bool) -> (Checked, History) {
    let mut world = World::new(seed, History::new(narrate));
    let outcome = catch_unwind(AssertUnwindSafe(|| world.run())).unwrap_or_else(|_| Err("the host panicked".into()));
    (outcome, world.into_history())
}

/// Runs `seeds` on every core, and gives how often each thing happened.
fn explore(simulate: Simulate, seeds: Range<u64>) -> BTreeMap<&'static str, u64> {
    let (next, failures, tally) =
        (AtomicU64::new(seeds.start), Mutex::new(BTreeMap::new()), Mutex::new(BTreeMap::new()));
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|seed| seeds.contains(seed)) {
            let (outcome, history) = simulate(seed, false);
            failures.lock().extend(outcome.err().map(|broken| (seed, broken)));
            history.tally.into_iter().for_each(|(what, count)| *tally.lock().entry(what).or_default() += count);
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work));
    });
    let failures = failures.into_inner();
    if let Some((seed, broken)) = failures.first_key_value() {
        let (failed, all) = (failures.len(), seeds.end - seeds.start);
        panic!("{failed} of {all} seeds fail. Seed {seed}: {broken}\nReplay it with `cargo xtask simulate {seed}`");
    }
    tally.into_inner()
}

/// `REWIRE_SEEDS` is a range such as `0..1000`, or one seed to narrate.
fn check_seeds(simulate: Simulate, usual: Range<u64>, must_happen: &[&str], rare_seeds: &[u64]) {
    let number = |text: &str| text.parse::<u64>().expect("REWIRE_SEEDS is SEED or FIRST..END");
    let Ok(chosen) = std::env::var("REWIRE_SEEDS") else {
        rare_seeds.iter().for_each(|seed| drop(explore(simulate, *seed..seed + 1)));
        let tally = explore(simulate, usual);
        let rare: Vec<_> = must_happen.iter().filter(|what| tally.get(*what).is_none_or(|count| *count < 20)).collect();
        return assert!(rare.is_empty(), "the seeds hardly ever bring about {rare:?}: {tally:#?}");
    };
    if let Some((first, end)) = chosen.split_once("..") {
        explore(simulate, number(first)..number(end)).iter().for_each(|(what, count)| println!("{count:>12}  {what}"));
    } else {
        let (outcome, history) = simulate(number(&chosen), true);
        println!("{}", history.story.join("\n"));
        outcome.unwrap();
    }
}

#[test]
fn no_change_is_lost_whatever_goes_wrong() {
    check_seeds(simulate, USUAL, &MUST_HAPPEN, &RARE);
}

#[test]
fn a_seed_takes_the_same_steps_every_time_and_another_seed_does_not() {
    let story = |seed| simulate(seed, true).1.story;
    for seed in 0..10 {
        let first = story(seed);
        assert_eq!(first, story(seed));
        assert_ne!(first, story(seed + 1));
    }
}
