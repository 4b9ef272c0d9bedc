//! Runs plugins as WebAssembly components, within their limits. No other module names wasmtime.

mod disk;
mod imports;
mod instance;
mod limits;
mod outline;
mod output;
mod screen;
mod ticker;
mod wasi;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

pub use disk::DiskCache;
pub use instance::Setup;
pub use outline::Outline;
use parking_lot::Mutex;
pub use screen::MAX_COMPONENT;
use sha2::{Digest, Sha256};
use ticker::Ticker;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Config, Engine};

use self::bindings::exports::rewire::plugin::{mapper, predicate, setup};
use self::imports::State;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "full-plugin",
        imports: { default: trappable },
    });
}

/// The version of the contract in `wit/`.
pub const CONTRACT: &str = "1.0.0";

pub struct Sandbox {
    linker: Linker<State>,
    ticker: Arc<Ticker>,
    disk: DiskCache,
    /// By digest. Code that no policy uses any more is unmapped.
    compiled: Mutex<HashMap<String, Weak<Module>>>,
}

/// A compiled component, linked and checked against the contract.
pub struct Module {
    /// `sha256:` and the hash of the bytes that it came from.
    pub digest: String,
    pre: InstancePre<State>,
    ticker: Arc<Ticker>,
    setup: setup::GuestIndices,
    predicate: Option<predicate::GuestIndices>,
    mapper: Option<mapper::GuestIndices>,
}

impl Module {
    pub fn is_predicate(&self) -> bool {
        self.predicate.is_some()
    }

    pub fn is_mapper(&self) -> bool {
        self.mapper.is_some()
    }
}

pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

impl Sandbox {
    pub fn new(disk: DiskCache) -> Result<Self, String> {
        let build = || -> wasmtime::Result<Self> {
            let mut config = Config::new();
            config.epoch_interruption(true).wasm_backtrace_max_frames(std::num::NonZero::new(32));
            // A recording must replay to the same decisions on another machine.
            config.relaxed_simd_deterministic(true);
            let engine = Engine::new(&config)?;
            let mut linker = Linker::new(&engine);
            wasi::add_to_linker(&mut linker)?;
            imports::add_to_linker(&mut linker)?;
            Ok(Self { linker, ticker: Ticker::start(&engine)?, disk, compiled: Mutex::default() })
        };
        build().map_err(|error| format!("cannot set up the WebAssembly engine: {error:#}"))
    }

    /// Compiles `bytes`, unless their code is in use or on disk. It can take seconds.
    pub fn load(&self, bytes: &[u8]) -> Result<Arc<Module>, String> {
        let digest = digest(bytes);
        if let Some(module) = self.compiled.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let engine = self.linker.engine();
        let component = match self.disk.code(engine, &digest) {
            Some(component) => component,
            None => {
                let component = Component::from_binary(engine, &screen::admit(bytes)?)
                    .map_err(|error| format!("it is not a valid component: {}", one_line(&error)))?;
                self.disk.keep_code(&digest, &component);
                component
            }
        };
        let module = Arc::new(self.link(&component, digest.clone())?);
        let mut compiled = self.compiled.lock();
        compiled.retain(|_, module| module.strong_count() > 0);
        compiled.insert(digest, Arc::downgrade(&module));
        Ok(module)
    }

    fn link(&self, component: &Component, digest: String) -> Result<Module, String> {
        let (engine, shape) = (self.linker.engine(), component.component_type());
        let exports: Vec<&str> = shape.exports(engine).map(|(name, _)| name).collect();
        for name in shape.imports(engine).map(|(name, _)| name).chain(exports.iter().copied()) {
            let version = name.strip_prefix("rewire:plugin/").and_then(|name| Some(name.split_once('@')?.1));
            if let Some(version) = version.filter(|version| version.split('.').next() != CONTRACT.split('.').next()) {
                return Err(format!("it is built for version {version} of the contract, and this host has {CONTRACT}"));
            }
        }
        let pre = (self.linker.instantiate_pre(component))
            .map_err(|error| format!("it imports something that this host lacks: {}", one_line(&error)))?;
        // Each interface is looked up on its own, so that the contract can gain more.
        let has = |interface: &str| exports.iter().any(|name| name.starts_with(&format!("rewire:plugin/{interface}@")));
        if !has("setup") {
            return Err("it is not a rewire plugin: it does not export rewire:plugin/setup".into());
        }
        let wrong = |error| format!("an export does not fit the contract: {}", one_line(&error));
        Ok(Module {
            digest,
            setup: setup::GuestIndices::new(&pre).map_err(wrong)?,
            predicate: has("predicate").then(|| predicate::GuestIndices::new(&pre)).transpose().map_err(wrong)?,
            mapper: has("mapper").then(|| mapper::GuestIndices::new(&pre)).transpose().map_err(wrong)?,
            pre,
            ticker: self.ticker.clone(),
        })
    }
}

fn one_line(error: &wasmtime::Error) -> String {
    crate::text::message(&format!("{error:#}").split_whitespace().collect::<Vec<_>>().join(" "))
}
