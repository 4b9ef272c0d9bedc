//! The flags of leader election and of shards. `run`, `rbac` and `check` share them.

use std::time::Duration;

use crate::cluster::positive;
use crate::queue::Shard;

/// How replicas share the work.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Replicas")]
pub struct ElectionOptions {
    /// Reconcile only while this host holds a Lease
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(action = clap::ArgAction::Set, default_value_t = false, default_missing_value = "true")]
    pub leader_elect: bool,
    /// The Lease's name. A shard adds -shard-I to it
    #[arg(long, value_name = "NAME", default_value = "rewire", value_parser = object_name)]
    pub leader_election_id: String,
    /// The Lease's namespace [default: $POD_NAMESPACE, then that of the pod or of the kubeconfig's context]
    #[arg(long, value_name = "NAMESPACE", value_parser = crate::config::namespace)]
    pub leader_election_namespace: Option<String>,
    /// How long standbys wait for a Lease that is not renewed
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = positive)]
    pub leader_elect_lease_duration: Duration,
    /// How long after its last renewal a leader stops
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = positive)]
    pub leader_elect_renew_deadline: Duration,
    /// How often a leader renews, and a standby looks
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = positive)]
    pub leader_elect_retry_period: Duration,
    /// Reconcile only the keys of shard I, counted from 0, of N
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

impl ElectionOptions {
    /// The name of the Lease of `shard`.
    pub fn lease_name(&self, shard: Option<Shard>) -> String {
        let id = &self.leader_election_id;
        shard.map_or_else(|| id.clone(), |shard| format!("{id}-shard-{}", shard.index()))
    }

    /// The Lease's namespace, unless it is left to the credentials.
    pub fn lease_namespace(&self) -> Option<String> {
        self.leader_election_namespace.clone().or_else(pod_namespace)
    }

    /// client-go's conditions, without which two hosts could lead at once.
    pub fn validate(&self) -> Result<(), String> {
        if self.leader_elect_lease_duration <= self.leader_elect_renew_deadline {
            Err("--leader-elect-lease-duration must be longer than --leader-elect-renew-deadline".into())
        } else if self.leader_elect_renew_deadline <= self.leader_elect_retry_period.mul_f64(1.2) {
            Err("--leader-elect-renew-deadline must be longer than 1.2 times --leader-elect-retry-period".into())
        } else {
            Ok(())
        }
    }
}

fn pod_namespace() -> Option<String> {
    std::env::var("POD_NAMESPACE").ok().and_then(|name| crate::config::namespace(&name).ok())
}

pub fn object_name(text: &str) -> Result<String, String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_label = |part: &str| !part.is_empty() && part.trim_matches('-') == part && part.chars().all(is_allowed);
    // Kubernetes allows 253, and a shard's suffix needs room.
    if text.len() <= 240 && text.split('.').all(is_label) {
        return Ok(text.to_owned());
    }
    Err("use up to 240 lower-case letters, digits, inner hyphens and dots".into())
}
