//! One controller's read sets, joined to its caches.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use hashbrown::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::Notify;

use super::changes::ChangedKey;
use super::listener::Listener;
use super::read::{KindId, Read, ReadError};
use super::sets::{ReadSet, ReadSetView};
use super::sources::{Answerer, Consulted, Wiring, answer, kind_of};
use super::state::{State, Totals};
use super::writes::Baseline;
use crate::cache::{Cache, Grant, IndexUser, Indexed};
use crate::event::{Event, EventKind, Occasion};
use crate::object::{Key, Object, Path};
use crate::policy::PolicyInfo;
use crate::time::Moment;

#[derive(Default)]
pub struct Tracker {
    pub(super) sources: Mutex<Sources>,
    pub(super) state: Arc<Mutex<State>>,
    /// Whether any run has read or written through the host. Until then, events and runs take neither lock.
    pub(super) is_used: AtomicBool,
    wakes_readers: AtomicBool,
    /// Notified when [`Self::missed_by_stand_ins`] has a key.
    pub needs_step: Arc<Notify>,
}

#[derive(Default)]
pub(super) struct Sources {
    pub wiring: Wiring,
    /// The caches that have been read.
    listeners: Vec<(Arc<Cache>, Arc<Listener>)>,
    /// How often each cache had relisted when that was last looked at.
    relists: HashMap<u64, u64>,
    /// An event id from when the latest relist was noticed.
    pub relisted_at: u64,
    index_user: IndexUser,
}

impl Tracker {
    pub fn is_used(&self) -> bool {
        self.is_used.load(Acquire)
    }

    pub fn wakes_readers(&self) -> bool {
        self.wakes_readers.load(Relaxed)
    }

    /// Whether `key` has no read set, although it counts on one to be woken.
    pub fn needs_first_run(&self, key: &Key) -> bool {
        self.wakes_readers() && self.state.lock().sets.slot_of(key).is_none()
    }

    pub fn sources(&self) -> Vec<Grant> {
        self.sources.lock().wiring.sources.clone()
    }

    /// Switches to `wiring`. Returns the keys that must run, because their read sets would not wake them under it.
    pub fn rewire(&self, wiring: Wiring) -> Vec<Key> {
        let sources = &mut *self.sources.lock();
        let old = std::mem::replace(&mut sources.wiring, wiring.without_repeats());
        let new = &sources.wiring;
        let has = |wiring: &Wiring, id: u64| wiring.sources.iter().any(|grant| grant.cache.id == id);
        for (cache, listener) in sources.listeners.extract_if(.., |(cache, _)| !has(new, cache.id)) {
            cache.unsubscribe(&*listener);
        }
        sources.relists.retain(|id, _| has(new, *id));
        self.wakes_readers.store(!new.waking.is_empty(), Relaxed);

        let state = &mut *self.state.lock();
        state.targets = new.sources.first().map(|grant| grant.cache.id);
        state.waking.clone_from(&new.waking);
        if !self.is_used() {
            return Vec::new();
        }
        let kinds = old.sources.iter().map(|grant| kind_of(&grant.cache));
        let outdated = Vec::from_iter(kinds.filter(|kind| old.outline(*kind) != new.outline(*kind)));
        let has_grown = new.sources.iter().any(|grant| !has(&old, grant.cache.id));
        let is_outdated = |set: &&ReadSet| {
            set.was_refused && has_grown
                || !outdated.is_empty() && set.shapes().any(|id| outdated.contains(&state.sets.shapes.get(id).kind_id))
        };
        let slots = state.sets.iter().filter(is_outdated).filter_map(|set| state.sets.slot_of(&set.key));
        Vec::from_iter(slots).into_iter().for_each(|slot| state.sets.at_mut(slot).is_outdated = true);
        if new.waking.is_empty() {
            return Vec::new();
        }
        let mut keys = Vec::from_iter(state.sets.iter().filter(|set| set.is_outdated).map(|set| set.key.clone()));
        let begins_to_wake = |cache: &Cache| new.wakes(cache) && !old.wakes(cache);
        keys.extend(state.changed_keys(among(caches_woken_by(new, begins_to_wake))));
        keys
    }

