//! The engine's settings and the compiling itself, which are the same in the host and in its child.

use serde::{Deserialize, Serialize};
use wasmtime::{Config, Engine};

use crate::error::{LoadError, one_line};
use crate::limits::address_space::ROOM_TO_GROW;
use crate::validate;

/// How plugins' memories are laid out. Code runs only with the layout that it was compiled for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Memories {
    /// Each reserves 4 GiB of address space, so that the processor checks its bounds for free.
    Spacious,
    /// Each reserves little more than it uses, and the code checks its bounds.
    Compact,
}

impl Memories {
    pub fn engine(self) -> wasmtime::Result<Engine> {
        let mut config = Config::new();
        config.epoch_interruption(true).wasm_backtrace_max_frames(std::num::NonZero::new(32));
        // A recording must replay to the same decisions on another machine.
        config.relaxed_simd_deterministic(true);
        if let Self::Compact = self {
            config.memory_reservation(0).memory_reservation_for_growth(ROOM_TO_GROW).memory_guard_size(64 << 10);
        }
        Engine::new(&config)
    }
}

/// Why a component has no code.
#[derive(Serialize, Deserialize)]
pub enum Refusal {
    Wrap(String),
    Invalid(String),
}

impl From<Refusal> for LoadError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Wrap(why) => Self::Wrap(why),
            Refusal::Invalid(why) => Self::Invalid(why),
        }
    }
}

/// Compiles what [`validate::admit`] has let through.
pub fn compile(engine: &Engine, bytes: &[u8]) -> Result<Vec<u8>, Refusal> {
    let component = validate::as_component(bytes).map_err(|error| Refusal::Wrap(error.0))?;
    engine.precompile_component(&component).map_err(|error| Refusal::Invalid(one_line(&error)))
}
