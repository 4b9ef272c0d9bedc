//! What an operator, or a program that embeds the host, can ask of the running controllers.

use kube_rewire_core::controller::TriggerError;
use kube_rewire_core::object::Key;
use kube_rewire_core::text::no_such;
use kube_rewire_core::time::Moment;
use kube_rewire_core::watch::SweepReason;

use super::{Controllers, Running};

/// Why a request to a running host is not carried out.
#[derive(Debug, thiserror::Error)]
pub enum Refused {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// It may work later, or on another replica.
    #[error("{0}")]
    Unavailable(String),
}

impl Controllers {
    pub fn get(&self, name: &str) -> Result<Running, Refused> {
        let all = self.all();
        if all.is_empty() {
            return Err(Refused::Unavailable("the host has no configuration yet".into()));
        }
        let found = all.iter().find(|running| running.config.name == name).cloned();
        found.ok_or_else(|| Refused::NotFound(no_such("controller", name, all.iter().map(|r| r.config.name.as_str()))))
    }

    /// Queues the keys that belong to this shard, and returns how many those are.
    pub fn enqueue(&self, controller: &str, keys: &[Key]) -> Result<usize, Refused> {
        let running = self.writable(controller)?;
        let now = Moment::now();
        keys.iter().for_each(|key| running.controller().enqueue(key, now));
        Ok(keys.iter().filter(|key| self.services.shard.is_none_or(|shard| shard.of(key) == shard)).count())
    }

    pub fn trigger(&self, controller: &str, watch: &str, object: &Key) -> Result<usize, Refused> {
        match self.writable(controller)?.controller().trigger(watch, object, Moment::now()) {
            Ok(()) => Ok(1),
            Err(error @ TriggerError::NotSynced) => Err(Refused::Unavailable(error.to_string())),
            Err(error) => Err(Refused::NotFound(error.to_string())),
        }
    }

    /// Starts a sweep, and returns how many objects the controller's watches get.
    pub fn sweep(&self, controller: &str) -> Result<usize, Refused> {
        let running = self.writable(controller)?;
        if !running.controller().sweep(SweepReason::Operator, Moment::now()) {
            return Err(Refused::Unavailable(TriggerError::NotSynced.to_string()));
        }
        Ok(running.controller().watches().iter().map(|active| active.watch.cache.size().0).sum())
    }

    /// The controller, if a key that is queued now would run.
    pub fn writable(&self, controller: &str) -> Result<Running, Refused> {
        if self.lifecycle.stopping.is_cancelled() {
            return Err(Refused::Unavailable("the host is shutting down".into()));
        } else if !self.services.leadership.leads() {
            let leader =
                self.services.leadership.state().holder.map(|holder| format!(", {holder}")).unwrap_or_default();
            return Err(Refused::Unavailable(format!("this host is a standby; ask the leader{leader}")));
        }
        self.get(controller)
    }
}
