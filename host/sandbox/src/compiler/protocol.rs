//! What the host and its child tell each other.
//!
//! The [`Job`] is in the child's environment. Its standard input is a socket, over which it gets the component and
//! gives a [`Reply`] as a line of JSON, and then the code.

use serde::{Deserialize, Serialize};

use super::codegen::{Memories, Refusal};

/// A process that starts with this variable is a compiler.
pub const JOB_VARIABLE: &str = "__REWIRE_COMPILER_JOB";
/// What the child is called in a list of processes.
pub const PROCESS_NAME: &str = "rewire-compiler";

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The host's process id.
    pub host: u32,
    pub memories: Memories,
    /// In bytes.
    pub memory_limit: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// So many bytes of code follow.
    Code(usize),
    Refused(Refusal),
    PassedMemoryLimit,
}

impl Reply {
    /// Splits all that the child sent into its reply and its code. It gives `None` if that was cut short.
    pub fn parse(mut sent: Vec<u8>) -> Option<(Self, Vec<u8>)> {
        let end = sent.iter().position(|byte| *byte == b'\n')?;
        let reply = serde_json::from_slice(sent.drain(..=end).as_slice()).ok()?;
        let is_whole = !matches!(reply, Self::Code(length) if length != sent.len());
        is_whole.then_some((reply, sent))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_is_cut_short_is_not_taken() {
        let sent = [&serde_json::to_vec(&Reply::Code(5)).unwrap()[..], b"\nco\nde"].concat();
        assert!(matches!(Reply::parse(sent.clone()), Some((Reply::Code(5), code)) if code == b"co\nde"));
        assert!((0..sent.len()).all(|length| Reply::parse(sent[..length].to_vec()).is_none()));
    }
}
