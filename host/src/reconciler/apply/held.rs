//! What an approval of a hold would let happen.

use std::sync::Arc;

use kube_rewire_core::controller::apply::{Hold, ObjectId, Planner, Prune};
use kube_rewire_core::object::{Key, Object};

use super::changes::Change;

/// The most creates and updates that a plan keeps to show, and the most that their objects may take together.
const MAX_WRITES: usize = 10_000;
const MAX_BYTES: usize = 32 << 20;

pub struct HeldPlan {
    pub hold: Hold,
    pub deletes: Vec<HeldDelete>,
    /// Only a held version has any. Past the budget, creates and updates go on.
    pub writes: Arc<Writes>,
}

pub struct HeldDelete {
    pub parent: Option<Key>,
    pub child: ObjectId,
    /// As it was planned on, or as a cache has it now.
    pub object: Option<Object>,
}

/// A plan's changes other than prunes, each with its parent.
#[derive(Default)]
pub struct Writes {
    pub changes: Vec<(Key, Change)>,
    /// Whether there were more than are kept.
    pub is_cut: bool,
    bytes: usize,
}

impl HeldDelete {
    pub(super) fn planned(prune: &Prune) -> Self {
        Self { parent: prune.mark.parent.key(), child: prune.mark.child.clone(), object: Some(prune.object.clone()) }
    }

    pub(super) fn cached(parent: Key, child: ObjectId, planner: &Planner) -> Self {
        let mut kinds = planner.kinds.iter().filter(|kind| kind.is_for(&child.group, &child.kind));
        let object = child.key().and_then(|key| kinds.find_map(|kind| kind.grant.cache.get(&key)));
        Self { parent: Some(parent), child, object }
    }
}

impl Writes {
    pub(super) fn add(&mut self, parent: &Key, changes: Vec<Change>) {
        for change in changes {
            self.bytes += change.before.iter().chain(&change.after).map(|it| it.text().len()).sum::<usize>();
            self.is_cut = self.changes.len() >= MAX_WRITES || self.bytes > MAX_BYTES;
            if !self.is_cut {
                self.changes.push((parent.clone(), change));
            }
        }
    }
}
