//! How a program reaches the host that it embeds.

use std::sync::Arc;
use std::time::Duration;

use kube_rewire_core::object::Key;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::error::HostError;
use crate::manager::{Controllers, Refused};

/// Queues keys on a running [`Host`](crate::Host), and stops it. Clones reach the same host.
///
/// ```no_run
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let host = kube_rewire::Host::new("rewire.yaml");
/// let handle = host.handle();
/// let running = tokio::spawn(host.run());
/// handle.ready().await?;
/// handle.enqueue("app", &"team-a/web".parse()?)?;
/// handle.shutdown();
/// running.await??;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Handle {
    controllers: watch::Receiver<Option<Arc<Controllers>>>,
    stopping: CancellationToken,
}

impl Handle {
    pub(crate) fn new(controllers: watch::Receiver<Option<Arc<Controllers>>>, stopping: CancellationToken) -> Self {
        Self { controllers, stopping }
    }

    /// Waits until `/readyz` would answer 200. It fails if the host ends first.
    pub async fn ready(&self) -> Result<(), HostError> {
        while self.with_controllers(|controllers| Ok(controllers.waiting_for(None).is_empty())).ok() != Some(true) {
            if self.controllers.has_changed().is_err() || self.stopping.is_cancelled() {
                return Err(HostError::failure("the host ended before it was ready"));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    /// Queues a key at priority 0, past every predicate and mapper. A standby refuses it, and another shard ignores it.
    pub fn enqueue(&self, controller: &str, key: &Key) -> Result<(), HostError> {
        self.with_controllers(|controllers| controllers.enqueue(controller, std::slice::from_ref(key))).map(drop)
    }

    /// Sends a cached object through a watch as a generic event.
    pub fn trigger(&self, controller: &str, watch: &str, object: &Key) -> Result<(), HostError> {
        self.with_controllers(|controllers| controllers.trigger(controller, watch, object)).map(drop)
    }

    /// Gives each watch of a controller its cache again as an initial list, as a restart would.
    pub fn sweep(&self, controller: &str) -> Result<(), HostError> {
        self.with_controllers(|controllers| controllers.sweep(controller)).map(drop)
    }

    /// Has the host hand out no more keys, and end once its running reconciles have.
    pub fn shutdown(&self) {
        self.stopping.cancel();
    }

    fn with_controllers<T>(&self, request: impl FnOnce(&Controllers) -> Result<T, Refused>) -> Result<T, HostError> {
        let controllers =
            self.controllers.borrow().clone().ok_or_else(|| HostError::failure("the host has not started"))?;
        request(&controllers).map_err(|refused| match refused {
            Refused::Unavailable(_) => HostError::failure(refused),
            Refused::Invalid(_) | Refused::NotFound(_) => HostError::input(refused),
        })
    }
}
