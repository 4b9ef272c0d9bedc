//! Leader election on a Lease, by client-go's rules, so that the two can contend for one.
//!
//! A leader's term ends the renew deadline after it *sent* its last successful write. Others wait the longer lease
//! duration after they *saw* that write. Each measures on its own monotonic clock, so terms cannot overlap.

mod leadership;
mod options;
mod record;

use std::sync::Arc;
use std::time::Duration;

use http::Method;
pub use leadership::{Leadership, LeaseName};
pub use options::ElectionOptions;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use self::record::ObservedLease;
use crate::k8s::{Cluster, RequestError};

const MAX_LEASE: usize = 2 << 20;

pub struct Elector {
    pub leadership: Arc<Leadership>,
    cluster: Arc<Cluster>,
    options: ElectionOptions,
    name: LeaseName,
    seen: Option<ObservedLease>,
    /// When the last claim that succeeded was sent.
    renewed: Instant,
    /// Whether a claim was ever sent. One that got no answer may have succeeded.
    has_claimed: bool,
}

enum Attempt {
    Held,
    /// Another host holds the Lease until this time, or longer if it renews.
    Taken(Instant),
    Failed,
}

impl Elector {
    /// Returns `None` without `--leader-elect`. It sends no request.
    pub fn new(options: &ElectionOptions, cluster: &Arc<Cluster>) -> Option<Self> {
        let name = options.enabled.then(|| LeaseName {
            namespace: options.lease_namespace().unwrap_or_else(|| cluster.client().default_namespace().to_owned()),
            name: options.lease_name(options.shard),
            identity: identity(),
        })?;
        Some(Self {
            leadership: Arc::new(Leadership::contested(name.clone())),
            cluster: cluster.clone(),
            options: options.clone(),
            name,
            seen: None,
            renewed: Instant::now(),
            has_claimed: false,
        })
    }

    /// Ends once this host leads. Says whether it had to stand by first.
    pub async fn acquire(&mut self) -> bool {
        let lease = self.name.to_string();
        let mut stood_by = false;
        let mut logged_holder = None;
        loop {
            // Standbys that started together drift apart, and none waits longer than the retry period.
            let mut next = Instant::now() + self.options.retry_period.mul_f64(1.0 - fastrand::f64() / 10.0);
            match self.attempt().await {
                Attempt::Held if self.leadership.extend(self.term_end().into_std()) => {
                    tracing::info!(lease, identity = self.name.identity, "won the Lease");
                    return stood_by;
                }
                Attempt::Taken(until) => {
                    next = next.min(until);
                    let holder = self.leadership.state().holder;
                    if std::mem::replace(&mut logged_holder, holder.clone()) != holder {
                        tracing::info!(lease, holder, "standing by");
                    }
                }
                Attempt::Held | Attempt::Failed => {}
            }
            stood_by = true;
            sleep_until(next).await;
        }
    }

    /// Renews the Lease for as long as it can, and then says why it is lost.
    pub async fn hold(&mut self) -> String {
        let mut next = self.renewed;
        let why = loop {
            next = (next + self.options.retry_period).max(Instant::now());
            let end = self.term_end();
            sleep_until(next.min(end)).await;
            if self.leadership.leads() {
                match timeout_at(end, self.renew()).await {
                    Ok(Attempt::Held) if self.leadership.extend(self.term_end().into_std()) => continue,
                    Ok(Attempt::Failed) => continue,
                    Ok(Attempt::Taken(_)) => {
                        break format!("{} holds it", self.leadership.state().holder.unwrap_or_default());
                    }
                    Ok(Attempt::Held) | Err(_) => {}
                }
            }
            let trouble = self.leadership.state().trouble.map(|trouble| format!(": {trouble}"));
            let deadline = kube_rewire_core::time::go_duration(self.options.renew_deadline);
            break format!("it was not renewed within {deadline}{}", trouble.unwrap_or_default());
        };
        self.leadership.end();
        format!("lost the Lease {}: {why}", self.name)
    }

    /// Lets a standby take over at its next attempt. No reconcile may be running.
    pub async fn release(mut self) {
        self.leadership.end();
        let time_limit = self.call_timeout();
        let release = async {
            // A renewal that was cut short may land in between.
            while self.has_claimed && self.call(Method::GET, None).await.is_ok() {
                let Some(seen) = self.seen.as_ref().filter(|seen| seen.holder() == Some(&self.name.identity)) else {
                    return;
                };
                match self.call(Method::PUT, Some(record::released(seen.lease.clone()))).await {
                    Ok(()) => return tracing::info!(lease = %self.name, "released the Lease"),
                    Err(error) if error.code() == Some(409) => {}
                    Err(_) => return,
                }
            }
        };
        if timeout(time_limit, release).await.is_err() {
            tracing::warn!(lease = %self.name, "the Lease could not be released in time, and will expire");
        }
    }

