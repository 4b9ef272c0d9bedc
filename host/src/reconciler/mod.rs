//! What a key is handed to: a line on standard output, an HTTP service, a component, or a function in the program.

mod answer;
pub(crate) mod apply;
mod component;
mod context;
mod dispatch;
mod http;
mod log;
mod open_runs;
mod outcome;
mod payload;
mod reader;
mod request;
mod write;

pub use context::{Context, ReadError, Search};
pub(crate) use dispatch::{Reconciler, configured};
pub(crate) use open_runs::{OpenRun, OpenRuns};
pub use outcome::{Action, Error};
pub(crate) use payload::Payload;
pub(crate) use reader::Reader;
pub use request::{Cause, Observed, Request};
pub use write::Write;
