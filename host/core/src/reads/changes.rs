//! How the answers in a key's read set have changed since they were read.

use std::sync::{Arc, OnceLock};

use super::read::KindId;
use super::shapes::ShapeId;
use crate::event::EventKind;
use crate::object::Key;
use crate::policy::PolicyInfo;

/// The most changed objects that a key keeps between runs, and during one. Its own writes are among the latter.
const MAX_CHANGES: usize = 8;
const MAX_CHANGES_IN_RUN: usize = 4096;
/// The most paths that one change names.
pub const MAX_PATHS: usize = 16;

/// Names one read: its bucket and its shape.
pub type ReadId = (u64, ShapeId);

/// The watch and the top-level predicate that dropped an event, once one has.
pub type DroppedBy = Arc<OnceLock<(Arc<PolicyInfo>, usize)>>;

/// An event without its objects. All the keys whose answers it changed share it.
pub struct Seen {
    pub cache: u64,
    pub kind_id: KindId,
    pub object: Key,
    pub event: u64,
    pub kind: EventKind,
    pub version: Option<u64>,
    pub previous: Option<u64>,
    /// The uid of an object that is deleted, or is about to be.
    pub deleted_uid: Option<String>,
    pub dropped_by: DroppedBy,
}

#[derive(Clone)]
pub struct Change {
    pub read: ReadId,
    /// The latest event.
    pub seen: Arc<Seen>,
    pub paths: Arc<[String]>,
    /// A hash of the object's part in the answer that was read. `None` where the run may have seen several.
    pub before: Option<u64>,
}

#[derive(Default)]
pub struct Changes {
    pub list: Vec<Change>,
    /// Whether there were more than the list holds.
    pub is_incomplete: bool,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty() && !self.is_incomplete
    }

    /// Keeps the change apart from the others, since it is not yet known which are the run's own.
    pub fn add_in_run(&mut self, change: Change) {
        if self.list.len() < MAX_CHANGES_IN_RUN {
            self.list.push(Change { before: None, ..change });
        } else {
            self.is_incomplete = true;
        }
    }

    /// Joins the change to an earlier one of its object. If that leaves the answer as it was read, both go.
    pub fn add(&mut self, change: Change, after: Option<u64>) {
        let is_same = |known: &Change| {
            (known.read, known.seen.cache, &known.seen.object) == (change.read, change.seen.cache, &change.seen.object)
        };
        match self.list.iter().position(is_same) {
            Some(index) if after.is_some() && self.list[index].before == after && !self.is_incomplete => {
                self.list.remove(index);
            }
            Some(index) => {
                let known = &mut self.list[index];
                known.seen = change.seen;
                let fresh = Vec::from_iter(change.paths.iter().filter(|path| !known.paths.contains(path)));
                if !fresh.is_empty() && known.paths.len() < MAX_PATHS {
                    known.paths = known.paths.iter().chain(fresh).take(MAX_PATHS).cloned().collect();
                }
            }
            None if self.list.len() < MAX_CHANGES => {
                self.list.reserve_exact(1);
                self.list.push(change);
            }
            None => self.is_incomplete = true,
        }
    }
}

/// A key whose answers have changed since its last run.
pub struct ChangedKey {
    pub key: Key,
    pub(super) since: u64,
    pub objects: Vec<ChangedObject>,
}

pub struct ChangedObject {
    pub api_version: String,
    pub kind: String,
    pub object: Key,
    /// The paths that were read, and have changed. There are none if the object only came or went.
    pub paths: Vec<String>,
    /// The cache, the id and the resourceVersion of the latest event.
    pub cache: u64,
    pub event: u64,
    pub version: Option<u64>,
    pub dropped_by: DroppedBy,
}
