//! A read is stored in two parts: its shape, which many reads share, and a short term of its own.
//!
//! The term of a get is the object's namespace and name. That of a list is its namespace, and the value of one of its
//! conditions of equality, which is called its anchor. An event then finds its reads by looking its own terms up.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::read::KindId;
use crate::cache::{Indexed, Query};
use crate::object::{Object, Path, Resource};

/// The most anchors for one kind. Each costs every event a look at one path.
const MAX_ANCHORS: usize = 64;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub api_version: String,
    pub kind: String,
    pub kind_id: KindId,
    /// The ids of the caches that were consulted.
    pub caches: SmallVec<[u64; 2]>,
    /// A list's anchor, and its other conditions. A get has none.
    pub list: Option<(Indexed, Query)>,
    pub paths: Option<Vec<Path>>,
}

pub type ShapeId = u32;

/// An object before and after an event. A state is `None` where the object did not exist.
#[derive(Clone, Copy)]
pub struct States<'a> {
    pub old: Option<&'a Object>,
    pub new: Option<&'a Object>,
}

impl Shape {
    pub fn anchor(&self) -> Option<Indexed<&Path>> {
        self.list.as_ref().map(|(anchor, _)| anchor.borrowed())
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let conditions = self.list.iter().map(|(_, rest)| {
            let fields = rest.fields.iter().map(|(path, value)| 64 + path.as_str().len() + value.len());
            2 * (rest.labels.to_string().len() + rest.field_selector.to_string().len()) + fields.sum::<usize>()
        });
        400 + conditions.chain(self.paths.iter().flatten().map(|path| 32 + path.as_str().len())).sum::<usize>()
    }

    /// The paths that decide whether an object is in the answer, but for those of labels.
    pub fn condition_paths(&self) -> impl Iterator<Item = &Path> {
        self.list.iter().flat_map(|(anchor, rest)| anchor.path().into_iter().chain(rest.paths()))
    }

    /// Of the states that have this read's term, those that are in its answer.
    pub fn members<'a>(&self, States { old, new }: States<'a>) -> States<'a> {
        let is_member = |object: &&Object| self.list.as_ref().is_none_or(|(_, rest)| rest.matches(object));
        States { old: old.filter(is_member), new: new.filter(is_member) }
    }

    /// Whether the answer changes, given its [`Self::members`].
    pub fn is_changed(&self, members: States<'_>) -> bool {
        match (members.old, members.new, &self.paths) {
            (None, None, _) => false,
            (Some(old), Some(new), Some(paths)) => paths.iter().any(|path| old.differs(new, path)),
            _ => true,
        }
    }

    /// As [`Self::is_changed`], for an event of another informer, which may keep less of each object.
    pub fn may_be_changed(&self, states: States<'_>, seen_by: &Resource) -> bool {
        let is_hidden = |path: &Path| seen_by.api_version != self.api_version || !seen_by.holds(path);
        if self.condition_paths().any(is_hidden) {
            let has_labels = |object: &Object| {
                self.list.as_ref().is_none_or(|(_, rest)| rest.labels.matches(|key| object.label(key)))
            };
            return states.old.into_iter().chain(states.new).any(has_labels);
        }
        let members = self.members(states);
        self.is_changed(members) || members.new.is_some() && self.paths.iter().flatten().any(is_hidden)
    }
}

/// The shapes in use. Each goes with the last read that has it.
#[derive(Default)]
pub struct Shapes {
    ids: HashMap<Arc<Shape>, ShapeId>,
    /// Each shape with the number of its reads.
    by_id: HashMap<ShapeId, (Arc<Shape>, usize)>,
    next_id: ShapeId,
    /// For each kind, the anchors in use with the number of their shapes. `None` stands for gets.
    anchors: HashMap<KindId, Vec<(Option<Indexed>, usize)>>,
    hasher: foldhash::quality::RandomState,
    pub bytes: usize,
}

