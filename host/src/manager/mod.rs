//! Runs a configuration's controllers, and changes them when it is reloaded.
//!
//! The state of a running host is in four parts, and each user is given those that it needs:
//!
//! | Part | Holds |
//! |---|---|
//! | [`Controllers`] | the live wiring: the controllers and their informers |
//! | [`Services`] | what all controllers share, and no reload changes: the journal, the leadership, the recorder |
//! | [`Lifecycle`] | whether the host is stopping, and why |
//! | [`Reloads`] | how the configuration's reloads have gone |

mod candidate;
mod commands;
mod confirm;
mod controllers;
mod deletions;
pub mod descriptors;
pub mod events;
pub mod failing_keys;
mod holds;
mod hot_keys;
mod lagging;
mod last_good;
mod lifecycle;
mod on_demand;
mod readiness;
mod reload_status;
mod reloader;
mod replica;
pub mod run_counts;
mod services;
pub mod stranded;
mod workers;

pub use candidate::Preparer;
pub use commands::Refused;
pub use controllers::{Controllers, Running};
pub use hot_keys::LoopingKey;
pub use last_good::{Keeper, LastGood};
pub use lifecycle::Lifecycle;
pub use reload_status::{ConfigStatus, Reloads};
pub use reloader::Reloader;
pub use replica::Candidacy;
pub use services::Services;
pub use workers::Workers;
