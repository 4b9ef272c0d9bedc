//! Wakes the parents that wait for a controller's finalizer, past every selector and predicate.

use std::sync::{Arc, Weak};

use kube_rewire_core::cache::{Cache, Listing, Subscriber};
use kube_rewire_core::controller::Controller;
use kube_rewire_core::controller::apply::finalizer;
use kube_rewire_core::event::{Event, EventKind};
use kube_rewire_core::time::Moment;

use crate::reconciler::apply::Applier;

/// Follows the `for` cache and that of the parents with the finalizer's label, for as long as it is held.
pub struct DeletionWatch {
    listener: Arc<Listener>,
    caches: Vec<Arc<Cache>>,
}

struct Listener {
    controller: Weak<Controller>,
    applier: Arc<Applier>,
    finalizer: String,
}

impl DeletionWatch {
    /// Only a controller with `children` needs one.
    pub fn start(controller: &Arc<Controller>, applier: &Arc<Applier>) -> Option<Self> {
        let caches = vec![applier.spec.finalizing.clone()?, applier.spec.planner.parents.clone()];
        let listener = Arc::new(Listener {
            controller: Arc::downgrade(controller),
            applier: applier.clone(),
            finalizer: finalizer(&controller.name),
        });
        caches.iter().for_each(|cache| cache.subscribe(listener.clone(), Moment::now()));
        Some(Self { listener, caches })
    }

    /// Queues every parent that waits. A standby forgets its keys.
    pub fn sweep(&self) {
        self.caches.iter().for_each(|cache| cache.sweep(&*self.listener, Moment::now()));
    }
}

impl Drop for DeletionWatch {
    fn drop(&mut self) {
        self.caches.iter().for_each(|cache| cache.unsubscribe(&*self.listener));
    }
}

impl Subscriber for Listener {
    fn event(&self, event: &Event) {
        let parent = &event.object;
        if !parent.deleting() {
            return;
        }
        let deletions = &self.applier.memory.deletions;
        if event.kind == EventKind::Delete {
            return deletions.lock().end(parent);
        }
        if parent.has_finalizer(&self.finalizer) && !deletions.lock().of(parent).is_done {
            self.controller.upgrade().iter().for_each(|controller| controller.enqueue(parent.key(), event.at));
        }
    }

    fn listing(&self, listing: Listing) {
        listing.for_each(|event| self.event(&event));
    }
}
