//! SIGTERM, SIGINT and SIGHUP.

use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use crate::manager::{Lifecycle, Reloads};

pub struct Signals([tokio::signal::unix::Signal; 3]);

impl Signals {
    pub fn install() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?, signal(SignalKind::hangup())?]))
    }

    /// The first SIGTERM or SIGINT stops the host, and the second cancels what still runs.
    pub async fn relay(self, lifecycle: Arc<Lifecycle>, reloads: Arc<Reloads>) {
        let [mut terminate, mut interrupt, mut hangup] = self.0;
        loop {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
                _ = hangup.recv() => {
                    reloads.requested.notify_one();
                    continue;
                }
            }
            if lifecycle.stopping.is_cancelled() { lifecycle.aborting.cancel() } else { lifecycle.stopping.cancel() }
        }
    }
}
