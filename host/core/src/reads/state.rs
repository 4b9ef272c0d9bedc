//! All that a tracker keeps behind its inner lock, and what a run's start and end do to it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;

use hashbrown::HashMap;

use super::changes::{ChangedKey, ChangedObject, Changes, DroppedBy};
use super::pending::Pending;
use super::read::KindId;
use super::sets::{ReadSet, Sets, Slot};
use super::writes::Write;
use crate::object::Key;
use crate::queue::Run;

/// The most sets of keys whose object is gone. The oldest goes, as all would at a restart.
const MAX_ORPHANS: usize = 100_000;
/// A predicate's verdict finds its change for at least this many later events.
const VERDICTS: usize = 16 << 10;
const MAX_UNTRACKED: usize = 100;
const MAX_KIND_BYTES: usize = 512;

#[derive(Default)]
pub struct State {
    pub sets: Sets,
    pub pending: HashMap<Key, Pending>,
    /// The keys that reported writes, each with the time at which to look whether those can be forgotten.
    pub writers: VecDeque<(Instant, Key)>,
    orphans: VecDeque<Key>,
    /// The keys that have read a state which the informer that wakes them had already left behind, or whose writes a
    /// relist may have passed over. They are to run.
    pub overtaken: BTreeSet<Key>,
    /// The id of the `for` cache, and those of the caches whose events wake readers.
    pub targets: Option<u64>,
    pub waking: Vec<u64>,
    /// Where the listener and the watches meet, in either order: the newer and the older half, by a hash of the change.
    verdicts: [HashMap<u64, DroppedBy>; 2],
    pub totals: Totals,
}

#[derive(Clone, Default)]
pub struct Totals {
    pub sets: usize,
    pub bytes: usize,
    /// By the watch's name.
    pub runs: BTreeMap<String, RunCounts>,
    /// For each apiVersion and kind, the runs that read it from elsewhere.
    pub untracked: BTreeMap<(String, String), u64>,
    /// Reruns that `ignoreOwnWrites` spared.
    pub cancelled: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunCounts {
    /// The runs that a watch's events woke.
    pub runs: u64,
    /// Those for which nothing in the key's read set had changed.
    pub spare: u64,
}

/// How a run ended.
pub struct Ending {
    /// The run began after every event with a lower id.
    pub since: u64,
    pub succeeded: bool,
    pub found_anything: bool,
    pub object_exists: bool,
    pub writes: Vec<Write>,
}

impl State {
    /// Returns whether the key has a set in which nothing has changed.
    pub fn begin(&mut self, key: &Key, since: u64) -> bool {
        if self.sets.slot_of(key).is_none() {
            return false;
        }
        let slot = self.sets.running(key, since);
        let set = self.sets.at_mut(slot);
        let changes = set.changes.take();
        set.woken_by = changes.as_ref().and_then(|changes| changes.list.first()).map(|change| change.read);
        (set.was_refused, set.is_widened) = (false, false);
        set.running.get_or_insert_default().replaces_earlier = std::mem::take(&mut set.is_outdated);
        !std::mem::take(&mut set.is_changed) && changes.is_none()
    }

    pub fn count(&mut self, run: &Run, was_unchanged: bool) {
        let is_spare = was_unchanged && run.attempt == 1 && run.causes.only_events().is_some();
        let mut watches = Vec::from_iter(run.causes.events().map(|event| &event.info.watch));
        watches.sort_unstable();
        watches.dedup();
        for watch in watches.into_iter().filter(|_| run.attempt == 1) {
            let counts = self.totals.runs.entry(watch.clone()).or_default();
            counts.runs += 1;
            counts.spare += u64::from(is_spare);
        }
    }

    pub fn count_untracked(&mut self, kind: (String, String)) {
        let untracked = &mut self.totals.untracked;
        let fits = untracked.len() < MAX_UNTRACKED && kind.0.len() + kind.1.len() <= MAX_KIND_BYTES;
        if fits || untracked.contains_key(&kind) {
            *untracked.entry(kind).or_default() += 1;
        }
    }

