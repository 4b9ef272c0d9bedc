//! Files as people save them: bytes into text, and YAML into a tree that knows where each value stands.
//!
//! The configuration and replay input both come through here, so they agree on what YAML means.

mod node;
mod tabs;
#[cfg(test)]
mod tests;
mod yaml;

use std::io::Read;

pub(crate) use node::{Key, Mark, Node, Scalar, Value};
pub(crate) use yaml::{Cause, Error, Limits, Loader};

/// Drops a byte-order mark, and turns UTF-16 that has one into UTF-8. Other bytes pass unchecked, so that the
/// caller can say where they stop being UTF-8.
pub(crate) fn decode(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Quotes a user's text for a message: escaped, and cut to a length that fits on a line.
pub(crate) fn quote(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
