//! The configuration that a host starts with.

use crate::manager::candidate::Rejected;
use crate::manager::controllers::Candidate;
use crate::sources::Inputs;

pub struct First {
    pub(super) candidate: Candidate,
    pub(super) inputs: Inputs,
    /// Set if this is the last good configuration: when it was saved, and why the sources' own does not run.
    pub(super) restored: Option<(String, Rejected)>,
}
