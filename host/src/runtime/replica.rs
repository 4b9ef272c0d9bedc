//! A host among replicas: it stands by, takes over, and steps down.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Runtime;
use crate::election::Elector;
use crate::error::HostError;
use crate::time::Moment;
use crate::watch::SweepReason;

/// How long a standby keeps a key. The leader has run older ones, and a sweep covers those that it has not.
const MEMORY: Duration = Duration::from_secs(600);
const FORGET_EVERY: Duration = Duration::from_secs(30);

/// The election, in a task of its own so that no reload delays a renewal.
pub struct Candidacy {
    withdrawn: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Candidacy {
    pub fn start(runtime: Arc<Runtime>, mut elector: Elector) -> Self {
        let withdrawn = CancellationToken::new();
        let ended = withdrawn.clone();
        let task = tokio::spawn(async move {
            match ended.run_until_cancelled(runtime.serve_term(&mut elector)).await.flatten() {
                Some(lost) => runtime.fail(HostError::failure(lost)),
                None => elector.release().await,
            }
        });
        Self { withdrawn, task: AbortOnDropHandle::new(task) }
    }

    /// Releases the Lease, if it is held.
    pub async fn withdraw(self) {
        self.withdrawn.cancel();
        _ = self.task.await;
    }
}

impl Runtime {
    /// Says why the Lease is lost, or nothing if the host stops before it has won.
    async fn serve_term(&self, elector: &mut Elector) -> Option<String> {
        let stood_by = tokio::select! {
            biased;
            () = self.stopping.cancelled() => return None,
            stood_by = elector.acquire() => stood_by,
            never = self.forget_old_keys() => match never {},
        };
        for running in self.controllers() {
            // A host that wins as it starts has its initial lists for a sweep.
            if stood_by {
                running.controller().sweep(SweepReason::Takeover, Moment::now());
            }
            running.controller().outlet.work.notify_one();
        }
        Some(elector.hold().await)
    }

    async fn forget_old_keys(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(FORGET_EVERY).await;
            for running in self.controllers() {
                running.controller().outlet.queue.lock().forget_idle(MEMORY, Moment::now().instant);
            }
        }
    }
}
