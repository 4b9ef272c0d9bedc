//! The result of evaluating one event.

use std::fmt;

use super::{Fault, FaultKind};
use crate::event::KeyRequest;

/// A fault, and the plugin that had it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub plugin: String,
    pub in_mapper: bool,
    pub fault: Fault,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?} failed: {}", if self.in_mapper { "mapper" } else { "predicate" }, self.plugin, self.fault)
    }
}

/// What became of one event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decision {
    /// The index of the top-level predicate that said no.
    pub dropped_by: Option<usize>,
    /// The mapper's requests, sorted by key, with no key twice.
    pub requests: Vec<KeyRequest>,
    /// A predicate's failure, which lets the event through, comes before the mapper's.
    pub failures: Vec<Failure>,
}

impl Decision {
    pub fn mapper_failed(&self) -> bool {
        self.failures.iter().any(|failure| failure.in_mapper)
    }

    pub fn timed_out(&self) -> bool {
        self.failures.iter().any(|failure| failure.fault.kind == FaultKind::Time)
    }

    pub fn error(&self) -> Option<String> {
        let failures: Vec<String> = self.failures.iter().map(Failure::to_string).collect();
        (!failures.is_empty()).then(|| failures.join("; "))
    }

    pub fn request(&self, key: &crate::object::Key) -> Option<&KeyRequest> {
        self.requests.binary_search_by(|request| request.key.cmp(key)).ok().map(|index| &self.requests[index])
    }
}
