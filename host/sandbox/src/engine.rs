//! Loads components, and checks them against the contract.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use kube_rewire_core::policy::Limits;
use parking_lot::Mutex;
use wasmparser::Parser;
use wasmtime::component::{Component, InstancePre, Linker};

use crate::bindings::exports::rewire::plugin::{mapper, predicate, reconciler, setup};
use crate::bindings::is_supported;
use crate::compiler::{self, Compiler, Memories};
use crate::disk::{DiskCache, digest};
use crate::error::{EngineError, Language, LoadError, one_line};
use crate::guest::state::State;
use crate::guest::{imports, wasi};
use crate::limits::address_space::{AddressSpace, AddressSpaceError};
use crate::limits::ticker::Ticker;
use crate::validate;

pub struct Sandbox {
    linker: Linker<State>,
    ticker: Arc<Ticker>,
    disk: DiskCache,
    compiler: Compiler,
    address_space: AddressSpace,
    memories: Memories,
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
    pub(crate) reconciler: Option<reconciler::GuestIndices>,
    /// The type of this export is checked only when it is called, because a wrong one must not stop the plugin.
    pub(crate) has_description: bool,
    /// Whether it imports the interface `readers`.
    pub asks_for_readers: bool,
    /// Whether it was made from a core module that Go built.
    pub is_go: bool,
}

impl Module {
    pub fn is_predicate(&self) -> bool {
        self.predicate.is_some()
    }

    pub fn is_mapper(&self) -> bool {
        self.mapper.is_some()
    }

    /// The contract's interfaces that make it of use to a configuration.
    pub fn roles(&self) -> impl Iterator<Item = &'static str> {
        let all =
            [("predicate", self.is_predicate()), ("mapper", self.is_mapper()), ("reconciler", self.is_reconciler())];
        all.into_iter().filter_map(|(role, has_it)| has_it.then_some(role))
    }

    pub fn is_reconciler(&self) -> bool {
        self.reconciler.is_some()
    }
}

impl Sandbox {
    pub fn new(disk: DiskCache, compiler: Compiler) -> Result<Self, EngineError> {
        let address_space = AddressSpace::of_this_process();
        let memories = if address_space.is_limited() { Memories::Compact } else { Memories::Spacious };
        let build = || -> wasmtime::Result<Self> {
            let engine = memories.engine()?;
            let mut linker = Linker::new(&engine);
            wasi::add_to_linker(&mut linker)?;
            imports::add_to_linker(&mut linker)?;
            let ticker = Ticker::start(&engine)?;
            Ok(Self { linker, ticker, disk, compiler, address_space, memories, compiled: Mutex::default() })
        };
        build().map_err(EngineError)
    }

    /// Checks that the process has the address space for all these uses of plugins at once.
    pub fn admit(&self, uses: impl Iterator<Item = Limits>) -> Result<(), AddressSpaceError> {
        self.address_space.admit(uses)
    }

    /// Compiles `bytes`, unless their code is in use or on disk. It can take minutes.
    pub fn load(&self, bytes: &[u8]) -> Result<Arc<Module>, LoadError> {
        self.load_named("a plugin", bytes, &|| false)
    }

    /// As [`Self::load`]. The log gives `name` if compiling is slow, and it gives up once `is_cancelled` says so.
    pub fn load_named(
        &self,
        name: &str,
        bytes: &[u8],
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Arc<Module>, LoadError> {
        let digest = digest(bytes);
        if let Some(module) = self.compiled.lock().get(&digest).and_then(Weak::upgrade) {
            return Ok(module);
        }
        let engine = self.linker.engine();
        let component = match self.disk.code(engine, &digest) {
            Some(component) => component,
            None => compiler::announced(name, bytes.len(), || self.compile(bytes, &digest, is_cancelled))?,
        };
        let module = Arc::new(self.link(&component, bytes, digest.clone())?);
        let mut compiled = self.compiled.lock();
        compiled.retain(|_, module| module.strong_count() > 0);
        compiled.insert(digest, Arc::downgrade(&module));
        Ok(module)
    }

    fn compile(&self, bytes: &[u8], digest: &str, is_cancelled: &dyn Fn() -> bool) -> Result<Component, LoadError> {
        let engine = self.linker.engine();
        validate::admit(bytes)?;
        let code = self.compiler.compile(engine, self.memories, bytes, is_cancelled)?;
        self.disk.keep_code(engine, digest, &code);
        #[allow(unsafe_code)]
        // SAFETY: this is the whole output of `precompile_component`, from this process or from a copy of it.
        unsafe { Component::deserialize(engine, code) }.map_err(|error| LoadError::Code(one_line(&error)))
    }

    fn link(&self, component: &Component, bytes: &[u8], digest: String) -> Result<Module, LoadError> {
        let engine = self.linker.engine();
        let shape = component.component_type();
        let exports: Vec<&str> = shape.exports(engine).map(|(name, _)| name).collect();
        for name in shape.imports(engine).map(|(name, _)| name).chain(exports.iter().copied()) {
            let version = name.strip_prefix("rewire:plugin/").and_then(|name| Some(name.split_once('@')?.1));
            if let Some(version) = version.filter(|version| !is_supported(version)) {
                return Err(LoadError::Contract(version.to_owned()));
            }
        }
        let pre = (self.linker.instantiate_pre(component)).map_err(|error| LoadError::Import(one_line(&error)))?;
        // Each interface is looked up on its own, so that the contract can gain more.
        let has = |interface: &str| exports.iter().any(|name| name.starts_with(&format!("rewire:plugin/{interface}@")));
        if !has("setup") {
            return Err(LoadError::NoSetup(Language::of(bytes)));
        }
        let wrong = |error| LoadError::Export(one_line(&error));
        Ok(Module {
            digest,
            setup: setup::GuestIndices::new(&pre).map_err(wrong)?,
            predicate: has("predicate").then(|| predicate::GuestIndices::new(&pre)).transpose().map_err(wrong)?,
            mapper: has("mapper").then(|| mapper::GuestIndices::new(&pre)).transpose().map_err(wrong)?,
            reconciler: has("reconciler").then(|| reconciler::GuestIndices::new(&pre)).transpose().map_err(wrong)?,
            has_description: has("description"),
            asks_for_readers: shape.imports(engine).any(|(name, _)| name.starts_with("rewire:plugin/readers@")),
            is_go: !Parser::is_component(bytes) && Language::of(bytes) == Language::Go,
            pre,
            ticker: self.ticker.clone(),
        })
    }
}
