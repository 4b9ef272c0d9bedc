//! What lies behind a run.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::policy::Origin;

/// Causes that one run reports: the first, and the latest others.
const MAX_CAUSES: usize = 16;

#[derive(Clone, Debug)]
pub enum Cause {
    Event(Arc<Origin>),
    /// The reconciler's `requeueAfter`.
    Requeue,
    /// An operator, or the program that embeds the host.
    Enqueue,
}

#[derive(Clone, Debug, Default)]
pub struct Trail {
    pub causes: SmallVec<[Cause; 1]>,
    /// The newest event of each kind, whether or not it is still among the causes.
    pub observed: SmallVec<[Arc<Origin>; 1]>,
}

impl From<Cause> for Trail {
    fn from(cause: Cause) -> Self {
        let observed = if let Cause::Event(origin) = &cause { [origin.clone()].into() } else { SmallVec::new() };
        Self { causes: [cause].into(), observed }
    }
}

impl Trail {
    pub fn merge(&mut self, later: Self) {
        for cause in later.causes {
            if self.causes.len() == MAX_CAUSES {
                self.causes.remove(1);
            }
            self.causes.push(cause);
        }
        for origin in later.observed {
            let same_kind = |known: &&mut Arc<Origin>| {
                known.outline.kind == origin.outline.kind && known.outline.api_version == origin.outline.api_version
            };
            match self.observed.iter_mut().find(same_kind) {
                Some(known) if origin.version.precedes(&known.version) => {}
                Some(known) => *known = origin,
                None => self.observed.push(origin),
            }
        }
    }
}

impl Cause {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Event(origin) => origin.kind.as_str(),
            Self::Requeue => "requeue",
            Self::Enqueue => "enqueue",
        }
    }
}
