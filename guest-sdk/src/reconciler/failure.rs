//! The error that ends a reconciler's run.

use std::fmt;

use crate::Error;

/// Why a run failed. The host writes nothing, and retries with a backoff unless the failure is terminal.
/// `?` turns an [`Error`], or any standard error, into one that is retried.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// fn replicas(app: &Object) -> Result<u32, Failure> {
///     app.field("/spec/replicas")?.ok_or_else(|| Failure::terminal("spec.replicas is required"))
/// }
/// ```
#[derive(Debug)]
pub struct Failure {
    message: String,
    is_terminal: bool,
}

impl Failure {
    /// A failure that is retried.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_terminal: false }
    }

    /// A failure that no retry can mend. The parent runs again when something that the run read changes.
    pub fn terminal(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_terminal: true }
    }

    /// Whether it is not retried.
    pub fn is_terminal(&self) -> bool {
        self.is_terminal
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error.to_string())
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Error::from(error).into()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
