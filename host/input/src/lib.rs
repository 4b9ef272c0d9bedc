//! Reads the files that people give to rewire: the YAML of a configuration, and replay input.
//!
//! This crate is internal to `kube-rewire`, and its items may change in any release.

#![allow(missing_docs, reason = "only kube-rewire uses these items")]

pub mod document;
mod reader;

pub use reader::{Error, Item, Position, Reader};
