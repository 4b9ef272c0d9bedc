//! Hands out keys, once the caches are new enough for them.

use std::time::Instant;

use super::Controller;
use crate::object::Key;
use crate::queue::{Cause, Run};
use crate::reads::{Admission, Awaited};

pub enum Next {
    Run(Run),
    /// The key waits for caches that lag. The caller releases it in the queue once they have caught up.
    Held(Key, Vec<Awaited>),
}

impl Controller {
    /// The next key, unless `workers` keys are running. Otherwise when the next timer is due, if that would bring one.
    pub fn next(&self, workers: usize, now: Instant) -> Result<Next, Option<Instant>> {
        let queue = &self.downstream.queue;
        loop {
            let mut run = queue.pop(workers, now)?;
            match self.downstream.reads.admit(&run) {
                Admission::Now => {}
                Admission::NowAndAgain => queue.add(&run.key, run.priority, Cause::Requeue, now),
                Admission::Cancelled => {
                    queue.cancel(&run);
                    continue;
                }
                Admission::After(awaited) => {
                    let key = run.key.clone();
                    queue.hold(run, now);
                    return Ok(Next::Held(key, awaited));
                }
            }
            run.causes.shorten();
            return Ok(Next::Run(run));
        }
    }
}
