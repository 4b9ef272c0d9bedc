//! How a host stops: in order after a signal, or at once after a fatal error.

use std::sync::OnceLock;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::error::HostError;

#[derive(Default)]
pub struct Lifecycle {
    /// Once cancelled, no more keys are handed out.
    pub stopping: CancellationToken,
    /// Once cancelled, running reconciles are cancelled too.
    pub aborting: CancellationToken,
    /// Each controller's workers. Those of a removed controller stay until its last run has ended.
    pub workers: TaskTracker,
    fatal: OnceLock<HostError>,
}

impl Lifecycle {
    /// Ends the host at once, with its reconciles cancelled. Going on would lose events or run keys twice.
    pub fn fail(&self, error: HostError) {
        _ = self.fatal.set(error);
        self.stopping.cancel();
        self.aborting.cancel();
    }

    pub fn outcome(&self) -> Result<(), HostError> {
        self.fatal.get().cloned().map_or(Ok(()), Err)
    }
}
