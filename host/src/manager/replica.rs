//! A host among replicas: it stands by, takes over, and steps down.

use std::sync::Arc;
use std::time::Duration;

use kube_rewire_core::time::Moment;
use kube_rewire_core::watch::SweepReason;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{Controllers, Lifecycle};
use crate::error::HostError;
use crate::k8s::election::Elector;

/// How long a standby keeps a key. The leader has run older ones, and a sweep covers those that it has not.
const STANDBY_KEY_LIFETIME: Duration = Duration::from_secs(600);
const FORGET_EVERY: Duration = Duration::from_secs(30);

/// The election, in a task of its own so that no reload delays a renewal.
pub struct Candidacy {
    withdrawn: CancellationToken,
    task: AbortOnDropHandle<()>,
}

impl Candidacy {
    pub fn start(controllers: Arc<Controllers>, lifecycle: Arc<Lifecycle>, mut elector: Elector) -> Self {
        let withdrawn = CancellationToken::new();
        let ended = withdrawn.clone();
        let task = tokio::spawn(async move {
            match ended.run_until_cancelled(serve_term(&controllers, &lifecycle, &mut elector)).await.flatten() {
                Some(lost) => lifecycle.fail(HostError::failure(lost)),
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

/// Says why the Lease is lost, or nothing if the host stops before it has won.
async fn serve_term(controllers: &Controllers, lifecycle: &Lifecycle, elector: &mut Elector) -> Option<String> {
    let stood_by = tokio::select! {
        biased;
        () = lifecycle.stopping.cancelled() => return None,
        stood_by = elector.acquire() => stood_by,
        never = forget_old_keys(controllers) => match never {},
    };
    for running in controllers.all() {
        // A host that wins at its start needs no sweep: its initial lists do the same.
        if stood_by {
            running.controller().sweep(SweepReason::Takeover, Moment::now());
            running.deletions.iter().for_each(|deletions| deletions.sweep());
        }
        running.controller().downstream.queue.notify_workers();
    }
    Some(elector.hold().await)
}

async fn forget_old_keys(controllers: &Controllers) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(FORGET_EVERY).await;
        for running in controllers.all() {
            running.controller().downstream.queue.forget_idle(STANDBY_KEY_LIFETIME, Moment::now().instant);
        }
    }
}
