//! The versions of a watch's predicate and mapper. Any two differ on some states and agree on the rest.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::informer::Change;
use super::server::State;
use crate::event::{Event, KeyRequest};
use crate::object::Key;
use crate::policy::{Condition, Fault, FaultKind, Policy, PolicyInfo, native};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Logic {
    /// Watch 0 is the `for` watch.
    pub watch: usize,
    pub version: u32,
}

/// Decides which calls of plugins fail.
pub struct FaultInjector {
    pub rng: Rng,
    /// The share of all calls that fail.
    pub flakiness: f32,
    /// Whether each version of a mapper always fails on some states.
    pub poison: bool,
}

impl FaultInjector {
    fn call(&mut self, poisoned: bool) -> Result<(), Fault> {
        if self.rng.f32() < self.flakiness || (poisoned && self.poison) {
            return Err(Fault::new(FaultKind::ALL[self.rng.usize(..FaultKind::ALL.len())], "as the seed has it"));
        }
        Ok(())
    }
}

/// Whether mappers ask for `key` with a delay.
pub fn is_delayed(key: &Key) -> bool {
    key.name().ends_with("-later")
}

fn key(name: String) -> Key {
    Key::new(None, &name).unwrap()
}

impl Logic {
    pub fn of(info: &PolicyInfo) -> Self {
        Self { watch: info.watch.parse().unwrap(), version: info.mappers()[0].config.digest.parse().unwrap() }
    }

    pub fn passes(self, change: &Change) -> bool {
        !self.picks(change.state, 7)
    }

    /// The keys of the new and of the old state, with their delays.
    pub fn keys(self, change: &Change) -> Vec<(Key, Duration)> {
        let (Self { watch, version }, mut keys) = (self, Vec::new());
        for state in change.old.into_iter().chain([change.state]) {
            let serial = state.serial;
            // Shared keys collide in the queue. A key of this state alone runs for no other reason, and so shows a loss.
            let shared = if watch == 0 { state.key() } else { State { name: serial % 3, ..state }.key() };
            keys.extend([shared, key(format!("w{watch}-s{serial}"))].map(|key| (key, Duration::ZERO)));
            if self.picks(state, 3) {
                keys.push((key(format!("w{watch}-s{serial}-v{version}")), Duration::ZERO));
            }
            if self.picks(state, 5) {
                let delay = Duration::from_secs((1 + serial % 40).into());
                keys.push((key(format!("w{watch}-o{}-later", state.name)), delay));
            }
        }
        keys
    }

    pub fn policy(self, injector: &Arc<Mutex<FaultInjector>>) -> Arc<Policy> {
        let (first, second) = (injector.clone(), injector.clone());
        let predicate = native::predicate(move |event| first.lock().call(false).map(|()| self.passes(&change(event))));
        let mapper = native::mapper(move |event| {
            let change = change(event);
            second.lock().call(self.picks(change.state, 11))?;
            let request = |(key, after)| KeyRequest { key, after, priority: event.priority() };
            Ok(self.keys(&change).into_iter().map(request).collect())
        });
        let conditions = vec![Condition::Plugin(0)];
        native::policy(&self.watch.to_string(), &self.version.to_string(), conditions, vec![predicate, mapper])
    }

    fn picks(self, state: State, one_in: u32) -> bool {
        (state.serial + self.version).is_multiple_of(one_in)
    }
}

fn change(event: &Event) -> Change {
    Change {
        kind: event.kind,
        state: State::of(&event.object),
        old: event.old.as_ref().map(State::of),
        found_by_list: false,
    }
}
