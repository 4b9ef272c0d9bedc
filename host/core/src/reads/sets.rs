//! Each key's read set, and the index from an object to the keys that have read it.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included};

use hashbrown::HashMap;

use super::changes::{Changes, ReadId};
use super::read::{KindId, Read, Target};
use super::shapes::{Shape, ShapeId, Shapes, States};
use crate::cache::{Indexed, Query};
use crate::object::{Key, Path};

/// Past either bound, a further read counts as one of its whole namespace. Past twice that, as one of its whole kind.
const MAX_READS: usize = 1024;
const MAX_BYTES: usize = 256 << 10;
/// What a read takes in the index and in its set, beside its term.
const READ_BYTES: usize = 36;
const SET_BYTES: usize = 168;
/// How many reads of a bucket are counted, in the search for the anchor that sets a list apart best.
const CROWDED: usize = 8;

pub type Slot = u32;

#[derive(Default)]
pub struct Sets {
    slots: HashMap<Key, Slot>,
    sets: Vec<Option<ReadSet>>,
    free: Vec<Slot>,
    /// Each read of each key. Those of one bucket stand together, and within it those of one shape.
    index: BTreeSet<(u64, ShapeId, Slot)>,
    pub shapes: Shapes,
    term_bytes: usize,
}

pub struct ReadSet {
    pub key: Key,
    /// The terms of the reads of runs that have ended, each as `namespace/value`, with nothing between them.
    terms: Box<str>,
    /// Each of those reads' shape, and where its term ends.
    reads: Box<[(ShapeId, u32)]>,
    /// The latest run began after every event with a lower id.
    pub since: u64,
    /// An informer that stands in for one that was read had come this far by then, so it wakes for nothing older.
    pub passed_by_stand_ins: u64,
    pub running: Option<Box<Running>>,
    pub changes: Option<Box<Changes>>,
    /// Whether any answer has changed since the latest run began, by the key's own write too.
    pub is_changed: bool,
    /// The first read whose answer had changed when the latest run began.
    pub woken_by: Option<ReadId>,
    /// Whether a read was refused, which another configuration might allow.
    pub was_refused: bool,
    pub is_widened: bool,
    /// Whether a reload has changed the informers behind its reads, so that it must run before `readers` can wake it.
    pub is_outdated: bool,
    /// Whether the key is listed among those whose object is gone.
    pub is_orphan: bool,
}

/// The reads of the run that is under way.
#[derive(Default)]
pub struct Running {
    pub reads: HashMap<ReadId, Box<str>>,
    bytes: usize,
    pub changes: Changes,
    /// As [`ReadSet::passed_by_stand_ins`], for these reads alone.
    pub passed_by_stand_ins: u64,
    /// Whether the earlier reads are outdated, so that not even a failure keeps them.
    pub replaces_earlier: bool,
}

/// A read set, for people.
pub struct ReadSetView {
    pub count: usize,
    pub is_widened: bool,
    /// Those that woke the key or have changed come first.
    pub reads: Vec<ReadView>,
}

pub struct ReadView {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    /// A list has no name.
    pub name: Option<String>,
    pub conditions: Vec<String>,
    pub paths: Option<Vec<Path>>,
    pub woke_last_run: bool,
    pub is_changed: bool,
}

impl ReadSet {
    pub fn has_changes(&self) -> bool {
        self.changes.is_some() || self.running.as_ref().is_some_and(|running| !running.changes.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.reads.is_empty() && self.running.as_ref().is_none_or(|running| running.reads.is_empty())
    }

    /// The shapes of all its reads, those of the present run too.
    pub fn shapes(&self) -> impl Iterator<Item = ShapeId> {
        let running = self.running.iter().flat_map(|running| running.reads.keys().map(|(_, shape)| *shape));
        self.reads.iter().map(|(shape, _)| *shape).chain(running)
    }

    fn settled(&self) -> impl Iterator<Item = (ShapeId, &str)> {
        let starts = std::iter::once(0).chain(self.reads.iter().map(|(_, end)| *end));
        self.reads.iter().zip(starts).map(|((shape, end), start)| (*shape, &self.terms[start as usize..*end as usize]))
    }
}

impl Sets {
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Roughly the memory that the sets take.
    pub fn bytes(&self) -> usize {
        self.len() * SET_BYTES + self.index.len() * READ_BYTES + self.term_bytes + self.shapes.bytes
    }

    pub fn slot_of(&self, key: &Key) -> Option<Slot> {
        self.slots.get(key).copied()
    }

    pub fn at(&self, slot: Slot) -> &ReadSet {
        self.sets[slot as usize].as_ref().expect("a slot is freed with its last use")
    }

    pub fn at_mut(&mut self, slot: Slot) -> &mut ReadSet {
        self.sets[slot as usize].as_mut().expect("a slot is freed with its last use")
    }

