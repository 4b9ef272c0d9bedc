//! A running host: its controllers and informers, and the reloads that change them.

mod candidate;
mod fleet;
mod reload;
mod replica;
mod status;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub use fleet::Running;
use parking_lot::Mutex;
pub use reload::Reloader;
pub use replica::Candidacy;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::api::ConfigStatus;
use crate::cluster::{Cluster, Informers};
use crate::config::{Origin, no_such};
use crate::controller::TriggerError;
use crate::election::Leadership;
use crate::error::HostError;
use crate::journal::Journal;
use crate::object::Key;
use crate::queue::Shard;
use crate::reconciler::Reconciler;
use crate::record::Recorder;
use crate::sandbox::Sandbox;
use crate::time::Moment;
use crate::watch::SweepReason;

pub struct Runtime {
    pub origin: Origin,
    pub cluster: Arc<Cluster>,
    pub informers: Informers,
    pub journal: Arc<Journal>,
    pub started: Moment,
    /// Whether this host leads, and the name of its Lease.
    pub leadership: Arc<Leadership>,
    pub shard: Option<Shard>,
    pub recorder: OnceLock<Arc<Recorder>>,
    /// Once cancelled, no more keys are handed out.
    pub stopping: CancellationToken,
    /// Once cancelled, running reconciles are too.
    pub aborting: CancellationToken,
    /// Each controller's workers, also those of a removed one until its last run has ended.
    pub workers: TaskTracker,
    /// Rung to look at the sources at once.
    pub hangup: Notify,
    pub config: Mutex<ConfigStatus>,
    /// Of the ConfigMap that holds the configuration.
    pub config_uid: Mutex<Option<String>>,
    sandbox: Arc<Sandbox>,
    /// The embedding program's, by controller.
    reconcilers: BTreeMap<String, Reconciler>,
    fleet: Mutex<fleet::Fleet>,
    fatal: OnceLock<HostError>,
}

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

impl Runtime {
    pub fn new(
        origin: Origin,
        cluster: Arc<Cluster>,
        sandbox: Arc<Sandbox>,
        reconcilers: BTreeMap<String, Reconciler>,
        stopping: CancellationToken,
        leadership: Arc<Leadership>,
        shard: Option<Shard>,
    ) -> Arc<Self> {
        Arc::new(Self {
            config: Mutex::new(ConfigStatus { source: origin.to_string(), ..ConfigStatus::default() }),
            config_uid: Mutex::default(),
            origin,
            cluster,
            informers: Informers::default(),
            journal: Arc::default(),
            started: Moment::now(),
            leadership,
            shard,
            recorder: OnceLock::new(),
            stopping,
            aborting: CancellationToken::new(),
            workers: TaskTracker::new(),
            hangup: Notify::new(),
            sandbox,
            reconcilers,
            fleet: Mutex::default(),
            fatal: OnceLock::new(),
        })
    }

    /// Ends the host at once, with its reconciles cancelled. Going on would lose events or run keys twice.
    pub fn fail(&self, error: HostError) {
        _ = self.fatal.set(error);
        self.stopping.cancel();
        self.aborting.cancel();
    }

    pub fn outcome(&self) -> Result<(), HostError> {
        self.fatal.get().cloned().map_or(Ok(()), Err)
    }

    /// In the order of the configuration.
    pub fn controllers(&self) -> Vec<Running> {
        self.fleet.lock().controllers.clone()
    }

    pub fn controller(&self, name: &str) -> Result<Running, Refused> {
        let all = self.controllers();
        if all.is_empty() {
            return Err(Refused::Unavailable("the host has no configuration yet".into()));
        }
        let found = all.iter().find(|running| running.config.name == name).cloned();
        found.ok_or_else(|| Refused::NotFound(no_such("controller", name, all.iter().map(|r| r.config.name.as_str()))))
    }

    /// Gives how many of the keys are this shard's, and so were queued.
    pub fn enqueue(&self, controller: &str, keys: &[Key]) -> Result<usize, Refused> {
        let (running, now) = (self.writable(controller)?, Moment::now());
        keys.iter().for_each(|key| running.controller().enqueue(key, now));
        Ok(keys.iter().filter(|key| self.shard.is_none_or(|shard| shard.of(key) == shard)).count())
    }

    pub fn trigger(&self, controller: &str, watch: &str, object: &Key) -> Result<usize, Refused> {
        match self.writable(controller)?.controller().trigger(watch, object, Moment::now()) {
            Ok(()) => Ok(1),
            Err(error @ TriggerError::NotSynced) => Err(Refused::Unavailable(error.to_string())),
            Err(error) => Err(Refused::NotFound(error.to_string())),
        }
    }

    /// Gives how many objects its watches get.
    pub fn sweep(&self, controller: &str) -> Result<usize, Refused> {
        let running = self.writable(controller)?;
        if !running.controller().sweep(SweepReason::Operator, Moment::now()) {
            return Err(Refused::Unavailable(TriggerError::NotSynced.to_string()));
        }
        Ok(running.controller().members().iter().map(|member| member.watch.cache.size().0).sum())
    }

    /// The controller, if a key that is queued now would run.
    fn writable(&self, controller: &str) -> Result<Running, Refused> {
        if self.stopping.is_cancelled() {
            return Err(Refused::Unavailable("the host is shutting down".into()));
        } else if !self.leadership.leads() {
            let leader = self.leadership.state().holder.map(|holder| format!(", {holder}")).unwrap_or_default();
            return Err(Refused::Unavailable(format!("this host is a standby; ask the leader{leader}")));
        }
        self.controller(controller)
    }
}
