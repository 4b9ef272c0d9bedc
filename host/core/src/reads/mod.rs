//! What each key's reconciler has read and written, and so which keys an event bears on.
//!
//! ```text
//! a run ─► Session ─ records a read, then answers it ─► cache
//!             │                                           │ each event, under the cache's lock
//!             ▼                                           ▼
//!         read sets ◄─ notes the answers that changed ─ listener
//!          │     └─► the audit
//!          └─► `readers`, for each event that passes a watch's predicates
//! ```
//!
//! A read is recorded before the cache is consulted. So a change is either in the answer, or meets the record.
//!
//! The locks are taken in this order: a session's, the sources', a cache's, the state's.

mod admission;
mod changes;
mod lag;
mod listener;
mod lookups;
mod pending;
pub mod protocol;
mod read;
mod readers;
mod session;
mod sets;
mod shapes;
mod sources;
mod state;
#[cfg(test)]
mod tests;
mod tracker;
mod writes;

pub use admission::Admission;
pub use changes::{ChangedKey, ChangedObject};
pub use lag::Awaited;
pub use lookups::{LookupId, Lookups};
pub use read::{Read, ReadError, Target};
pub use readers::Readers;
pub use session::Session;
pub use sets::{ReadSetView, ReadView};
pub use sources::Wiring;
pub use state::{RunCounts, Totals};
pub use tracker::Tracker;
pub use writes::{Baseline, Write, WriteError, Written};
