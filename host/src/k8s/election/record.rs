//! A Lease as it was last seen, and what to write in its place. No time that another machine wrote is ever read.

use std::time::Duration;

use kube_rewire_core::time::YEAR;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::LeaseName;

pub struct ObservedLease {
    /// The whole object, so that a write keeps what others have put there, and carries its resourceVersion.
    pub lease: Value,
    /// When its `spec` was first seen as it is.
    since: Instant,
}

impl ObservedLease {
    pub fn after(last: Option<&Self>, lease: Value, now: Instant) -> Self {
        let since = last.filter(|last| last.lease["spec"] == lease["spec"]).map_or(now, |last| last.since);
        Self { lease, since }
    }

    pub fn holder(&self) -> Option<&str> {
        holder(&self.lease)
    }

    /// Until when a host other than `identity` may believe that it leads.
    pub fn taken_until(&self, identity: &str, default: Duration) -> Option<Instant> {
        self.holder().filter(|holder| *holder != identity)?;
        let stated = self.lease["spec"]["leaseDurationSeconds"].as_u64().map(Duration::from_secs);
        Some(self.since + stated.unwrap_or(default).min(YEAR))
    }
}

fn holder(lease: &Value) -> Option<&str> {
    lease["spec"]["holderIdentity"].as_str().filter(|holder| !holder.is_empty())
}

/// `old`, or a new Lease, as held by this host.
pub fn claimed(old: Option<&Value>, name: &LeaseName, duration: Duration) -> Value {
    let new = || json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name.name}});
    let mut lease = old.map_or_else(new, Value::clone);
    let now = wall_time();
    if holder(&lease) != Some(&name.identity) {
        let transitions = old.map_or(0, |old| old["spec"]["leaseTransitions"].as_i64().unwrap_or(0).saturating_add(1));
        lease["spec"]["holderIdentity"] = json!(name.identity);
        lease["spec"]["leaseTransitions"] = json!(transitions.min(i32::MAX.into()));
        lease["spec"]["acquireTime"] = json!(now);
    }
    lease["spec"]["leaseDurationSeconds"] = json!(duration.as_secs_f64().ceil() as u64);
    lease["spec"]["renewTime"] = json!(now);
    lease
}

/// `lease` with no holder, as client-go writes it when it steps down.
pub fn released(mut lease: Value) -> Value {
    lease["spec"]["holderIdentity"] = json!("");
    lease["spec"]["leaseDurationSeconds"] = json!(1);
    lease["spec"]["renewTime"] = json!(wall_time());
    lease
}

fn wall_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: Duration = Duration::from_secs(15);

    #[test]
    fn a_lease_expires_its_own_duration_after_it_was_seen_to_change_whatever_its_times_say() {
        let (start, later) = (Instant::now(), Duration::from_secs(5));
        let lease = |renewed: &str| json!({"spec": {"holderIdentity": "other", "leaseDurationSeconds": 40, "renewTime": renewed}});
        let first = ObservedLease::after(None, lease("1999-01-01T00:00:00.000000Z"), start);
        let same = ObservedLease::after(Some(&first), first.lease.clone(), start + later);
        let renewed = ObservedLease::after(Some(&same), lease("2999-01-01T00:00:00.000000Z"), start + later);
        assert_eq!(same.taken_until("me", DEFAULT), Some(start + Duration::from_secs(40)));
        assert_eq!(renewed.taken_until("me", DEFAULT), Some(start + Duration::from_secs(45)));
        assert_eq!(renewed.taken_until("other", DEFAULT), None);
        assert_eq!(ObservedLease::after(None, released(first.lease), start).taken_until("me", DEFAULT), None);
    }

    #[test]
    fn only_a_change_of_holder_is_a_transition() {
        let name = LeaseName { namespace: "a".into(), name: "b".into(), identity: "me".into() };
        let old =
            json!({"metadata": {"resourceVersion": "7"}, "spec": {"holderIdentity": "other", "leaseTransitions": 3}});
        let won = claimed(Some(&old), &name, Duration::from_millis(1500));
        let renewed = claimed(Some(&won), &name, DEFAULT);
        assert_eq!((&won["metadata"], &won["spec"]["leaseDurationSeconds"]), (&old["metadata"], &json!(2)));
        assert_eq!(
            [&won, &renewed, &claimed(None, &name, DEFAULT)].map(|l| &l["spec"]["leaseTransitions"]).map(Value::as_i64),
            [4, 4, 0].map(Some)
        );
        assert_eq!(won["spec"]["acquireTime"], renewed["spec"]["acquireTime"]);
    }
}
