//! Parsers for durations, paths, references and label selectors.
//!
//! The host uses this module too, so that it reads them exactly as plugins do. It may change in any release.

pub mod duration;
pub mod label_selector;
pub mod path;
pub mod reference;
pub mod selector;
