//! Files as people save them: bytes into text, and YAML into a tree that knows where each value stands.
//!
//! The configuration and replay input both come through here, so they agree on what YAML means.

mod node;
mod tabs;
#[cfg(test)]
mod tests;
mod yaml;

use std::io::Read;

pub use node::{Key, Mark, Node, Scalar, Value};
pub use yaml::{Cause, Error, Limits, Loader};

/// Drops a byte-order mark, and turns UTF-16 that has one into UTF-8. Other bytes pass unchecked, so that the
/// caller can say where they stop being UTF-8.
pub fn decode(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}
