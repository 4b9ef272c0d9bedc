//! Compiles components, and checks them against the contract.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Config, Engine};

use crate::bindings::CONTRACT;
use crate::bindings::exports::rewire::plugin::{mapper, predicate, setup};
use crate::disk::{DiskCache, digest};
use crate::error::{EngineError, LoadError, one_line};
use crate::guest::state::State;
use crate::guest::{imports, wasi};
use crate::ticker::Ticker;
use crate::validate;

pub struct Sandbox {
    linker: Linker<State>,
    ticker: Arc<Ticker>,
    disk: DiskCache,
    /// The modules by digest. The references are weak, so that code is unmapped once no policy uses it.
    compiled: Mutex<HashMap<String, Weak<Module>>>,
}

/// A compiled component, linked and checked against the contract.
pub struct Module {
    /// `sha256:` and the hash of the component's bytes.
    pub digest: String,
    pub(crate) pre: InstancePre<State>,
    pub(crate) ticker: Arc<Ticker>,
    pub(crate) setup: setup::GuestIndices,
    pub(crate) predicate: Option<predicate::GuestIndices>,
    pub(crate) mapper: Option<mapper::GuestIndices>,
    /// The type of this export is checked only when it is called, because a wrong one must not stop the plugin.
    pub(crate) has_description: bool,
}

impl Module {
    pub fn is_predicate(&self) -> bool {
        self.predicate.is_some()
    }

    pub fn is_mapper(&self) -> bool {
        self.mapper.is_some()
    }
}

impl Sandbox {
    pub fn new(disk: DiskCache) -> Result<Self, EngineError> {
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
        build().map_err(EngineError)
    }

    /// Compiles `bytes`, unless their code is in use or on disk. It can take seconds.
    pub fn load(&self, bytes: &[u8]) -> Result<Arc<Module>, LoadError> {
        let digest = digest(bytes);
        if let Some(module) = self.compiled.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let engine = self.linker.engine();
        let component = match self.disk.code(engine, &digest) {
            Some(component) => component,
            None => {
                let component = Component::from_binary(engine, &validate::admit(bytes)?)
                    .map_err(|error| LoadError::Invalid(one_line(&error)))?;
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

    fn link(&self, component: &Component, digest: String) -> Result<Module, LoadError> {
        let engine = self.linker.engine();
        let shape = component.component_type();
        let exports: Vec<&str> = shape.exports(engine).map(|(name, _)| name).collect();
        for name in shape.imports(engine).map(|(name, _)| name).chain(exports.iter().copied()) {
            let version = name.strip_prefix("rewire:plugin/").and_then(|name| Some(name.split_once('@')?.1));
            if let Some(version) = version.filter(|version| version.split('.').next() != CONTRACT.split('.').next()) {
                return Err(LoadError::Contract(version.to_owned()));
            }
        }
        let pre = (self.linker.instantiate_pre(component)).map_err(|error| LoadError::Import(one_line(&error)))?;
        // Each interface is looked up on its own, so that the contract can gain more.
        let has = |interface: &str| exports.iter().any(|name| name.starts_with(&format!("rewire:plugin/{interface}@")));
        if !has("setup") {
            return Err(LoadError::NoSetup);
        }
        let wrong = |error| LoadError::Export(one_line(&error));
        Ok(Module {
            digest,
            setup: setup::GuestIndices::new(&pre).map_err(wrong)?,
            predicate: has("predicate").then(|| predicate::GuestIndices::new(&pre)).transpose().map_err(wrong)?,
            mapper: has("mapper").then(|| mapper::GuestIndices::new(&pre)).transpose().map_err(wrong)?,
            has_description: has("description"),
            pre,
            ticker: self.ticker.clone(),
        })
    }
}
