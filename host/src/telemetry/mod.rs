//! Logs and traces. The metrics are in `server`, because each scrape reads them from the running controllers.

mod export;
pub mod logging;
mod spans;

pub use export::{flush, is_on, start};
pub use spans::{ReconcileSpan, evaluated};
