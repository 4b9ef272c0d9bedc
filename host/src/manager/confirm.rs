//! Finds out whether a stale key had work to do, by running it.

use std::sync::atomic::Ordering::Relaxed;

use kube_rewire_core::event::LOW_PRIORITY;
use kube_rewire_core::object::Key;
use kube_rewire_core::queue::Cause;
use kube_rewire_core::time::Moment;

use super::Workers;

impl Workers {
    /// True if a run changes the cluster and the next does not, false if the first changes nothing, and else `None`.
    pub async fn confirm(&self, key: &Key) -> Option<bool> {
        if !self.changes_cluster(key).await? {
            return Some(false);
        }
        let is_proved = !self.changes_cluster(key).await?;
        self.stats.proved_missed.fetch_add(is_proved.into(), Relaxed);
        is_proved.then_some(true)
    }

    async fn changes_cluster(&self, key: &Key) -> Option<bool> {
        let effect = self.effect_of_next_run(key);
        self.controller.downstream.queue.add(key, LOW_PRIORITY, Cause::Enqueue, Moment::now().instant);
        self.stopping.run_until_cancelled(effect).await?.ok()?
    }
}
