//! Finds keys that keep waking themselves, as when a reconciler writes a timestamp to its object on each run.
//!
//! The host does not see a reconciler's writes. It sees their echo: an event that comes during a run, or just after
//! it, and causes the next run of the same key. This looks at runs that have ended, so events pay nothing for it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube_rewire_core::event::{EventKind, Occasion};
use kube_rewire_core::object::Key;
use kube_rewire_core::policy::EventSummary;
use kube_rewire_core::queue::{Cause, Run};
use kube_rewire_core::time::{Moment, millis, rfc3339};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A key is hot once it has this many echoes. A run with none halves the count, so one late event does not reset it.
const HOT: u64 = 20;
/// How long after the end of a run an event still counts as its echo.
const ECHO_MS: u64 = 500;
/// How long a key is followed after a run, beyond the time that it may need to run again.
const FOLLOW: Duration = Duration::from_secs(2);
const FOLLOW_HOT: Duration = Duration::from_secs(30);
const MAX_FOLLOWED: usize = 1024;
const MAX_LISTED: usize = 10;
/// The least time between two log lines about one key.
const REPEAT: Duration = Duration::from_secs(300);

/// A key whose runs keep causing the event that wakes it again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LoopingKey {
    pub key: String,
    /// Its runs since `since`.
    pub runs: u64,
    pub since: String,
    /// The watch, the kind and the object of the latest event that woke it again.
    pub watch: String,
    pub kind: String,
    pub object: String,
}

#[derive(Default)]
pub struct HotKeys {
    followed: HashMap<Key, History>,
    next_pruning: Option<Instant>,
}

struct History {
    since_ms: u64,
    runs: u64,
    echoes: u64,
    last_echo: Option<Arc<EventSummary>>,
    /// The Unix times at which an event is an echo of the latest run.
    echo_window: std::ops::RangeInclusive<u64>,
    followed_until: Instant,
    logged_at: Option<Instant>,
}

impl HotKeys {
    /// Notes a run that has ended. Returns its key if that is hot, and due to be logged.
    pub fn ran(&mut self, run: &Run, started: Moment, ended: Instant) -> Option<LoopingKey> {
        let mut changes = run.causes.list.iter().rev().filter_map(|cause| match cause {
            Cause::Event(event) if event.occasion == Occasion::Live && event.kind != EventKind::Generic => Some(event),
            _ => None,
        });
        let took = ended - started.instant;
        let echo_window = started.unix_ms..=started.unix_ms + millis(took) + ECHO_MS;
        let next_run_by = ended + 2 * (run.waited + took);
        let Some(history) = self.followed.get_mut(&run.key) else {
            if changes.next().is_some() && self.has_room(ended) {
                self.followed.insert(run.key.clone(), History::new(echo_window, next_run_by + FOLLOW));
            }
            return None;
        };
        match changes.find(|event| history.echo_window.contains(&event.unix_ms)) {
            Some(echo) => {
                history.echoes += 1;
                history.last_echo = Some(echo.clone());
            }
            None => history.echoes = history.echoes.min(2 * HOT) / 2,
        }
        if history.echoes == 0 {
            history.since_ms = started.unix_ms;
            history.runs = 0;
        }
        history.runs += 1;
        history.echo_window = echo_window;
        history.followed_until = next_run_by + if history.echoes < HOT { FOLLOW } else { FOLLOW_HOT };
        if history.echoes < HOT || history.logged_at.is_some_and(|at| ended < at + REPEAT) {
            return None;
        }
        history.logged_at = Some(ended);
        history.describe(&run.key)
    }

    /// The hot keys that have run most.
    pub fn list(&self, now: Instant) -> Vec<LoopingKey> {
        let hot = self.followed.iter().filter(|(_, history)| history.echoes >= HOT && now < history.followed_until);
        let mut hot = Vec::from_iter(hot);
        hot.sort_unstable_by_key(|(key, history)| (Reverse(history.runs), *key));
        hot.into_iter().take(MAX_LISTED).filter_map(|(key, history)| history.describe(key)).collect()
    }

    /// Keys that are followed keep their places. Were they pushed out, a loop over very many keys would never show.
    fn has_room(&mut self, now: Instant) -> bool {
        if self.next_pruning.is_none_or(|at| at <= now) {
            self.followed.retain(|_, history| now < history.followed_until);
            self.next_pruning = Some(now + FOLLOW);
        }
        self.followed.len() < MAX_FOLLOWED
    }
}

impl History {
    fn new(echo_window: std::ops::RangeInclusive<u64>, followed_until: Instant) -> Self {
        let since_ms = *echo_window.start();
        Self { since_ms, runs: 1, echoes: 0, last_echo: None, echo_window, followed_until, logged_at: None }
    }

    fn describe(&self, key: &Key) -> Option<LoopingKey> {
        self.last_echo.as_ref().map(|echo| LoopingKey {
            key: key.to_string(),
            runs: self.runs,
            since: rfc3339(self.since_ms),
            watch: echo.info.watch.clone(),
            kind: echo.info.kind.clone(),
            object: echo.object.to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use kube_rewire_core::event::Version;
    use kube_rewire_core::policy::PolicyInfo;

    use super::*;

    /// Runs each of `count` keys in turn, 40 times over. Each event comes `delay` after its key's last run began.
    fn run_rounds(count: u32, delay: Duration) -> (HotKeys, Instant, usize) {
        let info = Arc::new(PolicyInfo {
            controller: "test".into(),
            watch: "maps".into(),
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            ..PolicyInfo::default()
        });
        let took = Duration::from_millis(10);
        let start = Moment::now();
        let mut hot_keys = HotKeys::default();
        let mut logged = 0;
        let period = delay + took * count;
        for (round, index) in (0..40).flat_map(|round| (0..count).map(move |index| (round, index))) {
            let key: Key = format!("key-{index}").parse().unwrap();
            let previous = start + period * round + took * index;
            let event = EventSummary {
                info: info.clone(),
                id: 0,
                kind: EventKind::Update,
                occasion: Occasion::Live,
                object: key.clone(),
                version: Version::new(0, "1"),
                unix_ms: (previous + delay).unix_ms,
                previous: None,
                span: None,
            };
            let causes = Cause::Event(event.into()).into();
            let run = Run { key, priority: 0, attempt: 1, waited: took * count, causes };
            logged += hot_keys.ran(&run, previous + period, (previous + period + took).instant).iter().count();
        }
        (hot_keys, start.instant + period * 41, logged)
    }

    #[test]
    fn a_key_that_wakes_itself_is_logged_once_and_listed_until_it_rests() {
        let (hot_keys, end, logged) = run_rounds(1, Duration::from_millis(5));
        assert_eq!((logged, hot_keys.list(end)[0].runs), (1, 40));
        assert!(hot_keys.list(end + 2 * FOLLOW_HOT).is_empty());
    }

    #[test]
    fn a_key_that_is_woken_often_but_not_by_its_runs_is_not_hot() {
        let (hot_keys, end, logged) = run_rounds(1, Duration::from_secs(1));
        assert_eq!((logged, hot_keys.list(end).len()), (0, 0));
    }

    #[test]
    fn a_loop_over_more_keys_than_are_followed_shows_too() {
        let (hot_keys, end, _) = run_rounds(3000, Duration::from_millis(5));
        assert_eq!((hot_keys.followed.len(), hot_keys.list(end).len()), (MAX_FOLLOWED, MAX_LISTED));
    }
}
