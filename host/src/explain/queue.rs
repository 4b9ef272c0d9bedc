//! What waits in a controller's queue, and what has run most.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::views;
use crate::api::{HotKey, QueueView, RunningKey};
use crate::object::Key;
use crate::runtime::{Running, Runtime};
use crate::time::{Moment, millis, rfc3339};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;
const HOTTEST: usize = 10;

pub fn queue(runtime: &Runtime, running: &Running, limit: Option<usize>) -> QueueView {
    let (controller, now, limit) = (running.controller(), Moment::now(), limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT));
    let mut queue = controller.outlet.queue.lock();
    queue.advance(now.instant);
    let (waiting_count, running_count, timer_count) =
        (queue.waiting_count(), queue.running().len(), queue.timers().len());
    let mut in_flight: Vec<_> = queue.running().map(|(key, since)| (*since, key.clone())).collect();
    let again = in_flight.iter().filter_map(|(_, key)| Some((key, queue.waiting(key)?)));
    let waiting: Vec<_> =
        queue.next_up().chain(again).take(limit).map(|(key, waiting)| (key.clone(), waiting.clone())).collect();
    let timers: Vec<_> = queue.timers().iter().take(limit).cloned().collect();
    drop(queue);
    in_flight.sort();

    let mut counts = HashMap::<Key, (u64, u64)>::new();
    for run in runtime.journal.runs(&controller.name, |_| true) {
        let (runs, failures) = counts.entry(run.key).or_default();
        (*runs, *failures) = (*runs + 1, *failures + u64::from(run.ending.error.is_some()));
    }
    let mut hottest = Vec::from_iter(counts.into_iter().map(|(key, counts)| (Reverse(counts), key)));
    hottest.sort_unstable();
    let hot = |(Reverse((runs, failures)), key): (_, Key)| HotKey { key: key.to_string(), runs, failures };
    let in_flight = in_flight.into_iter().take(limit).map(|(since, key)| RunningKey {
        key: key.to_string(),
        running_ms: millis(now.instant.saturating_duration_since(since)),
    });
    QueueView {
        controller: controller.name.to_string(),
        waiting_count,
        running_count,
        timer_count,
        waiting: waiting.iter().map(|(key, waiting)| views::waiting(key, waiting, &[], now.instant)).collect(),
        running: in_flight.collect(),
        timers: timers.iter().map(|timer| views::timer(timer, &[], now)).collect(),
        hottest: hottest.into_iter().take(HOTTEST).map(hot).collect(),
        hottest_since: rfc3339(runtime.journal.forgotten_until().1.unwrap_or(runtime.started.unix_ms)),
    }
}
