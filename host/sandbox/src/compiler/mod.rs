//! Turns a component into machine code, in a child process that has limits of time and memory.
//!
//! A small, valid component can take minutes and gigabytes to compile, and only a process can be stopped part way and
//! made to give its memory back. The child is this program again, so there is nothing to install. It needs no folder:
//! the component and its code go over a socket.

mod child;
mod codegen;
mod notice;
mod parent;
mod protocol;

use std::sync::Once;
use std::time::Duration;

pub use codegen::Memories;
pub use notice::announced;
use parent::Compilation;
use wasmtime::Engine;

use crate::error::LoadError;

/// How plugins are compiled.
#[derive(Clone, Copy, Debug)]
pub enum Compiler {
    /// In a child process, which is stopped after `time`, or once it has had `memory` bytes resident.
    Child { time: Duration, memory: u64 },
    /// In this process, with no limit.
    InProcess,
}

impl Compiler {
    /// Gives serialised code for `engine`, which `memories` made. A child is stopped once `is_cancelled` says so.
    pub(crate) fn compile(
        self,
        engine: &Engine,
        memories: Memories,
        bytes: &[u8],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Vec<u8>, LoadError> {
        if is_cancelled() {
            return Err(LoadError::Cancelled);
        }
        if let Self::Child { time, memory } = self {
            match Compilation::start(memories, time, memory) {
                Ok(compilation) => return compilation.finish(bytes, is_cancelled),
                Err(error) if parent::is_permanent(&error) => {
                    static WARNED: Once = Once::new();
                    WARNED.call_once(|| {
                        tracing::warn!("plugins are compiled with no limit, since no child process can start: {error}");
                    });
                }
                Err(error) => return Err(LoadError::CompilerStart(error)),
            }
        }
        codegen::compile(engine, bytes).map_err(LoadError::from)
    }
}
