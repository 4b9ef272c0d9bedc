//! The reasons why a key was queued, which its run reports.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::policy::EventSummary;

/// The most causes that one run reports: the first, and the latest others.
const MAX_CAUSES: usize = 16;

/// Names a watch, so that the keys and timers that it has outstanding can be counted.
pub type WatchId = u64;

#[derive(Clone, Debug)]
pub enum Cause {
    Event(Arc<EventSummary>),
    /// The reconciler's `requeueAfter`.
    Requeue,
    /// An operator, or the program that embeds the host.
    Enqueue,
}

#[derive(Clone, Debug, Default)]
pub struct Causes {
    pub list: SmallVec<[Cause; 1]>,
    /// The newest event of each kind, whether or not it is still among the causes.
    pub observed: SmallVec<[Arc<EventSummary>; 1]>,
}

impl From<Cause> for Causes {
    fn from(cause: Cause) -> Self {
        let observed = if let Cause::Event(summary) = &cause { [summary.clone()].into() } else { SmallVec::new() };
        Self { list: [cause].into(), observed }
    }
}

impl Causes {
    pub fn merge(&mut self, later: Self) {
        for cause in later.list {
            if self.list.len() == MAX_CAUSES {
                self.list.remove(1);
            }
            self.list.push(cause);
        }
        for summary in later.observed {
            let same_kind = |known: &&mut Arc<EventSummary>| {
                known.info.kind == summary.info.kind && known.info.api_version == summary.info.api_version
            };
            match self.observed.iter_mut().find(same_kind) {
                Some(known) if summary.version.precedes(&known.version) => {}
                Some(known) => *known = summary,
                None => self.observed.push(summary),
            }
        }
    }
}

impl Cause {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Event(summary) => summary.kind.as_str(),
            Self::Requeue => "requeue",
            Self::Enqueue => "enqueue",
        }
    }
}