    pub fn end(&mut self, key: &Key, ending: Ending, now: Instant) {
        if !ending.writes.is_empty() || self.pending.contains_key(key) {
            self.update_pending(key, |pending| pending.set_writes(ending.writes, now));
        }
        let Some(slot) = self.sets.slot_of(key) else { return };
        let in_run = self.sets.settle(slot, !ending.succeeded);
        let set = self.sets.at_mut(slot);
        let is_over = ending.succeeded && !ending.object_exists && !ending.found_anything;
        if is_over || set.is_empty() && !set.was_refused {
            return self.sets.remove(slot);
        }
        let mut changes = Changes { list: Vec::new(), is_incomplete: in_run.is_incomplete };
        let pending = self.pending.get(key);
        let by_others = in_run.list.into_iter().filter(|it| pending.is_none_or(|own| !own.is_likely_own(&it.seen)));
        by_others.for_each(|change| changes.add(change, None));
        set.changes = (!changes.is_empty()).then(|| changes.into());
        self.set_orphan(slot, !ending.object_exists);
    }

    pub fn update_pending(&mut self, key: &Key, update: impl FnOnce(&mut Pending)) {
        let pending = self.pending.entry(key.clone()).or_default();
        update(pending);
        if pending.is_empty() {
            self.pending.remove(key);
        }
    }

    pub fn set_orphan(&mut self, slot: Slot, is_orphan: bool) {
        let set = self.sets.at_mut(slot);
        if std::mem::replace(&mut set.is_orphan, is_orphan) || !is_orphan {
            return;
        }
        self.orphans.push_back(set.key.clone());
        if self.orphans.len() > MAX_ORPHANS
            && let Some(oldest) = self.orphans.pop_front().and_then(|key| self.sets.slot_of(&key))
            && self.sets.at(oldest).is_orphan
            && self.sets.at(oldest).running.is_none()
        {
            self.sets.remove(oldest);
        }
    }

    /// The place for the verdict on one change of one object, whichever informer brings it.
    pub fn verdict(&mut self, kind: KindId, object: &Key, version: Option<u64>) -> DroppedBy {
        let id = self.sets.shapes.hash((kind, object, version));
        let [newer, older] = &mut self.verdicts;
        if newer.len() >= VERDICTS {
            std::mem::swap(newer, older);
            newer.clear();
        }
        older.get(&id).cloned().unwrap_or_else(|| newer.entry(id).or_default().clone())
    }

    /// The keys with a changed answer that `wanted` accepts, by the ids of the caches that gave it.
    pub fn changed_keys(&self, wanted: impl Fn(&[u64]) -> bool) -> Vec<Key> {
        let is_wanted = |set: &&ReadSet| {
            let is_wanted = |shape| wanted(&self.sets.shapes.get(shape).caches);
            let mut all = set.changes.as_deref().into_iter().chain(set.running.as_ref().map(|it| &it.changes));
            all.any(|changes| match changes.is_incomplete {
                true => set.shapes().any(is_wanted),
                false => changes.list.iter().any(|change| is_wanted(change.read.1)),
            })
        };
        self.sets.iter().filter(is_wanted).map(|set| set.key.clone()).collect()
    }

    /// The changes of the keys that are not running, with one entry for each object.
    pub fn changes(&self) -> Vec<ChangedKey> {
        let describe = |set: &ReadSet| {
            let mut objects = Vec::<ChangedObject>::new();
            for change in &set.changes.as_ref()?.list {
                let (shape, seen) = (self.sets.shapes.get(change.read.1), &change.seen);
                match objects.iter_mut().find(|known| known.kind == shape.kind && known.object == seen.object) {
                    Some(known) => known.paths.extend(change.paths.iter().cloned()),
                    None => objects.push(ChangedObject {
                        api_version: shape.api_version.clone(),
                        kind: shape.kind.clone(),
                        object: seen.object.clone(),
                        paths: change.paths.to_vec(),
                        cache: seen.cache,
                        event: seen.event,
                        version: seen.version,
                        dropped_by: seen.dropped_by.clone(),
                    }),
                }
            }
            for object in &mut objects {
                object.paths.sort_unstable();
                object.paths.dedup();
            }
            Some(ChangedKey { key: set.key.clone(), since: set.since, objects })
        };
        self.sets.iter().filter(|set| !self.overtaken.contains(&set.key)).filter_map(describe).collect()
    }
}
