//! What waits in a controller's queue, and what has run most.

use std::cmp::Reverse;
use std::collections::HashMap;

use kube_rewire_core::object::Key;
use kube_rewire_core::queue::QueueContents;
use kube_rewire_core::time::{Moment, millis, rfc3339};

use super::views;
use crate::manager::{Running, Services};
use crate::server::api::{HotKey, QueueView, RunningKey};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;
const HOTTEST: usize = 10;

pub fn queue(services: &Services, running: &Running, limit: Option<usize>) -> QueueView {
    let controller = running.controller();
    let now = Moment::now();
    let limit = limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
    let QueueContents { stats, waiting, timers } = controller.downstream.queue.contents(limit, now.instant);

    let mut counts = HashMap::<Key, (u64, u64)>::new();
    for run in services.journal.runs(&controller.name, |_| true) {
        let (runs, failures) = counts.entry(run.key).or_default();
        *runs += 1;
        *failures += u64::from(run.ending.error.is_some());
    }
    let mut hottest = Vec::from_iter(counts.into_iter().map(|(key, counts)| (Reverse(counts), key)));
    hottest.sort_unstable();
    let hot = |(Reverse((runs, failures)), key): (_, Key)| HotKey { key: key.to_string(), runs, failures };
    let running = |(key, age): &(Key, _)| RunningKey { key: key.to_string(), running_ms: millis(*age) };
    QueueView {
        controller: controller.name.to_string(),
        waiting_count: stats.waiting,
        running_count: stats.running.len(),
        timer_count: stats.timers,
        waiting: waiting.iter().map(|(key, waiting)| views::waiting(key, waiting, &[], now.instant)).collect(),
        running: stats.running.iter().take(limit).map(running).collect(),
        timers: timers.iter().map(|timer| views::timer(timer, &[], now)).collect(),
        hottest: hottest.into_iter().take(HOTTEST).map(hot).collect(),
        hottest_since: rfc3339(services.journal.forgotten_until().1.unwrap_or(services.started.unix_ms)),
    }
}
