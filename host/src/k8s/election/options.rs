//! The options of leader election and of shards. `run`, `rbac` and `check` share them.

use std::time::Duration;

use kube_rewire_core::queue::Shard;

use crate::k8s::env;

/// How replicas share the work. The names are those of the flags, less their prefix.
#[derive(Clone, Debug)]
pub struct ElectionOptions {
    pub enabled: bool,
    pub id: String,
    pub namespace: Option<String>,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
    pub shard: Option<Shard>,
}

/// Timings with which two hosts could lead at once. These are client-go's conditions.
#[derive(Debug, thiserror::Error)]
pub enum TimingError {
    #[error("--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline")]
    LeaseDuration,
    #[error("--leader-elect-renew-deadline must be longer than 1.2 times --leader-elect-retry-period")]
    RenewDeadline,
}

impl ElectionOptions {
    pub fn lease_name(&self, shard: Option<Shard>) -> String {
        let id = &self.id;
        shard.map_or_else(|| id.clone(), |shard| format!("{id}-shard-{}", shard.index()))
    }

    /// The Lease's namespace, unless it is left to the credentials.
    pub fn lease_namespace(&self) -> Option<String> {
        self.namespace.clone().or_else(env::pod_namespace)
    }

    pub fn validate(&self) -> Result<(), TimingError> {
        if self.lease_duration <= self.renew_deadline {
            Err(TimingError::LeaseDuration)
        } else if self.renew_deadline <= self.retry_period.mul_f64(1.2) {
            Err(TimingError::RenewDeadline)
        } else {
            Ok(())
        }
    }
}
