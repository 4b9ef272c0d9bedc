//! Parsers for durations, paths and label selectors.
//!
//! The host uses this module too, so that it reads them exactly as plugins do. It may change in any release.

pub mod duration;
pub mod label_selector;
pub(crate) mod path;
pub mod selector;
