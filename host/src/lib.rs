//! rewire.

mod config;
mod document;
mod input;
mod object;

pub use object::{Key, KeyError};
