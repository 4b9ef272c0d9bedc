//! The queue on a virtual clock, and against a model made of plain lists.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::state::Queue;
use super::*;
use crate::object::Key;
use crate::object::tests::seeded;
use crate::time::YEAR;

const SECOND: Duration = Duration::from_secs(1);

fn key(name: impl ToString) -> Key {
    name.to_string().parse().unwrap()
}

fn add(queue: &mut Queue, name: impl ToString, priority: i32, now: Instant) {
    queue.add(&key(name), priority, Cause::Enqueue.into(), Some(1), now);
}

fn timer(name: impl ToString, object: impl ToString, event: u64, due: Instant, priority: i32) -> Timer {
    Timer { key: key(name), source: Source::Object(1, key(object)), due, priority, causes: Causes::default(), event }
}

/// Runs the next key, and gives its name.
fn run(queue: &mut Queue, outcome: Outcome, now: Instant) -> Option<String> {
    let run = queue.pop(now)?;
    let name = run.key.to_string();
    queue.finish(&run, outcome, now);
    Some(name)
}

#[test]
fn hot_keys_do_not_starve_the_initial_list() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    (0..1000).for_each(|n| add(&mut queue, n, -100, now));
    let mut ran = BTreeSet::new();
    for _ in 0..10_000 {
        (0..10).for_each(|n| add(&mut queue, format!("hot-{n}"), 0, now));
        ran.extend(run(&mut queue, Outcome::Success, now).filter(|name| !name.starts_with("hot")));
    }
    assert_eq!(ran.len(), 1000);
}

#[test]
fn a_run_keeps_the_timer_that_the_reconciler_asked_for() {
    let (mut queue, start) = (Queue::default(), Instant::now());
    add(&mut queue, "a", 0, start);
    run(&mut queue, Outcome::RequeueAfter(60 * SECOND), start);
    add(&mut queue, "a", 0, start + 5 * SECOND);
    run(&mut queue, Outcome::Failure, start + 5 * SECOND).unwrap();
    run(&mut queue, Outcome::Success, start + 6 * SECOND).unwrap();
    assert_eq!(run(&mut queue, Outcome::Success, start + 59 * SECOND), None);
    assert_eq!(run(&mut queue, Outcome::Success, start + 60 * SECOND).unwrap(), "a");
}

#[test]
fn a_zero_delay_sets_no_timer_and_a_huge_one_is_a_year() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    for (asked, set) in [(Duration::ZERO, None), (Duration::MAX, Some(YEAR))] {
        add(&mut queue, "a", 0, now);
        let run = queue.pop(now).unwrap();
        assert_eq!(queue.finish(&run, Outcome::RequeueAfter(asked), now), set);
    }
}

#[test]
fn backoff_doubles_to_its_cap_and_stays_there() {
    let (mut queue, mut now) = (Queue::default(), Instant::now());
    add(&mut queue, "a", 0, now);
    for attempt in 1..100 {
        let run = queue.pop(now).unwrap();
        assert_eq!(run.attempt, attempt);
        let delay = queue.finish(&run, Outcome::Failure, now).unwrap();
        assert_eq!(delay.as_millis(), (5u128 << (attempt - 1)).min(1_000_000));
        now += delay;
    }
}

#[test]
fn an_older_event_can_only_bring_a_timer_forward() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    for (event, seconds, due) in [(5, 10, 10), (6, 20, 20), (4, 30, 20), (4, 15, 15)] {
        queue.set_timer(timer("a", "x", event, now + seconds * SECOND, 0));
        assert_eq!(queue.timers().iter().map(|timer| timer.due).collect::<Vec<_>>(), [now + due * SECOND]);
    }
}

const DEBOUNCE: Debounce = Debounce { quiet: Duration::from_secs(2), max_wait: Duration::from_secs(7) };

/// The seconds at which the key `a` starts, if `request` is called at each of `seconds` and runs take no time.
fn starts(queue: &mut Queue, seconds: &[u32], request: impl Fn(&mut Queue, Instant)) -> Vec<u32> {
    let start = Instant::now();
    let runs_at = |second: &u32| {
        let now = start + *second * SECOND;
        seconds.iter().filter(|at| *at == second).for_each(|_| request(queue, now));
        run(queue, Outcome::Success, now).is_some()
    };
    (0..100).filter(runs_at).collect()
}

fn debounce(queue: &mut Queue, now: Instant) {
    queue.debounce(&key("a"), 0, Cause::Enqueue.into(), (1, DEBOUNCE), now);
}