impl Shapes {
    pub fn get(&self, id: ShapeId) -> &Shape {
        &self.by_id[&id].0
    }

    pub fn find(&self, shape: &Shape) -> Option<ShapeId> {
        self.ids.get(shape).copied()
    }

    /// Adds a shape that has no read yet. The caller must [`Self::retain`] it.
    pub fn insert(&mut self, shape: Shape) -> ShapeId {
        while self.by_id.contains_key(&self.next_id) {
            self.next_id = self.next_id.wrapping_add(1);
        }
        let anchors = self.anchors.entry(shape.kind_id).or_default();
        match anchors.iter_mut().find(|(known, _)| known.as_ref().map(Indexed::borrowed) == shape.anchor()) {
            Some((_, count)) => *count += 1,
            None => anchors.push((shape.anchor().map(Indexed::owned), 1)),
        }
        self.bytes += shape.size();
        let shape = Arc::new(shape);
        self.ids.insert(shape.clone(), self.next_id);
        self.by_id.insert(self.next_id, (shape, 0));
        self.next_id
    }

    pub fn retain(&mut self, id: ShapeId) {
        self.by_id.entry(id).and_modify(|(_, reads)| *reads += 1);
    }

    pub fn release(&mut self, id: ShapeId) {
        let Some((_, reads)) = self.by_id.get_mut(&id) else { return };
        *reads -= 1;
        if *reads == 0
            && let Some((shape, _)) = self.by_id.remove(&id)
        {
            self.ids.remove(&shape);
            self.bytes -= shape.size();
            self.anchors.entry(shape.kind_id).or_default().retain_mut(|(anchor, count)| {
                *count -= usize::from(anchor.as_ref().map(Indexed::borrowed) == shape.anchor());
                *count > 0
            });
        }
    }

    pub fn has_room_for(&self, kind: KindId, anchor: Indexed<&Path>) -> bool {
        self.anchors(kind).count() < MAX_ANCHORS || self.anchors(kind).any(|known| known == Some(anchor))
    }

    /// Stands for all reads of one kind that have this anchor and term. An empty namespace is all of them, or none.
    pub fn bucket(&self, kind: KindId, anchor: Option<Indexed<&Path>>, namespace: &str, value: &str) -> u64 {
        self.hash((kind, anchor, namespace, value))
    }

    pub fn hash(&self, value: impl Hash) -> u64 {
        self.hasher.hash_one(value)
    }

    /// The buckets that an object is in, each with those of its states that put it there.
    pub fn buckets_of<'a>(&self, kind: KindId, states: States<'a>) -> Vec<(u64, States<'a>)> {
        let Some(key) = states.new.or(states.old).map(Object::key) else { return Vec::new() };
        let namespace = key.namespace().unwrap_or_default();
        let mut buckets = Vec::new();
        for anchor in self.anchors(kind) {
            let Some(anchor) = anchor else {
                buckets.push((self.bucket(kind, None, namespace, key.name()), states));
                continue;
            };
            let [old, new] = [states.old, states.new].map(|state| {
                let mut terms = state.map(|object| anchor.terms(object)).unwrap_or_default();
                terms.sort_unstable();
                terms.dedup();
                terms
            });
            for term in old.iter().chain(new.iter().filter(|term| old.binary_search(term).is_err())) {
                let states = States {
                    old: states.old.filter(|_| old.binary_search(term).is_ok()),
                    new: states.new.filter(|_| new.binary_search(term).is_ok()),
                };
                let scopes = key.namespace().into_iter().chain([""]);
                buckets.extend(scopes.map(|scope| (self.bucket(kind, Some(anchor), scope, term), states)));
            }
        }
        buckets
    }

    fn anchors(&self, kind: KindId) -> impl Iterator<Item = Option<Indexed<&Path>>> {
        self.anchors.get(&kind).into_iter().flatten().map(|(anchor, _)| anchor.as_ref().map(Indexed::borrowed))
    }
}