    /// The keys with a changed answer that `readers` is to wake.
    pub fn changed_keys(&self) -> Vec<Key> {
        let wiring = &self.sources.lock().wiring;
        self.state.lock().changed_keys(among(caches_woken_by(wiring, |cache| wiring.wakes(cache))))
    }

    /// The keys with a changed answer for which the informer that stands in will bring no event. It was ahead of the
    /// cache that they read, or one of the two has relisted, which can fold a state away.
    ///
    /// Also those for which the host has lately written a kind that has relisted. If a stranger deleted a new child
    /// before the list, no event tells of either.
    pub fn missed_by_stand_ins(&self) -> Vec<Key> {
        let Sources { wiring, relists, relisted_at, .. } = &mut *self.sources.lock();
        let mut relisted = Vec::new();
        for Grant { cache, .. } in &wiring.sources {
            let count = cache.relists.load(Relaxed);
            if cache.trouble().is_none() && relists.insert(cache.id, count).unwrap_or(0) != count {
                relisted.push(kind_of(cache));
            }
        }
        let mut caches = caches_woken_by(wiring, |cache| wiring.wakes(cache) && relisted.contains(&kind_of(cache)));
        caches.retain(|id| !wiring.waking.contains(id));
        let state = &mut *self.state.lock();
        let mut keys = if caches.is_empty() { Vec::new() } else { state.changed_keys(among(caches)) };
        keys.extend(std::mem::take(&mut state.overtaken));
        if !relisted.is_empty() {
            *relisted_at = Event::reserve_ids(1);
            let writers = state.pending.iter().filter(|(_, pending)| pending.has_host_written(&relisted));
            keys.extend(BTreeSet::from_iter(writers.map(|(key, _)| key.clone())));
        }
        keys
    }

    /// A predicate has dropped an event. The audit names it, if the event changed an answer.
    pub fn dropped(&self, event: &Event, info: &Arc<PolicyInfo>, predicate: usize) {
        if self.is_used() && event.occasion == Occasion::Live && event.kind != EventKind::Generic {
            let kind = KindId::of(&info.api_version, &info.kind);
            let verdict = self.state.lock().verdict(kind, event.object.key(), event.version.number());
            verdict.get_or_init(|| (info.clone(), predicate));
        }
    }

    /// Answers a read that belongs to no run.
    pub fn read(&self, read: &mut Read) -> Result<Vec<Object>, ReadError> {
        let consulted = self.consulted(read)?;
        answer(read, &consulted, &self.index_user())
    }

    /// The caches that would answer a read.
    pub fn consulted(&self, read: &mut Read) -> Result<SmallVec<[Grant; 2]>, ReadError> {
        self.sources.lock().wiring.consult(read)
    }

    /// The `for` cache.
    pub fn targets(&self) -> Option<Arc<Cache>> {
        self.sources.lock().wiring.sources.first().map(|grant| grant.cache.clone())
    }

    /// A cached `for` object, with no record of the read.
    pub fn target(&self, key: &Key) -> Result<Option<Object>, ReadError> {
        let Some(cache) = self.targets() else { return Ok(None) };
        if cache.lacks(key.namespace()) { Err(ReadError::Unavailable) } else { Ok(cache.get(key)) }
    }

    pub fn baseline(&self) -> Baseline {
        Baseline(
            self.sources().into_iter().map(|Grant { cache, .. }| (cache.clone(), cache.progress.snapshot())).collect(),
        )
    }

    /// A run has read these kinds from elsewhere.
    pub fn untracked(&self, kinds: impl IntoIterator<Item = (String, String)>) {
        kinds.into_iter().for_each(|kind| self.state.lock().count_untracked(kind));
    }

    pub fn totals(&self) -> Totals {
        let state = self.state.lock();
        Totals { sets: state.sets.len(), bytes: state.sets.bytes(), ..state.totals.clone() }
    }

    /// Forgets the counts of the watches that are gone.
    pub fn retain_counts(&self, is_kept: impl Fn(&str) -> bool) {
        self.state.lock().totals.runs.retain(|watch, _| is_kept(watch));
    }

