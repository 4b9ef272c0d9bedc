//! One version of a reconciler component, with its settings and `children`. It runs only once it has been planned.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use kube_rewire_core::controller::apply::{Hold, Prune};
use kube_rewire_core::time::Moment;
use parking_lot::Mutex;

use super::held::{HeldDelete, HeldPlan, Writes};
use super::memory::Memory;

struct Held {
    hold: Hold,
    prunes: Vec<Prune>,
    writes: Arc<Writes>,
}

pub struct Version {
    pub digest: String,
    is_cleared: AtomicBool,
    /// Its plan, while that waits for an approval.
    held: Mutex<Option<Held>>,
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
        self.held.lock().as_ref().map(|held| held.hold.clone())
    }

    pub fn held_plan(&self) -> Option<HeldPlan> {
        self.held.lock().as_ref().map(|Held { hold, prunes, writes }| HeldPlan {
            hold: hold.clone(),
            deletes: prunes.iter().filter(|prune| !prune.only_unmarks).map(HeldDelete::planned).collect(),
            writes: writes.clone(),
        })
    }

    /// Clears the version if its plan is within the budget, and otherwise holds it.
    pub fn judge(&self, prunes: Vec<Prune>, writes: Writes, budget: usize) -> Option<Hold> {
        let hold = Hold::of_version(&self.digest, &prunes, budget, Moment::now());
        match &hold {
            Some(hold) => *self.held.lock() = Some(Held { hold: hold.clone(), prunes, writes: writes.into() }),
            None => self.clear(),
        }
        hold
    }

    /// Lets the version run, and make the deletes of its plan.
    pub(super) fn approve(&self, memory: &Memory) {
        self.held.lock().iter().for_each(|held| memory.fuse.lock().approve_planned(&held.prunes));
        self.clear();
    }
}