    pub fn iter(&self) -> impl Iterator<Item = &ReadSet> {
        self.sets.iter().flatten()
    }

    /// The slot of a key whose run began at `since`. It gets a set if it has none.
    pub fn running(&mut self, key: &Key, since: u64) -> Slot {
        let slot = *self.slots.entry(key.clone()).or_insert_with(|| self.free.pop().unwrap_or(self.sets.len() as Slot));
        if slot as usize == self.sets.len() {
            self.sets.push(None);
        }
        let set = self.sets[slot as usize].get_or_insert_with(|| ReadSet {
            key: key.clone(),
            terms: "".into(),
            reads: [].into(),
            since,
            passed_by_stand_ins: 0,
            running: None,
            changes: None,
            is_changed: false,
            woken_by: None,
            was_refused: false,
            is_widened: false,
            is_outdated: false,
            is_orphan: false,
        });
        set.since = since;
        set.running.get_or_insert_default();
        slot
    }

    /// Adds a read to a running key. A list is anchored only where `can_anchor` allows.
    pub fn record(&mut self, slot: Slot, read: &Read, caches: &[u64], can_anchor: impl Fn(Indexed<&Path>) -> bool) {
        let kind_id = KindId::of(&read.api_version, &read.kind);
        let namespace = read.namespace().unwrap_or_default();
        let (list, value) = match &read.target {
            Target::Get(key) => (None, key.name().into()),
            Target::List(query) => {
                let usable = |anchor| can_anchor(anchor) && self.shapes.has_room_for(kind_id, anchor);
                let crowd = |anchor, value: &str| {
                    let bucket = self.shapes.bucket(kind_id, Some(anchor), namespace, value);
                    let reads = self.index.range((bucket, 0, 0)..=(bucket, ShapeId::MAX, Slot::MAX));
                    reads.take(CROWDED).filter(|(.., other)| *other != slot).count()
                };
                let equalities = query.equalities().filter(|(anchor, _)| usable(*anchor));
                let best = equalities.min_by_key(|(anchor, value)| crowd(*anchor, value));
                let (anchor, value) = best.unwrap_or((Indexed::Everything, "".into()));
                (Some((anchor.owned(), query.without(anchor, &value))), value)
            }
        };
        let (api_version, kind) = (read.api_version.clone(), read.kind.clone());
        let shape = Shape { api_version, kind, kind_id, caches: caches.into(), list, paths: read.paths.clone() };
        match self.shapes.find(&shape) {
            Some(known) => self.add(slot, known, namespace, &value, 0),
            None => {
                let size = shape.size();
                let id = self.shapes.insert(shape);
                self.shapes.retain(id);
                self.add(slot, id, namespace, &value, size);
                self.shapes.release(id);
            }
        }
    }

    /// Adds a read, or a wider one if the set is full. `shape_bytes` is the size of a shape that no other read has.
    fn add(&mut self, slot: Slot, shape: ShapeId, namespace: &str, value: &str, shape_bytes: usize) {
        let id = self.read_id(shape, namespace, value);
        let running = self.at_mut(slot).running.get_or_insert_default();
        let fill = (running.reads.len() / MAX_READS).max(running.bytes / MAX_BYTES);
        if fill == 0 || running.reads.contains_key(&id) {
            return self.insert(slot, id, format!("{namespace}/{value}"), shape_bytes);
        }
        self.at_mut(slot).is_widened = true;
        let Shape { api_version, kind, kind_id, caches, .. } = self.shapes.get(shape);
        let wide = Shape {
            api_version: api_version.clone(),
            kind: kind.clone(),
            kind_id: *kind_id,
            caches: caches.clone(),
            list: Some((Indexed::Everything, Query::default())),
            paths: None,
        };
        let wide = self.shapes.find(&wide).unwrap_or_else(|| self.shapes.insert(wide));
        let namespace = if fill == 1 { namespace } else { "" };
        self.insert(slot, self.read_id(wide, namespace, ""), format!("{namespace}/"), 0);
    }

    fn insert(&mut self, slot: Slot, id: ReadId, term: String, shape_bytes: usize) {
        let running = self.at_mut(slot).running.get_or_insert_default();
        let bytes = term.len() + shape_bytes;
        if running.reads.insert(id, term.into()).is_none() {
            running.bytes += bytes;
        }
        if self.index.insert((id.0, id.1, slot)) {
            self.shapes.retain(id.1);
        }
    }

