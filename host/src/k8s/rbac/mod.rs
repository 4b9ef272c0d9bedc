//! What a host must be allowed to do. `rbac` prints it as roles, and `check --cluster` asks the server about it.

mod kinds;
mod needs;
mod review;
mod roles;
mod rule;
mod watched;
mod writes;

pub use kinds::Kinds;
pub use needs::{HostPlacement, RbacOptions, needs};
pub use review::{Missing, review};
pub use roles::{Account, roles};
