//! Plans what to write, so that the cluster has what a reconciler says should exist. Nothing here does I/O.
//!
//! ```text
//! Desired ─ check every child ─► compare with the caches ─► Plan: finalizer, children, prunes, status
//! ```
//!
//! Live runs, `rewire plan` and a swap's trial all call [`Planner::plan`]. When in doubt, it deletes nothing.

mod child;
mod compare;
mod fuse;
mod loops;
mod mark;
mod parents;
mod plan;
mod settled;
mod step;
#[cfg(test)]
mod tests;

pub use child::{ChildKind, Desired, Invalid, MAX_REPLY};
pub use compare::{merged, same_content};
pub use fuse::{Fuse, Hold, HoldReason, Prune};
pub use loops::{Loops, SlowedKey};
pub use mark::{
    MARK_ANNOTATION, Mark, ObjectId, PARENT_LABEL, finalizer, parent_label, slug, with_finalizer, without_finalizer,
    without_mark,
};
pub use parents::parents_policy;
pub use plan::{Plan, Planner};
pub use settled::Settled;
pub use step::{Conflict, Step, Verdict, Why};