    /// Ends a key's run. Its reads become the set, with the earlier ones if `keeps_earlier`. Returns what changed meanwhile.
    pub fn settle(&mut self, slot: Slot, keeps_earlier: bool) -> Changes {
        let keeps_earlier = keeps_earlier && self.at(slot).running.as_ref().is_none_or(|run| !run.replaces_earlier);
        let earlier = Vec::from_iter(self.at(slot).settled().map(|(shape, term)| (shape, term.to_owned())));
        for (shape, term) in earlier.iter().filter(|_| keeps_earlier) {
            let (namespace, value) = split(term);
            self.add(slot, *shape, namespace, value, 0);
        }
        let running = self.at_mut(slot).running.take().unwrap_or_default();
        for (shape, term) in &earlier {
            let (namespace, value) = split(term);
            let id = self.read_id(*shape, namespace, value);
            if !running.reads.contains_key(&id) && self.index.remove(&(id.0, id.1, slot)) {
                self.shapes.release(*shape);
            }
        }
        let mut terms = String::new();
        let ends = running.reads.iter().map(|((_, shape), term)| {
            terms.push_str(term);
            (*shape, terms.len() as u32)
        });
        let reads = ends.collect();
        self.term_bytes = self.term_bytes + terms.len() - self.at(slot).terms.len();
        let set = self.at_mut(slot);
        (set.terms, set.reads) = (terms.as_str().into(), reads);
        if !keeps_earlier {
            set.passed_by_stand_ins = running.passed_by_stand_ins;
        }
        running.changes
    }

    /// Forgets a key that is not running.
    pub fn remove(&mut self, slot: Slot) {
        self.settle(slot, false);
        if let Some(set) = self.sets[slot as usize].take() {
            self.slots.remove(&set.key);
            self.free.push(slot);
        }
    }

    /// The reads that an object's states may bear on, each with the states that have its term.
    ///
    /// It visits each read once, however many keys have made it.
    pub fn reads_of<'a>(&self, kind: KindId, states: States<'a>) -> Vec<(ReadId, States<'a>)> {
        let mut found = Vec::new();
        for (bucket, states) in self.shapes.buckets_of(kind, states) {
            let end = Included((bucket, ShapeId::MAX, Slot::MAX));
            let mut start = Included((bucket, 0, 0));
            while let Some(&(_, shape, _)) = self.index.range((start, end)).next() {
                found.push(((bucket, shape), states));
                start = Excluded((bucket, shape, Slot::MAX));
            }
        }
        found
    }

    pub fn readers(&self, (bucket, shape): ReadId) -> impl Iterator<Item = Slot> {
        self.index.range((bucket, shape, 0)..=(bucket, shape, Slot::MAX)).map(|(.., slot)| *slot)
    }

    pub fn view(&self, slot: Slot, limit: usize) -> ReadSetView {
        let set = self.at(slot);
        let view = |(id, term): (ShapeId, &str)| {
            let (shape, (namespace, value)) = (self.shapes.get(id), split(term));
            let id = self.read_id(id, namespace, value);
            ReadView {
                api_version: shape.api_version.clone(),
                kind: shape.kind.clone(),
                namespace: (!namespace.is_empty()).then(|| namespace.to_owned()),
                name: shape.list.is_none().then(|| value.to_owned()),
                conditions: shape.list.iter().flat_map(|(anchor, rest)| conditions(anchor, value, rest)).collect(),
                paths: shape.paths.clone(),
                woke_last_run: set.woken_by == Some(id),
                is_changed: set.changes.iter().flat_map(|it| &it.list).any(|change| change.read == id),
            }
        };
        let mut reads = Vec::from_iter(set.settled().map(view));
        let place = |it: &ReadView| (it.kind.clone(), it.namespace.clone(), it.name.clone(), it.conditions.clone());
        reads.sort_by_cached_key(|it| (!it.woke_last_run, !it.is_changed, place(it)));
        reads.truncate(limit);
        ReadSetView { count: set.reads.len(), is_widened: set.is_widened, reads }
    }

    fn read_id(&self, id: ShapeId, namespace: &str, value: &str) -> ReadId {
        let shape = self.shapes.get(id);
        (self.shapes.bucket(shape.kind_id, shape.anchor(), namespace, value), id)
    }
}

/// A term's namespace and value. No namespace holds a slash.
fn split(term: &str) -> (&str, &str) {
    term.split_once('/').unwrap_or_default()
}

/// A list's conditions, as the query of a URL has them.
fn conditions(anchor: &Indexed, value: &str, rest: &Query) -> Vec<String> {
    let first = match anchor {
        Indexed::Everything => None,
        Indexed::Labels => Some(format!("labelSelector={value}")),
        Indexed::Path(path) => Some(format!("where={path}={value}")),
        Indexed::Selectable(path) => {
            Some(format!("fieldSelector={}={value}", Vec::from_iter(path.segments()).join(".")))
        }
    };
    let selectors = [("label", rest.labels.to_string()), ("field", rest.field_selector.to_string())];
    let selectors = selectors.into_iter().filter(|(_, text)| !text.is_empty());
    let selectors = selectors.map(|(name, text)| format!("{name}Selector={text}"));
    let paths = rest.fields.iter().map(|(path, value)| format!("where={path}={value}"));
    first.into_iter().chain(selectors).chain(paths).collect()
}
