//! The reasons why a key was queued, which its run reports.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::policy::EventSummary;

/// The most causes that one run reports: the first, and the latest others.
pub(super) const MAX_CAUSES: usize = 16;
/// The most causes that a waiting key keeps, where each must be compared with the key's own writes.
pub(super) const MAX_KEPT_CAUSES: usize = 1024;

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
    /// Whether a timer fired, so that an event among the causes may be long past.
    pub has_timer: bool,
    /// Whether a cause was left out of the list.
    pub is_incomplete: bool,
}

impl From<Cause> for Causes {
    fn from(cause: Cause) -> Self {
        let observed = if let Cause::Event(summary) = &cause { [summary.clone()].into() } else { SmallVec::new() };
        Self { list: [cause].into(), observed, has_timer: false, is_incomplete: false }
    }
}

impl Causes {
    pub fn merge(&mut self, later: Self) {
        self.merge_within(MAX_CAUSES, later);
    }

    /// Leaves as many causes as a run reports.
    pub fn shorten(&mut self) {
        if self.list.len() > MAX_CAUSES {
            self.list.drain(1..=self.list.len() - MAX_CAUSES);
            self.is_incomplete = true;
        }
    }

    /// The events, if nothing else is among the causes.
    pub fn only_events(&self) -> Option<impl Iterator<Item = &EventSummary>> {
        (!self.has_timer && self.events().count() == self.list.len()).then(|| self.events())
    }

    pub fn events(&self) -> impl Iterator<Item = &EventSummary> {
        self.list.iter().filter_map(|cause| if let Cause::Event(summary) = cause { Some(&**summary) } else { None })
    }

    pub(super) fn merge_within(&mut self, limit: usize, later: Self) {
        self.has_timer |= later.has_timer;
        self.is_incomplete |= later.is_incomplete;
        for cause in later.list {
            if self.list.len() >= limit {
                self.list.remove(1);
                self.is_incomplete = true;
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
