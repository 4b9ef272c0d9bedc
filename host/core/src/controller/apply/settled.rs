//! What the host knows to be applied already, so that a run at rest sends nothing. After a restart it knows nothing.

use hashbrown::HashMap;

use super::mark::ObjectId;
use crate::object::Object;

/// One parent's objects, each in the state in which an apply last had nothing to change.
#[derive(Default)]
pub struct Settled {
    pub(super) objects: HashMap<ObjectId, Applied>,
    /// The hash of the reply for which every child was settled.
    pub(super) reply: Option<u64>,
    pub(super) needs_finalizer: bool,
}

#[derive(Clone)]
pub(super) struct Applied {
    /// The hash of what was applied, and of the part of the object that it could change.
    pub body: u64,
    pub part: u64,
    pub version: Box<str>,
}

impl Settled {
    /// Whether `children` are just those of the last run, and none has changed since.
    pub(super) fn has_exactly(&self, children: &[Object], parent: &ObjectId) -> bool {
        let is_unchanged = |child: &Object| {
            self.objects.get(&ObjectId::of(child)).is_some_and(|it| *it.version == child.resource_version())
        };
        children.len() == self.objects.len() - usize::from(self.objects.contains_key(parent))
            && children.iter().all(is_unchanged)
    }
}
