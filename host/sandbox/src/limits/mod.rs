//! The limits on a component's size, and on an instance's time and memory.

pub mod address_space;
pub(crate) mod ticker;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use kube_rewire_core::policy::{Fault, FaultKind};
use kube_rewire_core::time::go_duration;
use rustix::io::Errno;

pub const MAX_COMPONENT: usize = 64 << 20;
/// Compiling takes more than linear time in the size of a function.
pub const MAX_FUNCTION: usize = 1 << 20;

/// A fault that a host function found. wasmtime carries it out of the guest as a trap.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub Fault);

pub fn stop(kind: FaultKind, message: impl std::fmt::Display) -> wasmtime::Error {
    Interrupted(Fault::new(kind, message)).into()
}

/// A limit, as a message gives it.
pub fn size(bytes: u64) -> String {
    if bytes.is_multiple_of(1 << 20) { format!("{} MiB", bytes >> 20) } else { format!("{bytes} bytes") }
}

/// Whether the kernel refused to map or to extend a memory.
pub fn is_refused_mapping(error: &wasmtime::Error) -> bool {
    error.downcast_ref::<Errno>() == Some(&Errno::NOMEM)
}

/// The time that the present call has used.
pub struct Stopwatch {
    limit: Duration,
    started: Instant,
    /// Nanoseconds that the guest has slept. A sleep returns at once, and still counts against the limit.
    pub slept: Arc<AtomicU64>,
}

impl Stopwatch {
    pub fn new(limit: Duration) -> Self {
        Self { limit, started: Instant::now(), slept: Arc::default() }
    }

    pub fn restart(&mut self) {
        self.started = Instant::now();
        self.slept.store(0, Relaxed);
    }

    /// Does not count `time` against the call, because the host spent it on its own work.
    pub fn excuse(&mut self, time: Duration) {
        self.started += time;
    }

    pub fn slept(&self) -> Duration {
        Duration::from_nanos(self.slept.load(Relaxed))
    }

    pub fn check(&self) -> wasmtime::Result<()> {
        if self.started.elapsed() + self.slept() <= self.limit {
            return Ok(());
        }
        Err(stop(FaultKind::Time, format_args!("it passed its time limit of {}", go_duration(self.limit))))
    }
}

/// One budget for all of an instance's memories and tables.
pub struct Memory {
    pub limit: usize,
    pub used: usize,
}

impl Memory {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used <= self.limit {
            return Ok(true);
        }
        Err(stop(FaultKind::Limit, format_args!("it passed its memory limit of {}", size(self.limit as u64))))
    }
}

impl wasmtime::ResourceLimiter for Memory {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    /// A refusal by the kernel ends the call. The guest would only abort, and hide the cause.
    fn memory_grow_failed(&mut self, error: wasmtime::Error) -> wasmtime::Result<()> {
        if is_refused_mapping(&error) { Err(error) } else { Ok(()) }
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }

    fn instances(&self) -> usize {
        1000
    }

    fn tables(&self) -> usize {
        100
    }

    fn memories(&self) -> usize {
        8
    }
}
