//! Why a host or a command ends early.

use std::fmt::Display;

/// Why a host cannot start or go on, or cannot do what its [`Handle`](crate::Handle) asks.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct HostError {
    message: String,
    exit_code: u8,
}

impl HostError {
    /// What `rewire` exits with: 2 for bad usage or input, and 1 for a failure.
    pub fn exit_code(&self) -> u8 {
        self.exit_code
    }

    pub(crate) fn input(message: impl Display) -> Self {
        Self { message: message.to_string(), exit_code: 2 }
    }

    pub(crate) fn failure(message: impl Display) -> Self {
        Self { message: message.to_string(), exit_code: 1 }
    }
}