#[test]
fn debounced_requests_wait_until_they_stop_and_at_most_the_longest_wait() {
    let mut queue = Queue::default();
    assert_eq!(starts(&mut queue, &[0, 1, 2, 20], debounce), [4, 22]);
    assert_eq!(starts(&mut queue, &Vec::from_iter(0..17), debounce), [7, 15, 18]);
    assert_eq!((queue.outstanding(1), queue.timers().len()), (0, 0));
}

#[test]
fn debounced_requests_keep_their_causes_and_their_highest_priority() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    [5, -100]
        .into_iter()
        .for_each(|priority| queue.debounce(&key("a"), priority, Cause::Enqueue.into(), (1, DEBOUNCE), now));
    let run = queue.pop(now + 2 * SECOND).unwrap();
    assert_eq!((run.priority, run.causes.list.len()), (5, 2));
}

#[test]
fn a_run_for_another_reason_stands_in_for_the_debounced_requests_before_it() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    debounce(&mut queue, now);
    add(&mut queue, "a", 0, now);
    let first = queue.pop(now).unwrap();
    assert_eq!((first.causes.list.len(), queue.outstanding(1)), (2, 0));

    debounce(&mut queue, now + SECOND);
    queue.finish(&first, Outcome::Success, now + SECOND);
    assert_eq!(queue.next_due(), Some(now + 3 * SECOND));
}

#[test]
fn a_key_starts_at_most_once_in_the_interval_and_its_last_request_still_runs() {
    let mut queue = Queue::default();
    queue.min_interval.interval = 5 * SECOND;
    assert_eq!(starts(&mut queue, &[0, 1, 2, 6, 30], |queue, now| add(queue, "a", 0, now)), [0, 5, 10, 30]);
    assert_eq!(queue.next_due(), None);
}

#[test]
fn the_interval_holds_up_a_retry_and_no_other_key_and_a_shorter_one_applies_at_once() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    queue.min_interval.interval = 60 * SECOND;
    add(&mut queue, "a", 0, now);
    run(&mut queue, Outcome::Failure, now).unwrap();
    add(&mut queue, "b", 0, now + SECOND);
    assert_eq!([(); 2].map(|()| run(&mut queue, Outcome::Success, now + SECOND)), [Some("b".into()), None]);

    queue.min_interval.interval = SECOND;
    assert_eq!(queue.pop(now + SECOND).unwrap().attempt, 2);
}

#[test]
fn a_run_that_never_began_does_not_count_toward_the_interval() {
    let (mut queue, now) = (Queue::default(), Instant::now());
    queue.min_interval.interval = 60 * SECOND;
    add(&mut queue, "a", 0, now);
    let needless = queue.pop(now).unwrap();
    queue.cancel(&needless);
    add(&mut queue, "a", 0, now);
    let early = queue.pop(now).unwrap();
    queue.hold(early, now);
    queue.release(&key("a"));
    assert!(queue.pop(now).is_some());
}

#[derive(Default)]
struct Model {
    /// Key and priority, in the order in which they began to wait.
    waiting: Vec<(u8, i32)>,
    running: Vec<u8>,
    /// Due time, key, source and priority, in the order in which they were set.
    timers: Vec<(u64, u8, String, i32)>,
    failures: BTreeMap<u8, u32>,
    /// For each key handed out, whether it had waited longest.
    fair: Vec<bool>,
}

impl Model {
    fn add(&mut self, key: u8, priority: i32) {
        match self.waiting.iter_mut().find(|(other, _)| *other == key) {
            Some((_, old)) => *old = priority.max(*old),
            None => self.waiting.push((key, priority)),
        }
    }

    fn set(&mut self, due: u64, key: u8, source: &str, priority: i32) {
        self.timers.retain(|timer| (timer.1, &*timer.2) != (key, source));
        self.timers.push((due, key, source.into(), priority));
    }

    fn fire(&mut self, now: u64) {
        self.timers.sort_by_key(|timer| timer.0);
        let due: Vec<_> = self.timers.extract_if(.., |timer| timer.0 <= now).collect();
        due.into_iter().for_each(|(_, key, _, priority)| self.add(key, priority));
    }

