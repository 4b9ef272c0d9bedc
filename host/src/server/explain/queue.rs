//! What waits in a controller's queue, what fails, and what has run most.

use std::cmp::Reverse;
use std::collections::HashMap;

use kube_rewire_core::object::Key;
use kube_rewire_core::queue::QueueContents;
use kube_rewire_core::time::{Moment, millis, rfc3339};

use super::views;
use crate::manager::failing_keys::Failure;
use crate::manager::{Running, Services};
use crate::server::api::{FailingKey, FailingQuestion, FailingView, HotKey, QueueQuestion, QueueView, RunningKey};
use crate::server::paging::Page;

const DEFAULT_LIMIT: usize = 100;
const HOTTEST: usize = 10;

pub fn queue(services: &Services, running: &Running, asked: &QueueQuestion) -> QueueView {
    let controller = running.controller();
    let now = Moment::now();
    let page = Page::new(asked.offset, asked.limit, DEFAULT_LIMIT);
    let failing_count = running.workers.failing.lock().count();
    let QueueContents { stats, waiting, timers } =
        controller.downstream.queue.contents_from(page.offset, page.limit, now.instant);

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
        failing_count,
        waiting: waiting.iter().map(|(key, waiting)| views::waiting(key, waiting, &[], now.instant)).collect(),
        running: page.of(&stats.running).map(running).collect(),
        timers: timers.iter().map(|timer| views::timer(timer, &[], now)).collect(),
        hottest: hottest.into_iter().take(HOTTEST).map(hot).collect(),
        hottest_since: rfc3339(services.journal.forgotten_until().1.unwrap_or(services.started.unix_ms)),
    }
}

pub fn failing(running: &Running, after: Option<&Key>, asked: &FailingQuestion) -> FailingView {
    let page = Page::new(asked.offset, asked.limit, DEFAULT_LIMIT);
    let all = running.workers.failing.lock();
    let failing_count = all.count();
    let listed = Vec::from_iter(page.of(all.after(after)).map(|(key, failure)| (key.clone(), failure.clone())));
    drop(all);
    let now = Moment::now().instant;
    let view = |(key, failure): (Key, Failure)| FailingKey {
        key: key.to_string(),
        error: failure.error.map(Into::into),
        attempts: failure.attempts,
        since: rfc3339(failure.first_ms),
        failed_at: rfc3339(failure.latest_ms),
        retry_at: failure.retry.map(|due| rfc3339(due.unix_ms)),
        retry_in_ms: failure.retry.map(|due| millis(due.instant.saturating_duration_since(now))),
    };
    FailingView {
        controller: running.config.name.clone(),
        failing_count,
        failing: listed.into_iter().map(view).collect(),
    }
}
