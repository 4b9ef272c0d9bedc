//! Counts the runs that a replay's requests would start, to show what `debounce` and `minInterval` spare.
//!
//! It uses the real queue, on the input's clock. A reconcile takes no time and never fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube_rewire_core::policy::EventSummary;
use kube_rewire_core::queue::{Outcome, Requester, WorkQueue};

use super::Line;
use crate::config::Controller;

/// The runs of one controller.
pub struct Runs {
    pub config: Arc<Controller>,
    pub requests: u64,
    pub runs: u64,
    queue: WorkQueue,
    /// Stands for the Unix time 0.
    origin: Instant,
    now: Instant,
}

impl Runs {
    pub fn new(config: &Arc<Controller>) -> Self {
        let queue = WorkQueue::new(None);
        queue.set_min_interval(config.min_interval);
        let origin = Instant::now();
        Self { config: config.clone(), requests: 0, runs: 0, queue, origin, now: origin }
    }

    /// Takes a line of any controller. Those of one moment are all queued before a key runs.
    pub fn add(&mut self, Line { info, event, decision, debounce }: &Line, unix_ms: u64) {
        let watch = self.config.watches.iter().position(|watch| watch.name == info.watch);
        let Some(watch) = watch.filter(|_| info.controller == self.config.name) else { return };
        let at = self.now.max(self.origin + Duration::from_millis(unix_ms));
        self.run_while(|due| due < at);
        self.now = at;
        self.requests += decision.requests.len() as u64;
        let event = Arc::new(EventSummary::of(event, info));
        let requester = Requester { watch: watch as u64, event, at, catching_up: false, debounce: *debounce };
        // A live host would refuse these requests too.
        _ = self.queue.add_requests(requester, &decision.requests, at);
    }

    /// Runs all that still waits.
    pub fn finish(&mut self) {
        self.run_while(|_| true);
    }

    fn run_while(&mut self, is_due: impl Fn(Instant) -> bool) {
        while is_due(self.now) {
            match self.queue.pop(1, self.now) {
                Ok(run) => {
                    self.runs += 1;
                    self.queue.finish(&run, Outcome::Success, self.now);
                }
                Err(Some(due)) if is_due(due) => self.now = due,
                Err(_) => return,
            }
        }
    }
}