    fn pop(&mut self) -> Option<(u8, i32, u32)> {
        let ready: Vec<_> = self.waiting.iter().copied().filter(|(key, _)| !self.running.contains(key)).collect();
        let owed = self.fair.len() >= 9 && !self.fair[self.fair.len() - 9..].contains(&true);
        let (key, priority) =
            *if owed { ready.first()? } else { ready.iter().min_by_key(|(_, priority)| -priority)? };
        self.fair.push(key == ready[0].0);
        self.waiting.retain(|(other, _)| *other != key);
        self.timers.retain(|timer| (timer.1, &*timer.2) != (key, "retry"));
        self.running.push(key);
        Some((key, priority, self.failures.get(&key).unwrap_or(&0) + 1))
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_queue_agrees_with_a_plain_model(seed: u64, keys in 2..40u8) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut queue, mut model, mut runs) = (Queue::default(), Model::default(), Vec::<Run>::new());
        let (start, mut now) = (Instant::now(), 0);
        let at = |ms| start + Duration::from_millis(ms);
        for event in 1..600 {
            now += rng.u64(0..3);
            queue.advance(at(now));
            model.fire(now);
            let (name, priority, delay) = (rng.u8(..keys), *rng.choice(&[-100, 0, 0, 7]).unwrap(), rng.u64(1..60));
            match rng.u8(..10) {
                0..=2 => {
                    add(&mut queue, name, priority, at(now));
                    model.add(name, priority);
                }
                3 => {
                    let object = rng.u8(..2);
                    queue.set_timer(timer(name, object, event, at(now + delay), priority));
                    model.set(now + delay, name, &object.to_string(), priority);
                }
                4..=6 => {
                    let run = queue.pop(at(now));
                    prop_assert_eq!(run.as_ref().map(|r| (r.key.name().parse().unwrap(), r.priority, r.attempt)), model.pop());
                    runs.extend(run);
                }
                _ if runs.is_empty() => {}
                _ => {
                    let run = runs.swap_remove(rng.usize(..runs.len()));
                    let name: u8 = run.key.name().parse().unwrap();
                    let requeue = Outcome::RequeueAfter(Duration::from_millis(delay));
                    let outcome = rng.choice([Outcome::Success, Outcome::Failure, Outcome::TerminalFailure, requeue]).unwrap();
                    model.running.retain(|other| *other != name);
                    let failures = model.failures.remove(&name).unwrap_or(0);
                    if outcome == Outcome::Failure {
                        model.failures.insert(name, failures + 1);
                        model.set(now + (5 << failures), name, "retry", run.priority);
                    } else if outcome == requeue {
                        model.set(now + delay, name, "requeue", run.priority);
                    }
                    queue.finish(&run, outcome, at(now));
                }
            }
            prop_assert_eq!((queue.waiting_count(), queue.timers().len()), (model.waiting.len(), model.timers.len()));
        }
        runs.into_iter().for_each(|run| _ = queue.finish(&run, Outcome::Success, at(now)));
        while run(&mut queue, Outcome::Success, start + YEAR).is_some() {}
        prop_assert_eq!(queue.outstanding(1), 0);
        prop_assert!(queue.failures.is_empty());
    }
}

#[test]
fn a_standby_forgets_only_the_keys_that_nothing_has_added_lately() {
    let (mut queue, start) = (Queue::default(), Instant::now());
    ["old", "again"].iter().for_each(|name| add(&mut queue, name, 0, start));
    queue.set_timer(timer("came-due", "a", 1, start + 300 * SECOND, 0));
    queue.set_timer(timer("not-due", "b", 1, start + 900 * SECOND, 0));
    add(&mut queue, "again", 0, start + 200 * SECOND);
    let now = start + 700 * SECOND;
    queue.forget_idle(600 * SECOND, now);
    assert_eq!((queue.outstanding(1), queue.timers().len()), (3, 1));
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| run(&mut queue, Outcome::Success, now))), ["again", "came-due"]);
}

#[test]
fn each_key_waits_and_has_timers_on_one_shard_alone() {
    let (now, first) = (Instant::now(), "0/3".parse::<Shard>().unwrap());
    let kept = first.all().map(|shard| {
        let mut queue = Queue::default();
        queue.shard = Some(shard);
        for name in 0..300 {
            add(&mut queue, name, 0, now);
            queue.set_timer(timer(name, name, 1, now + SECOND, 0));
        }
        assert!(queue.waiting.next_up().all(|entry| first.of(&entry.key) == shard));
        assert_eq!((queue.timers().len(), queue.outstanding(1)), (queue.waiting_count(), 2 * queue.waiting_count()));
        queue.waiting_count()
    });
    assert_eq!(kept.sum::<usize>(), 300);
}
