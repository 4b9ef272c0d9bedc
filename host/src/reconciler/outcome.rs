//! What a reconciler answers.

use std::fmt;
use std::time::Duration;

use kube_rewire_core::text;

/// What a reconcile that succeeded asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Nothing more: the key runs again when something wakes it.
    #[default]
    Done,
    /// Run the key again after this long, at most a year. Zero is the same as [`Action::Done`].
    RequeueAfter(Duration),
}

/// Why a reconcile failed. Any error or text converts to it, so `?` works, and the key is then retried with backoff.
///
/// ```
/// use kube_rewire::{Action, Error};
///
/// fn scale(replicas: &str) -> Result<Action, Error> {
///     let replicas: u32 = replicas.parse().map_err(Error::terminal)?;
///     if replicas > 100 {
///         return Err("the quota is used up".into());
///     }
///     Ok(Action::Done)
/// }
/// assert!(scale("many").unwrap_err().is_terminal());
/// assert!(!scale("101").unwrap_err().is_terminal());
/// ```
#[derive(Debug)]
pub struct Error {
    message: String,
    terminal: bool,
    /// Whether the host stopped waiting for the reconciler.
    pub(crate) timed_out: bool,
}

impl Error {
    /// A failure that a retry cannot mend. The key runs again only when something wakes it.
    pub fn terminal(error: impl Into<Error>) -> Self {
        Self { terminal: true, ..error.into() }
    }

    pub(super) fn timeout(message: String) -> Self {
        Self { timed_out: true, ..message.into() }
    }

    pub(super) fn of_unreadable_reply(why: impl fmt::Display) -> Self {
        format!("the reconciler's reply is unreadable: {why}").into()
    }

    pub(super) fn of_reply(why: impl fmt::Display) -> Self {
        format!("nothing is written for the reconciler's reply: {why}").into()
    }

    /// Whether the key is not retried.
    pub fn is_terminal(&self) -> bool {
        self.terminal
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for Error {
    fn from(error: E) -> Self {
        let said = text::message(&text::chain(&*error.into()));
        let message = if said.is_empty() { "the reconciler gave an error with no message".into() } else { said };
        Self { message, terminal: false, timed_out: false }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
