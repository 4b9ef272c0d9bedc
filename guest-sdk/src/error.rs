//! The error that ends a plugin's call.

use std::fmt;

/// A result whose error is [`Error`], unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, as a message for the host to report. `?` turns any standard error into one.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// fn weight(object: &Object) -> Result<u32> {
///     let label = object.label("weight").ok_or_else(|| Error::new(format!("{object} has no weight")))?;
///     Ok(label.parse()?)
/// }
/// ```
pub struct Error(String);

impl Error {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            message = format!("{message}: {cause}");
        }
        Self(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
