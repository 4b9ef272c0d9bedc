//! The workqueue. `state` has its rules, and [`WorkQueue`] lets watches, workers and the admin API share one.

mod causes;
mod pacing;
mod shard;
mod shared;
mod state;
#[cfg(test)]
mod tests;
mod timers;
mod waiting;

pub use causes::{Cause, Causes, WatchId};
pub use pacing::Debounce;
pub use shard::{Shard, ShardError};
pub use shared::{KeyState, QueueContents, QueueStats, Requester, WorkQueue};
pub use state::{Backoff, Outcome, Run};
pub use timers::{Source, Timer};
pub use waiting::Waiting;
