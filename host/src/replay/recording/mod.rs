//! Recordings: what the caches and the watches were given, as replay input. `docs/replay.md` has the format.

mod dump;
mod format;
mod recorder;

pub use dump::dump;
pub use format::{CacheState, Record, VERSION, WiredInformer, WiredWatch, Wiring};
pub use recorder::Recorder;
