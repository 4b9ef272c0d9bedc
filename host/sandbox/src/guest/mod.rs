//! What a running plugin can call, and the state behind those calls.

pub mod imports;
pub mod output;
mod reads;
pub mod state;
pub mod wasi;
