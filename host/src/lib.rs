//! rewire.

mod config;
mod object;

pub use object::{Key, KeyError};
