//! What the host keeps for one instance of a plugin.

use std::sync::Arc;
use std::time::Duration;

use kube_rewire_core::cache::{Grant, IndexUser};
use kube_rewire_core::event::Event;
use kube_rewire_core::object::Object;
use kube_rewire_core::policy::FaultKind;
use kube_rewire_core::reads::Readers;
use parking_lot::Mutex;
use wasmtime::Result;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::WasiCtx;

use crate::bindings::rewire::plugin::types;
use crate::guest::output::Output;
use crate::limits::{Memory, Stopwatch, stop};

/// Object handles that one call may get.
pub const MAX_HANDLES: usize = 1_000_000;
/// Streams, pollables and the like that an instance may hold. A timer takes two.
pub const MAX_RESOURCES: usize = 10_000;

pub type ObjectHandle = Resource<types::Object>;

pub struct State {
    /// None outside a predicate's or a mapper's call.
    pub event: Option<Event>,
    pub handles: Handles,
    pub grants: Arc<[Grant]>,
    pub index_user: IndexUser,
    pub readers: Option<Readers>,
    pub stopwatch: Stopwatch,
    /// Where the monotonic clock stood when the last call ended.
    pub monotonic: Duration,
    pub memory: Memory,
    pub output: Arc<Mutex<Output>>,
    pub random: Option<fastrand::Rng>,
    pub wasi: Wasi,
}

/// The objects that the present call has been given. Handle numbers are never reused, so a handle from an earlier
/// call matches no object: the guest can still drop it, but cannot use it.
#[derive(Default)]
pub struct Handles {
    objects: Vec<Object>,
    /// The number of the first of `objects`.
    first: u32,
    /// Handles that the guest has not dropped, of any call.
    held: usize,
}

impl Handles {
    pub fn end_call(&mut self) {
        self.first += self.objects.len() as u32;
        self.objects.clear();
        self.objects.shrink_to(1024);
    }

    /// Whether the instance must be replaced, because it leaks handles or their numbers are running out.
    pub fn is_exhausted(&self) -> bool {
        self.held > 10_000 || self.first > u32::MAX / 2
    }

    pub fn give(&mut self, object: Object) -> Result<ObjectHandle> {
        if self.objects.len() >= MAX_HANDLES {
            return Err(stop(FaultKind::Limit, format_args!("it took more than {MAX_HANDLES} objects in one call")));
        }
        self.held += 1;
        self.objects.push(object);
        Ok(Resource::new_own(self.first + self.objects.len() as u32 - 1))
    }

    pub fn release(&mut self) {
        self.held = self.held.saturating_sub(1);
    }

    pub fn get(&self, handle: &ObjectHandle) -> Result<&Object> {
        let object = handle.rep().checked_sub(self.first).and_then(|index| self.objects.get(index as usize));
        object.ok_or_else(|| stop(FaultKind::Trap, "it used an object after the call that gave it"))
    }
}

pub struct Wasi {
    pub context: WasiCtx,
    pub table: ResourceTable,
}

impl Wasi {
    pub fn new(arguments: &[&str]) -> Self {
        let context =
            WasiCtx::builder().args(arguments).allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Self { context, table }
    }
}
