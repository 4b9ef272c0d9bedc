//! Reads replay input: watch events, objects and lists, as JSON or YAML, from files, folders and standard input.
//!
//! Bytes become text (`files`, `text`), text becomes JSON values (`values`, `json`, `yaml`), and values become items
//! (`items`). Time is linear in the input, and memory follows the largest object: a long list waits on disk (`spool`).

mod error;
mod files;
mod items;
mod json;
mod limits;
mod spool;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod values;
mod yaml;

pub use error::{Error, Position};
pub use items::Item;
pub use stream::Reader;
