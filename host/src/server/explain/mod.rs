//! Answers about a running host, from its journal, its queues and its watches' recent events.
//!
//! Asking changes nothing live: where a mapper must be asked, it gets an instance of its own, and leaves no trace.

mod key;
mod mappers;
mod notes;
mod object;
mod queue;
mod shadows;
mod subject;
mod views;

pub use key::Evidence;
pub use mappers::Turn;
pub use object::object;
pub use queue::{failing, queue};
pub use shadows::shadows;
