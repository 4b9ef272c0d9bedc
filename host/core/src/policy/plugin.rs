//! What the core needs of a plugin. The sandbox implements it for components, and tests do for closures.

use std::fmt;
use std::sync::Arc;

use crate::event::{Event, KeyRequest};

/// One instance of a plugin, with its settings and grants.
pub trait Plugin: Send {
    /// Makes the instance now, and not at its first call.
    fn prepare(&mut self) -> Result<(), Fault>;
    fn filter(&mut self, event: &Event) -> Result<bool, Fault>;
    fn requests(&mut self, event: &Event) -> Result<Vec<KeyRequest>, Fault>;
}

/// Makes instances of one use of a plugin.
pub type Factory = Arc<dyn Fn(Mode) -> Box<dyn Plugin> + Send + Sync>;

/// Whether an evaluator's calls are counted and logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Calls add to the statistics, and the plugins' log lines are written.
    Live,
    /// Calls only find out what would happen. They leave no statistics and no log lines.
    DryRun,
}

/// Why a plugin's call has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// One bounded line.
    pub message: String,
    /// The guest's functions at a trap, innermost first.
    pub stack: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The plugin returned an error.
    Error,
    Trap,
    Time,
    /// Any limit but the one on time.
    Limit,
    InvalidRequest,
}

impl FaultKind {
    pub const ALL: [Self; 5] = [Self::Error, Self::Trap, Self::Time, Self::Limit, Self::InvalidRequest];

    pub fn as_str(self) -> &'static str {
        ["error", "trap", "time", "limit", "invalid-request"][self as usize]
    }
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl fmt::Display) -> Self {
        let said = crate::text::message(&message.to_string());
        let message = if said.is_empty() { "an error with no message".into() } else { said };
        Self { kind, message, stack: Vec::new() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if self.stack.is_empty() { Ok(()) } else { write!(f, " (in {})", self.stack.join(" < ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_error_gets_a_reason() {
        assert_eq!(Fault::new(FaultKind::Error, " \n").to_string(), "an error with no message");
    }
}