    /// A key's read set, with up to `limit` reads.
    pub fn view(&self, key: &Key, limit: usize) -> Option<ReadSetView> {
        let sets = &self.state.lock().sets;
        sets.slot_of(key).map(|slot| sets.view(slot, limit))
    }

    pub fn changes(&self) -> Vec<ChangedKey> {
        if self.is_used() { self.state.lock().changes() } else { Vec::new() }
    }

    /// Keeps those of [`Self::changes`] whose key has not begun a run since.
    pub fn retain_not_run_since(&self, changed: &mut Vec<ChangedKey>) {
        let sets = &self.state.lock().sets;
        let set_of = |key: &Key| sets.slot_of(key).map(|slot| sets.at(slot));
        changed.retain(|it| set_of(&it.key).is_some_and(|set| set.since == it.since && set.changes.is_some()));
    }

    pub(super) fn index_user(&self) -> IndexUser {
        self.sources.lock().index_user.clone()
    }

    /// Records a read against the caches that are to answer it, and returns them.
    pub(super) fn record(
        &self,
        key: &Key,
        since: u64,
        read: &mut Read,
        answerer: Answerer,
    ) -> Result<Consulted, ReadError> {
        let Sources { wiring, listeners, .. } = &mut *self.sources.lock();
        let consulted = wiring.answering(read, answerer).inspect_err(|_| self.refused(key, since))?;
        for Grant { cache, .. } in wiring.sources.iter().take(1).chain(&consulted) {
            if listeners.iter().all(|(known, _)| known.id != cache.id) {
                let (state, needs_step) = (self.state.clone(), self.needs_step.clone());
                let listener = Arc::new(Listener { cache: cache.id, kind: kind_of(cache), state, needs_step });
                cache.subscribe(listener.clone(), Moment::now());
                listeners.push((cache.clone(), listener));
            }
        }
        // An informer that stands in for these must be able to find the read by what it keeps of an object.
        let is_direct = consulted.iter().all(|grant| wiring.wakes(&grant.cache));
        let stand_ins = || {
            let caches = wiring.caches_of(KindId::of(&read.api_version, &read.kind));
            caches.filter(|cache| !is_direct && wiring.wakes(cache))
        };
        let can_anchor = |anchor: Indexed<&Path>| {
            let sees =
                |cache: &Cache, path| cache.resource.api_version == read.api_version && cache.resource.holds(path);
            is_direct || anchor.path().is_none_or(|path| stand_ins().all(|cache| sees(cache, path)))
        };
        let ids = SmallVec::<[u64; 2]>::from_iter(consulted.iter().map(|grant| grant.cache.id));
        self.is_used.store(true, Release);
        let sets = &mut self.state.lock().sets;
        let slot = sets.running(key, since);
        sets.record(slot, read, &ids, can_anchor);
        if !is_direct {
            let newest = stand_ins().map(|cache| cache.newest.load(Relaxed)).max().unwrap_or(0);
            let set = sets.at_mut(slot);
            for passed in [&mut set.passed_by_stand_ins, &mut set.running.get_or_insert_default().passed_by_stand_ins] {
                *passed = newest.max(*passed);
            }
        }
        Ok(consulted)
    }

    pub(super) fn refused(&self, key: &Key, since: u64) {
        self.is_used.store(true, Release);
        let sets = &mut self.state.lock().sets;
        let slot = sets.running(key, since);
        sets.at_mut(slot).was_refused = true;
    }
}

/// The ids of all caches of the kinds of which `wakes` accepts one.
fn caches_woken_by(wiring: &Wiring, wakes: impl Fn(&Cache) -> bool) -> Vec<u64> {
    let waking = wiring.sources.iter().filter(|grant| wakes(&grant.cache));
    waking.flat_map(|grant| wiring.caches_of(kind_of(&grant.cache))).map(|cache| cache.id).collect()
}

fn among(wanted: Vec<u64>) -> impl Fn(&[u64]) -> bool {
    move |caches| caches.iter().any(|id| wanted.contains(id))
}
