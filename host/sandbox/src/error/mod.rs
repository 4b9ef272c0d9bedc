//! Why the sandbox cannot start, or cannot load a plugin.

mod language;

use std::time::Duration;

use kube_rewire_core::time::go_duration;
use language::GO_BUILD;
pub use language::Language;

use crate::bindings::CONTRACT;
use crate::limits::{MAX_COMPONENT, MAX_FUNCTION, size};

#[derive(Debug, thiserror::Error)]
#[error("cannot set up the WebAssembly engine: {0:#}")]
pub struct EngineError(pub(crate) wasmtime::Error);

/// Why some bytes are not a plugin that this host can run. The caller puts the plugin's name ahead of the message.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("it is empty")]
    Empty,
    #[error("it is larger than the limit of {} MiB", MAX_COMPONENT >> 20)]
    TooLarge,
    #[error("it is not WebAssembly; {}", .0.how_to_build())]
    NotWasm(Language),
    #[error("it is damaged or cut short: {0}")]
    Damaged(#[from] wasmparser::BinaryReaderError),
    #[error("a function has {0} bytes, more than the limit of {limit} MiB", limit = MAX_FUNCTION >> 20)]
    FunctionTooLarge(usize),
    #[error("it is a core module that exports nothing of rewire's contract; {}", .0.how_to_start())]
    BareModule(Language),
    #[error("it is a Go module for a browser, built with GOOS=js; build it with `{GO_BUILD}`")]
    GoForBrowser,
    #[error("it is a Go command, built without -buildmode=c-shared; build it with `{GO_BUILD}`")]
    GoCommand,
    #[error(
        "it is a Go module that registers no plugin; call mapperplugin.Register or predicateplugin.Register in init, \
         as `rewire new --lang go NAME` shows"
    )]
    GoUnregistered,
    #[error("it is a core module that cannot be wrapped: {0}")]
    Wrap(String),
    #[error("it is not a valid component: {0}")]
    Invalid(String),
    #[error("compiling it passed the time limit of {}, which --compile-time-limit sets", go_duration(*.0))]
    CompileTime(Duration),
    #[error("compiling it passed the memory limit of {}, which --compile-memory-limit sets", size(*.0))]
    CompileMemory(u64),
    #[error("cannot start a process to compile it: {0}")]
    CompilerStart(std::io::Error),
    #[error("the process that compiled it ended with {0}")]
    CompilerEnded(String),
    #[error("compiling it was cancelled")]
    Cancelled,
    #[error("its compiled code cannot be loaded: {0}")]
    Code(String),
    #[error("it is built for version {0} of the contract, and this host has {CONTRACT}")]
    Contract(String),
    #[error("it imports something that this host lacks: {0}")]
    Import(String),
    #[error("it is not a rewire plugin: it does not export rewire:plugin/setup; {}", .0.how_to_start())]
    NoSetup(Language),
    #[error("an export does not fit the contract: {0}")]
    Export(String),
}

pub(crate) fn one_line(error: &wasmtime::Error) -> String {
    kube_rewire_core::text::message(&format!("{error:#}").split_whitespace().collect::<Vec<_>>().join(" "))
}
