//! Makes the cluster hold what a reconciler returns. The core plans, and this module sends the requests.

mod applier;
mod changes;
mod diff;
mod execution;
mod finalizing;
mod held;
mod memory;
mod preview;
mod record;
mod release;
mod requests;
mod version;

pub use applier::Applier;
pub use changes::{Change, Report};
pub use diff::Difference;
pub use held::{HeldDelete, HeldPlan};
pub use preview::Preview;
pub use record::{ParentKind, Records};
pub use release::{Released, Stranded, finalized_parents, release};
