//! Calls a plugin. Each use has one instance, which is made on demand, reused, and replaced after a trap or a leak.

use std::sync::Arc;
use std::time::Duration;

use kube_rewire_core::cache::{Grant, IndexUser, Query};
use kube_rewire_core::controller::apply::MAX_REPLY;
use kube_rewire_core::event::{Event, KeyRequest};
use kube_rewire_core::object::Key;
use kube_rewire_core::policy::{Factory, Fault, FaultKind, Limits, Mode, Plugin, PluginConfig};
use kube_rewire_core::reads::Readers;
use kube_rewire_core::time::YEAR;
use parking_lot::Mutex;
use wasmtime::component::{Resource, ResourceTableError};
use wasmtime::{Store, Trap, UpdateDeadline, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::bindings::exports::rewire::plugin::{description, mapper, predicate, reconciler};
use crate::description::{DescribeError, Description};
use crate::engine::Module;
use crate::error::one_line;
use crate::guest::output::{Output, PluginLog};
use crate::guest::state::{Handles, MAX_HANDLES, MAX_RESOURCES, State, Wasi};
use crate::guest::wasi::MONOTONIC_START;
use crate::limits::{Interrupted, Memory, Stopwatch, is_refused_mapping};

/// Bytes that a guest may hand over in one host call or return, besides its requests.
const TRANSFER: usize = 8 << 20;
const TRANSFER_PER_REQUEST: usize = 1024;
/// Guest functions named in a fault.
const MAX_FRAMES: usize = 8;
/// How the functions of Rust's and Go's runtimes, and of the WASI adapter, start. A fault's stack begins above them.
const RUNTIME_FRAMES: [&str; 10] = [
    "std::",
    "core::",
    "__rust",
    "rust_",
    "abort",
    "runtime.",
    "wasi_snapshot_preview1",
    "proc_exit",
    "adapt-",
    "indirect-",
];

/// The error of every export in the contract: the plugin's own words.
type PluginMessage = String;

/// One use of a plugin: its code, its settings and limits, and the caches that it may read.
#[derive(Clone)]
pub struct Setup {
    pub module: Arc<Module>,
    pub config: PluginConfig,
    pub grants: Arc<[Grant]>,
    pub index_user: IndexUser,
    /// Whether it may read kinds beyond its grants, as a reconciler under `"*"` may.
    pub reads_any_kind: bool,
    pub is_mapper: bool,
    pub readers: Option<Readers>,
}

impl Setup {
    pub fn factory(self, controller: &str, watch: &str) -> Factory {
        let log = Arc::new(PluginLog::new(controller, watch, &self.config.name));
        self.module.ticker.adapt_to(self.config.limits.time);
        let setup = Arc::new(self);
        Arc::new(move |mode| {
            let log = (mode == Mode::Live).then(|| log.clone());
            Box::new(Sandboxed::new(setup.clone(), log))
        })
    }
}

impl Module {
    /// Calls `describe` in an instance of its own. A plugin without the export has an empty description.
    pub fn describe(&self, settings: Option<&serde_json::Value>, limits: Limits) -> Result<Description, DescribeError> {
        if !self.has_description {
            return Ok(Description::default());
        }
        self.ticker.adapt_to(limits.time);
        let settings = settings.map(|settings| settings.to_string().into_bytes());
        let mut store = new_store(self, limits, Arc::default(), None);
        let answer = enter(self, &mut store, |store| self.pre.instantiate(store)).and_then(|instance| {
            enter(self, &mut store, |store| {
                let guest = description::GuestIndices::new(&self.pre)?.load(&mut *store, &instance)?;
                guest.call_describe(store, settings.as_ref())
            })
        });
        Description::parse(&answer.map_err(DescribeError::Call)?)
    }

    /// Fails if the plugin traps as it starts, as one in Go does that has registered nothing. It is given no settings,
    /// and may well refuse that.
    pub fn check_start(&self) -> Result<(), Fault> {
        let limits = Limits::default();
        self.ticker.adapt_to(limits.time);
        let mut store = new_store(self, limits, Arc::default(), None);
        let configured = enter(self, &mut store, |store| self.pre.instantiate(store)).and_then(|instance| {
            enter(self, &mut store, |store| {
                self.setup.load(&mut *store, &instance)?.call_configure(store, &b"{}".to_vec())
            })
        });
        // A configuration can raise the limits.
        configured.err().filter(|fault| fault.kind == FaultKind::Trap).map_or(Ok(()), Err)
    }
}

pub struct Sandboxed {
    setup: Arc<Setup>,
    log: Option<Arc<PluginLog>>,
    instance: Option<Instance>,
}

struct Instance {
    store: Store<State>,
    exports: Exports,
    /// The instance's memory in bytes, just after `configure`.
    baseline: usize,
}

pub struct Exports {
    predicate: Option<predicate::Guest>,
    mapper: Option<mapper::Guest>,
    pub reconciler: Option<reconciler::Guest>,
}

impl Plugin for Sandboxed {
    fn prepare(&mut self) -> Result<(), Fault> {
        self.instance = Some(self.instantiate()?);
        Ok(())
    }

    fn filter(&mut self, event: &Event) -> Result<bool, Fault> {
        self.call(
            |state| state.event = Some(event.clone()),
            |store, exports| {
                let guest = exports.predicate.as_ref().ok_or_else(|| wasmtime::format_err!("it is not a predicate"))?;
                guest.call_filter(store, Resource::new_borrow(0))
            },
        )
    }

    fn requests(&mut self, event: &Event) -> Result<Vec<KeyRequest>, Fault> {
        let requests = self.call(
            |state| state.event = Some(event.clone()),
            |store, exports| {
                let guest = exports.mapper.as_ref().ok_or_else(|| wasmtime::format_err!("it is not a mapper"))?;
                guest.call_requests(store, Resource::new_borrow(0))
            },
        )?;
        let count = requests.len();
        let limit = self.setup.config.limits.requests;
        if count > limit {
            self.instance = None;
            let message = format!("it gave {count} requests, and its limit is {limit}");
            return Err(Fault::new(FaultKind::Limit, message));
        }
        // Most requests are for the object itself, whose key is in memory already.
        let key = |namespace: Option<&str>, name: &str| match event.object.key() {
            own if own.name() == name && own.namespace() == namespace => Ok(own.clone()),
            _ => Key::new(namespace, name),
        };
        let invalid = |error| Fault::new(FaultKind::InvalidRequest, format!("it gave an invalid request: {error}"));
        let request = |request: mapper::Request| {
            let key = key(request.namespace.as_deref(), &request.name).map_err(invalid)?;
            let after = Duration::from_millis(request.after).min(YEAR);
            Ok(KeyRequest { key, after, priority: request.priority.unwrap_or(event.priority()) })
        };
        requests.into_iter().map(request).collect()
    }
}

impl Sandboxed {
    pub fn new(setup: Arc<Setup>, log: Option<Arc<PluginLog>>) -> Self {
        Self { setup, log, instance: None }
    }

    /// `begin` says what the call is about.
    pub fn call<T>(
        &mut self,
        begin: impl FnOnce(&mut State),
        call: impl FnOnce(&mut Store<State>, &Exports) -> wasmtime::Result<Result<T, PluginMessage>>,
    ) -> Result<T, Fault> {
        let instance = match &mut self.instance {
            Some(instance) => instance,
            None => self.instance.insert(self.instantiate()?),
        };
        begin(instance.store.data_mut());
        let answer = enter(&self.setup.module, &mut instance.store, |store| call(store, &instance.exports));

        // A plugin that leaks is restarted between two calls, once it has grown halfway from its starting size to its
        // limit, so that no event has to fail first.
        let State { memory, handles, .. } = instance.store.data();
        let bloated = memory.used - instance.baseline > (memory.limit - instance.baseline) / 2;
        if answer.is_err() || bloated || handles.is_exhausted() || self.setup.config.fresh_instance {
            self.instance = None;
        }
        answer?.map_err(|message| Fault::new(FaultKind::Error, message))
    }

    fn instantiate(&self) -> Result<Instance, Fault> {
        let Setup {
            module, config: PluginConfig { limits, settings, .. }, grants, index_user, is_mapper, readers, ..
        } = &*self.setup;
        let mut store = new_store(module, *limits, grants.clone(), self.log.clone());
        store.data_mut().index_user = index_user.clone();
        store.data_mut().reads_any_kind = self.setup.reads_any_kind;
        store.data_mut().readers = readers.clone();
        let requests =
            if *is_mapper { limits.requests.saturating_mul(TRANSFER_PER_REQUEST).min(limits.memory) } else { 0 };
        let reply = if module.is_reconciler() { MAX_REPLY } else { 0 };
        store.set_hostcall_fuel((TRANSFER + reply).saturating_add(requests));

        let instance = enter(module, &mut store, |store| module.pre.instantiate(store))?;
        let configured = enter(module, &mut store, |store| {
            let predicate =
                module.predicate.as_ref().map(|indices| indices.load(&mut *store, &instance)).transpose()?;
            let mapper = module.mapper.as_ref().map(|indices| indices.load(&mut *store, &instance)).transpose()?;
            let reconciler =
                module.reconciler.as_ref().map(|indices| indices.load(&mut *store, &instance)).transpose()?;
            let setup = module.setup.load(&mut *store, &instance)?;
            Ok(setup.call_configure(store, &settings.to_string().into_bytes())?.map(|()| Exports {
                predicate,
                mapper,
                reconciler,
            }))
        })?;
        let exports = configured.map_err(|message| Fault::new(FaultKind::Error, message))?;
        Ok(Instance { baseline: store.data().memory.used, store, exports })
    }
}

fn new_store(module: &Module, limits: Limits, grants: Arc<[Grant]>, log: Option<Arc<PluginLog>>) -> Store<State> {
    let state = State {
        event: None,
        run: None,
        reads_any_kind: false,
        handles: Handles::default(),
        grants,
        index_user: IndexUser::default(),
        last_query: Query::default(),
        readers: None,
        stopwatch: Stopwatch::new(limits.time),
        monotonic: MONOTONIC_START,
        memory: Memory { limit: limits.memory, used: 0 },
        output: Arc::new(Mutex::new(Output::new(log))),
        random: None,
        // Go's libraries take `os.Args[0]` for granted, and klog reads it as it starts.
        wasi: Wasi::new(if module.is_go { &["plugin"] } else { &[] }),
    };
    let mut store = Store::new(module.pre.engine(), state);
    store.limiter(|state| &mut state.memory);
    store.epoch_deadline_callback(|store| store.data().stopwatch.check().map(|()| UpdateDeadline::Continue(1)));
    store.set_max_component_handles(MAX_HANDLES + MAX_HANDLES / 10);
    store.set_hostcall_fuel(TRANSFER);
    store
}

/// Runs guest code within the time limit. Afterwards the call's event and object handles are invalid.
fn enter<T>(
    module: &Module,
    store: &mut Store<State>,
    run: impl FnOnce(&mut Store<State>) -> wasmtime::Result<T>,
) -> Result<T, Fault> {
    store.data_mut().stopwatch.restart();
    store.set_epoch_deadline(1);
    let mut result = module.ticker.during(|| run(store));
    let state = store.data_mut();
    if !state.stopwatch.slept().is_zero() {
        result = result.and_then(|answer| state.stopwatch.check().map(|()| answer));
    }
    state.monotonic = state.monotonic_clock();
    state.event = None;
    state.random = None;
    state.run = None;
    state.handles.end_call();
    let complaint = state.output.lock().end_call();
    result.map_err(|error| fault(&error, &complaint))
}

fn fault(error: &wasmtime::Error, complaint: &str) -> Fault {
    let mut fault = match (error.downcast_ref::<Interrupted>(), error.downcast_ref::<Trap>()) {
        (Some(Interrupted(fault)), _) => fault.clone(),
        (_, Some(Trap::StackOverflow)) => Fault::new(FaultKind::Trap, "it overflowed its stack"),
        (_, Some(Trap::UnreachableCodeReached)) if !complaint.is_empty() => Fault::new(FaultKind::Trap, complaint),
        (_, Some(trap)) => Fault::new(FaultKind::Trap, format!("{trap} {complaint}")),
        _ if error.is::<I32Exit>() && !complaint.is_empty() => {
            Fault::new(FaultKind::Trap, format_args!("it exited: {complaint}"))
        }
        _ if is_refused_mapping(error) => {
            Fault::new(FaultKind::Limit, "the host has no address space left for its memory; see ulimit -v")
        }
        _ if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => {
            Fault::new(FaultKind::Limit, format_args!("it passed its limit of {MAX_RESOURCES} WASI resources"))
        }
        // wasmtime does not export the type of this error, so only its text identifies it.
        _ if error.root_cause().to_string().contains("fuel allocated for hostcalls") => {
            Fault::new(FaultKind::Limit, "it handed over more than its limit of bytes at once")
        }
        _ if error.downcast_ref::<WasmBacktrace>().is_some() => Fault::new(FaultKind::Trap, error.root_cause()),
        _ => Fault::new(FaultKind::Trap, one_line(error)),
    };
    let frames = error.downcast_ref::<WasmBacktrace>().map(WasmBacktrace::frames).unwrap_or_default();
    let names = frames.iter().filter_map(|frame| frame.func_name()).map(|name| {
        let name = format!("{:#}", rustc_demangle::demangle(name));
        kube_rewire_core::text::plain(&name[..name.floor_char_boundary(160)]).into_owned()
    });
    let in_runtime = |name: &String| RUNTIME_FRAMES.iter().any(|start| name.starts_with(start));
    fault.stack = names.skip_while(in_runtime).take(MAX_FRAMES).collect();
    fault.stack.dedup();
    fault
}
