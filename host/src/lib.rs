//! rewire.

mod config;
mod document;
mod object;

pub use object::{Key, KeyError};