    /// Renews the Lease. That takes one write, unless somebody else has changed the Lease.
    async fn renew(&mut self) -> Attempt {
        match self.claim(true).await {
            Ok(()) => Attempt::Held,
            Err(error) if matches!(error.code(), Some(404 | 409)) => self.attempt().await,
            Err(_) => Attempt::Failed,
        }
    }

    async fn attempt(&mut self) -> Attempt {
        let exists = match self.call(Method::GET, None).await {
            Ok(()) => true,
            Err(error) if error.code() == Some(404) => false,
            Err(_) => return Attempt::Failed,
        };
        // The holder of a Lease that was deleted still leads, so the last observed Lease counts then too.
        let taken = |seen: &ObservedLease| seen.taken_until(&self.name.identity, self.options.lease_duration);
        match self.seen.as_ref().and_then(taken).filter(|until| Instant::now() < *until) {
            Some(until) => Attempt::Taken(until),
            None => self.claim(exists).await.map_or(Attempt::Failed, |()| Attempt::Held),
        }
    }

    /// Writes this host as the holder. The server refuses the write if the Lease has changed since it was seen.
    async fn claim(&mut self, exists: bool) -> Result<(), RequestError> {
        let old = self.seen.as_ref().filter(|_| exists).map(|seen| &seen.lease);
        let method = if old.is_some() { Method::PUT } else { Method::POST };
        let lease = record::claimed(old, &self.name, self.options.lease_duration);
        let sent = Instant::now();
        self.has_claimed = true;
        self.call(method, Some(lease)).await?;
        self.renewed = sent;
        Ok(())
    }

    /// Sends one request for the Lease, and stores the Lease that comes back or the failure.
    async fn call(&mut self, method: Method, body: Option<Value>) -> Result<(), RequestError> {
        let LeaseName { namespace, name, .. } = &self.name;
        let all = format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases");
        let (verb, url) = match method {
            Method::POST => ("create", all),
            Method::PUT => ("update", format!("{all}/{name}")),
            _ => ("get", format!("{all}/{name}")),
        };
        let exchange = async {
            let text = self.cluster.exchange(method, &url, body.as_ref(), &[], MAX_LEASE).await?;
            let lease: Value = serde_json::from_str(&text).unwrap_or_default();
            let is_lease = lease["spec"].is_object() && lease["metadata"]["resourceVersion"].is_string();
            is_lease.then_some(lease).ok_or(RequestError::Malformed)
        };
        match timeout(self.call_timeout(), exchange).await.unwrap_or(Err(RequestError::Timeout)) {
            Ok(lease) => {
                let seen = self.seen.insert(ObservedLease::after(self.seen.as_ref(), lease, Instant::now()));
                let holder = seen.holder().map(kube_rewire_core::text::message);
                // A read says nothing of the write that is about to follow it.
                let clears_trouble =
                    body.is_some() || holder.as_ref().is_some_and(|holder| *holder != self.name.identity);
                self.leadership.update(|state| {
                    state.holder = holder;
                    if clears_trouble {
                        state.trouble = None;
                        state.refused = false;
                    }
                });
                Ok(())
            }
            Err(error) => {
                if !matches!((verb, error.code()), (_, Some(409)) | ("get" | "update", Some(404))) {
                    let refused = matches!(error.code(), Some(403 | 404));
                    self.set_trouble(format!("cannot {verb} the Lease {}: {error}", self.name), refused);
                }
                Err(error)
            }
        }
    }

    fn set_trouble(&self, trouble: String, refused: bool) {
        if self.leadership.state().trouble.as_ref() != Some(&trouble) {
            tracing::warn!("{trouble}");
        }
        self.leadership.update(|state| {
            state.trouble = Some(trouble);
            state.refused = refused;
        });
    }

    fn term_end(&self) -> Instant {
        self.renewed + self.options.renew_deadline
    }

    /// Half the renew deadline, so that one call that hangs does not cost the Lease.
    fn call_timeout(&self) -> Duration {
        self.options.renew_deadline / 2
    }
}

/// A restarted process is a new candidate, also in the same pod.
fn identity() -> String {
    let names = [std::env::var("POD_NAME").ok(), std::fs::read_to_string("/proc/sys/kernel/hostname").ok()];
    let host = names.into_iter().flatten().find(|name| !name.trim().is_empty());
    // The generator of `fastrand` is seeded by the time, which replicas that start together share.
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id());
    format!("{}_{random:016x}", host.as_deref().map_or("rewire", str::trim))
}
