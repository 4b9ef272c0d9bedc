//! Keeps a run's writes, and decides whether the key's next run may start, must wait for a cache, or is needless.

use std::sync::Arc;
use std::sync::atomic::Ordering::Release;
use std::time::{Duration, Instant};

use super::lag::{Awaited, Goal};
use super::read::KindId;
use super::sources::Wiring;
use super::state::Ending;
use super::tracker::{Sources, Tracker};
use crate::cache::Cache;
use crate::event::{EventKind, Occasion};
use crate::object::{Key, Scope};
use crate::queue::Run;

/// How long a run's writes are kept at least. Their events have been mapped by then, as a rule.
const WRITES_KEPT: Duration = Duration::from_secs(60);
/// A key whose events keep outrunning a cache is held this often in a row, and then runs with what there is.
const MAX_HOLDS: u8 = 3;

/// What is to become of a key that the queue has handed out.
pub enum Admission {
    Now,
    /// A cache still lags, and the key has waited long enough. It must run once more.
    NowAndAgain,
    After(Vec<Awaited>),
    /// Nothing woke it but its own last run.
    Cancelled,
}

impl Tracker {
    pub fn admit(&self, run: &Run) -> Admission {
        if !self.is_used() {
            return Admission::Now;
        }
        let sources = self.sources.lock();
        let mut state = self.state.lock();
        if state.pending.get(&run.key).is_some_and(|pending| pending.are_by_host) {
            // Reading a cache waits for its writer, which may have told a watch of an event and not yet the read sets.
            drop(state);
            sources.wiring.sources.iter().for_each(|grant| _ = grant.cache.phase());
            state = self.state.lock();
        }
        let pending = state.pending.get(&run.key);
        // The host's own write wakes a key only if it changes an answer that the key has read.
        let is_unread = || {
            state
                .sets
                .slot_of(&run.key)
                .map(|slot| state.sets.at(slot))
                .is_none_or(|set| !set.is_changed && !set.has_changes())
        };
        if (sources.wiring.ignore_own_writes || pending.is_some_and(|pending| pending.are_by_host && is_unread()))
            && run.attempt == 1
            && !run.causes.is_incomplete
            && let Some((pending, mut events)) = pending.zip(run.causes.only_events())
            && events.all(|event| event.occasion == Occasion::Live && pending.is_surely_own(event))
        {
            drop(state);
            self.state.lock().totals.cancelled += 1;
            return Admission::Cancelled;
        }
        let goals = pending.map(|pending| pending.goals()).unwrap_or_default();
        let (awaited_until, holds) = pending.map_or((0, 0), |pending| (pending.awaited_until, pending.holds));
        drop(state);

        let causes = run.causes.events().chain(run.causes.observed.iter().map(|event| &**event));
        let causes = causes.filter(|event| event.id >= awaited_until && event.kind != EventKind::Generic);
        let causes = causes.filter_map(|event| {
            let kind = KindId::of(&event.info.api_version, &event.info.kind);
            let is_shared = sources.wiring.caches_of(kind).nth(1).is_some() && event.occasion == Occasion::Live;
            is_shared.then(|| (kind, event.object.clone(), Goal::VersionIfHeld(event.version.to_string())))
        });
        let awaited = lagging(&sources.wiring, goals.iter().cloned().chain(causes));
        if awaited.is_empty() && goals.is_empty() && holds == 0 {
            return Admission::Now;
        }
        let is_held = !awaited.is_empty() && holds < MAX_HOLDS;
        let latest_cause = run.causes.events().map(|event| event.id).max().unwrap_or(0);
        self.state.lock().update_pending(&run.key, |pending| {
            if is_held || awaited.is_empty() {
                pending.forget(&goals);
            }
            (pending.awaited_until, pending.holds) = if is_held { (latest_cause + 1, holds + 1) } else { (0, 0) };
        });
        match awaited.is_empty() {
            true => Admission::Now,
            false if is_held => Admission::After(awaited),
            false => Admission::NowAndAgain,
        }
    }

    pub(super) fn end(&self, run: &Run, was_unchanged: bool, mut ending: Ending, now: Instant) {
        self.is_used.store(true, Release);
        let Sources { wiring, relisted_at, .. } = &*self.sources.lock();
        ending.writes.retain_mut(|write| {
            let cache = wiring.caches_of(write.kind).next();
            if cache.is_some_and(|cache| cache.scope() == Some(Scope::Cluster)) {
                write.key = write.key.without_namespace();
            }
            cache.is_some()
        });
        let mut state = self.state.lock();
        if !ending.writes.is_empty() && state.pending.get(&run.key).is_none_or(|pending| !pending.is_listed) {
            state.writers.push_back((now + WRITES_KEPT, run.key.clone()));
            state.pending.entry(run.key.clone()).or_default().is_listed = true;
        }
        if ending.since <= *relisted_at && ending.writes.iter().any(|write| write.is_by_host) {
            state.overtaken.insert(run.key.clone());
            self.needs_step.notify_one();
        }
        state.count(run, was_unchanged);
        state.end(&run.key, ending, now);
        // Each run looks at up to two, which keeps up with the one that it may add.
        let due = [(); 2].map(|()| state.writers.pop_front_if(|(due, _)| *due <= now));
        drop(state);
        due.into_iter().flatten().for_each(|(_, key)| self.forget_writes(wiring, key, now));
    }

    /// Forgets a key's writes if every cache shows them, and else looks again later.
    fn forget_writes(&self, wiring: &Wiring, key: Key, now: Instant) {
        let seen = self.state.lock().pending.get(&key).map(|pending| (pending.goals(), pending.written_at));
        let Some((goals, written_at)) = seen else { return };
        let is_done =
            written_at.is_none_or(|at| at + WRITES_KEPT <= now) && lagging(wiring, goals.into_iter()).is_empty();
        let mut state = self.state.lock();
        if is_done {
            state.update_pending(&key, |pending| {
                pending.set_writes(Vec::new(), now);
                pending.is_listed = false;
            });
        } else {
            state.writers.push_back((now + WRITES_KEPT, key));
        }
    }
}

/// The goals that some cache has not met.
fn lagging(wiring: &Wiring, goals: impl Iterator<Item = (KindId, Key, Goal)>) -> Vec<Awaited> {
    let awaited = goals.map(|(kind, object, goal)| {
        let may_hold = |cache: &&Arc<Cache>| {
            let resource = &cache.resource;
            resource.covers_namespace(object.namespace())
                && resource.fields.only_name().is_none_or(|name| name == object.name())
        };
        Awaited { caches: wiring.caches_of(kind).filter(may_hold).cloned().collect(), object, goal }
    });
    awaited.filter(|awaited| !awaited.lagging().is_empty()).collect()
}
