//! One version of a reconciler component, with its settings and `children`. It runs only once it has been planned.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use kube_rewire_core::controller::apply::{Hold, Prune};
use kube_rewire_core::time::Moment;
use parking_lot::Mutex;

use super::memory::Memory;

pub struct Version {
    pub digest: String,
    is_cleared: AtomicBool,
    /// Its plan's deletes, while they wait for an approval.
    held: Mutex<Option<(Hold, Vec<Prune>)>>,
    /// Lets one run plan it, while the others wait.
    pub(super) planning: tokio::sync::Mutex<()>,
}

impl Version {
    /// One that cannot delete anything is cleared from the start.
    pub(super) fn new(digest: String, can_delete: bool) -> Self {
        Self { digest, is_cleared: (!can_delete).into(), held: Mutex::default(), planning: Default::default() }
    }

    pub fn is_cleared(&self) -> bool {
        self.is_cleared.load(Relaxed)
    }

    pub fn clear(&self) {
        self.is_cleared.store(true, Relaxed);
        *self.held.lock() = None;
    }

    pub fn hold(&self) -> Option<Hold> {
        self.held.lock().as_ref().map(|(hold, _)| hold.clone())
    }

    /// Clears the version if its plan is within the budget, and otherwise holds it.
    pub fn judge(&self, prunes: Vec<Prune>, budget: usize) -> Option<Hold> {
        let hold = Hold::of_version(&self.digest, &prunes, budget, Moment::now());
        match &hold {
            Some(hold) => *self.held.lock() = Some((hold.clone(), prunes)),
            None => self.clear(),
        }
        hold
    }

    /// Lets the version run, and make the deletes of its plan.
    pub(super) fn approve(&self, memory: &Memory) {
        self.held.lock().iter().for_each(|(_, prunes)| memory.fuse.lock().approve_planned(prunes));
        self.clear();
    }
}
