//! JSON text from the host, and decoding with errors that name the place.

use serde::Deserialize;
use serde_path_to_error::Segment;

use crate::{Error, Object, Result};

/// The text of one field, for a plugin that scans it or borrows from it. [`Object::field`] is the usual way.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// fn has_finalizer(object: &Object, wanted: &str) -> Result<bool> {
///     let Some(json) = object.json("/metadata/finalizers") else { return Ok(false) };
///     // A `&str` borrows from the text, so a string with escapes is an error.
///     Ok(json.parse::<Vec<&str>>()?.contains(&wanted))
/// }
/// ```
pub struct Json<'a> {
    pub(crate) object: &'a Object<'a>,
    pub(crate) path: &'a str,
    pub(crate) text: Vec<u8>,
}

impl Json<'_> {
    /// The UTF-8 text, with any white space and escapes that the server sent.
    pub fn as_bytes(&self) -> &[u8] {
        &self.text
    }

    /// Decodes the text. An error names the object and the field.
    pub fn parse<'text, T: Deserialize<'text>>(&'text self) -> Result<T> {
        // Tracking the place allocates for every key, so only a failure pays for it.
        (str::from_utf8(&self.text).ok().and_then(|text| serde_json::from_str(text).ok()))
            .map_or_else(|| decode(&self.text, self.path), Ok)
            .map_err(|problem| Error::new(format!("{}: {problem}", self.object)))
    }
}

/// Decodes `text`, which lies at the path `base`. An error starts with the path of the value at fault.
pub(crate) fn decode<'text, T: Deserialize<'text>>(text: &'text [u8], base: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(text))
        .map_err(|error| describe(&error, base))
}

fn describe(error: &serde_path_to_error::Error<serde_json::Error>, base: &str) -> String {
    let mut place = base.to_owned();
    for segment in error.path() {
        match segment {
            Segment::Seq { index } => place += &format!("/{index}"),
            Segment::Map { key } | Segment::Enum { variant: key } => place += &format!("/{key}"),
            Segment::Unknown => {}
        }
    }
    // The line and column count in a text that the user never sees.
    let error = error.inner();
    let position = format!(" at line {} column {}", error.line(), error.column());
    let message = error.to_string();
    let problem = message.strip_suffix(&position).unwrap_or(&message);
    if place.is_empty() { problem.to_owned() } else { format!("{place}: {problem}") }
}
