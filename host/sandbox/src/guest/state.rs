//! What the host keeps for one instance of a plugin.

use std::sync::Arc;
use std::time::Duration;

use kube_rewire_core::cache::{Grant, IndexUser, Query};
use kube_rewire_core::event::Event;
use kube_rewire_core::object::Object;
use kube_rewire_core::policy::FaultKind;
use kube_rewire_core::reads::{LookupId, Lookups, Read, Readers};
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
    /// None outside a reconciler's call.
    pub run: Option<Run>,
    pub reads_any_kind: bool,
    pub handles: Handles,
    pub grants: Arc<[Grant]>,
    pub index_user: IndexUser,
    /// The latest `find`. The next one reuses its memory.
    pub last_query: Query,
    pub readers: Option<Readers>,
    pub stopwatch: Stopwatch,
    /// Where the monotonic clock stood when the last call ended.
    pub monotonic: Duration,
    pub memory: Memory,
    pub output: Arc<Mutex<Output>>,
    pub random: Option<fastrand::Rng>,
    pub wasi: Wasi,
}

/// A reconciler's call.
pub struct Run {
    pub unix_ms: u64,
    pub lookups: Arc<Mutex<Lookups>>,
    pub prepare: Option<Prepare>,
}

/// Starts the informer that a read needs, and waits for it.
pub type Prepare = Box<dyn Fn(&Read) + Send>;

impl State {
    /// The time of the present call, in Unix milliseconds.
    pub fn unix_ms(&self) -> Option<u64> {
        self.event.as_ref().map(|event| event.at.unix_ms).or(self.run.as_ref().map(|run| run.unix_ms))
    }

    /// The object behind a handle, whose `path` is being read. In a reconciler's call that is noted.
    pub fn look_at(&self, handle: &ObjectHandle, path: impl FnOnce() -> String) -> Result<&Object> {
        let (object, lookup) = self.handles.entry(handle)?;
        if let Some((run, lookup)) = self.run.as_ref().zip(*lookup) {
            run.lookups.lock().looked_at(lookup, &path());
        }
        Ok(object)
    }
}

/// The objects that the present call has been given. Handle numbers are never reused, so a handle from an earlier
/// call matches no object: the guest can still drop it, but cannot use it.
#[derive(Default)]
pub struct Handles {
    /// In a reconciler's call, each comes with the lookup that gave it.
    objects: Vec<(Object, Option<LookupId>)>,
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
        self.give_from(object, None)
    }

    pub fn give_from(&mut self, object: Object, lookup: Option<LookupId>) -> Result<ObjectHandle> {
        if self.objects.len() >= MAX_HANDLES {
            return Err(stop(FaultKind::Limit, format_args!("it took more than {MAX_HANDLES} objects in one call")));
        }
        self.held += 1;
        self.objects.push((object, lookup));
        Ok(Resource::new_own(self.first + self.objects.len() as u32 - 1))
    }

    pub fn release(&mut self) {
        self.held = self.held.saturating_sub(1);
    }

    pub fn get(&self, handle: &ObjectHandle) -> Result<&Object> {
        Ok(&self.entry(handle)?.0)
    }

    fn entry(&self, handle: &ObjectHandle) -> Result<&(Object, Option<LookupId>)> {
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
