//! Wakes the parents that wait for the finalizer, as `host/src/manager/deletions.rs` does.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::cache::{Listing, Subscriber};
use crate::controller::Controller;
use crate::controller::apply::finalizer;
use crate::event::{Event, EventKind};
use crate::object::Object;

pub struct Deletions {
    controller: Weak<Controller>,
    finalizer: String,
    /// By the parent's uid.
    known: Mutex<BTreeMap<String, Deletion>>,
}

#[derive(Clone, Copy, Default)]
pub struct Deletion {
    pub is_orphaning: bool,
    pub is_done: bool,
}

impl Deletions {
    pub fn new(controller: &Arc<Controller>) -> Arc<Self> {
        let finalizer = finalizer(&controller.name);
        Arc::new(Self { controller: Arc::downgrade(controller), finalizer, known: Mutex::default() })
    }

    pub fn is_waiting(&self, parent: &Object) -> bool {
        parent.deleting() && parent.has_finalizer(&self.finalizer)
    }

    /// Whether any cache has shown `parent` waiting, be it in a later state than this.
    pub fn has_begun(&self, parent: &Object) -> bool {
        self.known.lock().contains_key(&*parent.uid())
    }

    pub fn of(&self, parent: &Object) -> Deletion {
        let mut known = self.known.lock();
        let deletion = known.entry(parent.uid().into()).or_default();
        deletion.is_orphaning |= parent.has_finalizer("orphan");
        *deletion
    }

    pub fn finish(&self, parent: &Object) {
        self.known.lock().entry(parent.uid().into()).or_default().is_done = true;
    }
}

impl Subscriber for Deletions {
    fn event(&self, event: &Event) {
        let parent = &event.object;
        if event.kind != EventKind::Delete && self.is_waiting(parent) && !self.of(parent).is_done {
            self.controller.upgrade().iter().for_each(|controller| controller.enqueue(parent.key(), event.at));
        }
    }

    fn listing(&self, listing: Listing) {
        listing.for_each(|event| self.event(&event));
    }
}
