//! WASI 0.2, so that ordinary toolchains work: no files, network or environment, and nothing that varies between two
//! evaluations of one event.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use kube_rewire_core::policy::FaultKind;
use parking_lot::Mutex;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::cli::{stderr, stdout};
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::bindings::random::{insecure, insecure_seed, random};
use wasmtime_wasi::p2::{DynOutputStream, DynPollable, OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{WasiCtxView, WasiView, async_trait};

use crate::guest::output::{Output, Stream};
use crate::guest::state::State;
use crate::limits::stop;

/// Bytes in one write, and in one request for random ones.
const MAX_BYTES: usize = 64 << 10;
/// The first reading of the monotonic clock. Go's runtime takes 0 for a broken clock.
pub const MONOTONIC_START: Duration = Duration::from_millis(1);
/// The monotonic clock follows events up to here, the year 2116. Go keeps its nanoseconds in a signed number.
const MONOTONIC_END: Duration = Duration::from_nanos(1 << 62);

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.context, table: &mut self.wasi.table }
    }
}

pub fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    type Own = HasSelf<State>;
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, Own>(linker, |state| state)?;
    wall_clock::add_to_linker::<_, Own>(linker, |state| state)?;
    random::add_to_linker::<_, Own>(linker, |state| state)?;
    insecure::add_to_linker::<_, Own>(linker, |state| state)?;
    insecure_seed::add_to_linker::<_, Own>(linker, |state| state)?;
    stdout::add_to_linker::<_, Own>(linker, |state| state)?;
    stderr::add_to_linker::<_, Own>(linker, |state| state)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl State {
    fn event_time(&self) -> Duration {
        Duration::from_millis(self.unix_ms().unwrap_or(0))
    }

    /// The guest's clock: the event's time, plus what the call has slept.
    fn clock(&self) -> Duration {
        self.event_time() + self.stopwatch.slept()
    }

    /// As [`Self::clock`], but it never goes back, as it would for a retry of an older event or after a sleep.
    pub fn monotonic_clock(&self) -> Duration {
        self.monotonic.max(self.event_time().min(MONOTONIC_END)) + self.stopwatch.slept()
    }

    /// The generator is seeded by the event, so that an instance's earlier calls do not change its numbers.
    fn random(&mut self) -> &mut fastrand::Rng {
        let seed = |event: &kube_rewire_core::event::Event| event.at.unix_ms ^ event.object.key().stable_hash();
        self.random.get_or_insert_with(|| fastrand::Rng::with_seed(self.event.as_ref().map_or(0, seed)))
    }

    fn stream(&mut self, stream: Stream) -> wasmtime::Result<Resource<DynOutputStream>> {
        Ok(self.wasi.table.push(Box::new(Printer { output: self.output.clone(), stream }) as DynOutputStream)?)
    }
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(u64::try_from(self.monotonic_clock().as_nanos()).unwrap_or(u64::MAX))
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(1_000_000)
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let now = monotonic_clock::Host::now(self)?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let slept = self.stopwatch.slept.clone();
        let sleep = self.wasi.table.push(VirtualSleep { until: slept.load(Relaxed).saturating_add(nanos), slept })?;
        wasmtime_wasi::p2::subscribe(&mut self.wasi.table, sleep)
    }
}

/// A sleep that moves the guest's clock, and takes no real time.
struct VirtualSleep {
    until: u64,
    slept: Arc<AtomicU64>,
}

#[async_trait]
impl Pollable for VirtualSleep {
    async fn ready(&mut self) {
        self.slept.fetch_max(self.until, Relaxed);
    }
}

impl wall_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime { seconds: self.clock().as_secs(), nanoseconds: self.clock().subsec_nanos() })
    }

    fn resolution(&mut self) -> wasmtime::Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime { seconds: 0, nanoseconds: 1_000_000 })
    }
}

impl random::Host for State {
    fn get_random_bytes(&mut self, len: u64) -> wasmtime::Result<Vec<u8>> {
        if len > MAX_BYTES as u64 {
            let message = format!("it asked for more than {MAX_BYTES} random bytes at once");
            return Err(stop(FaultKind::Limit, message));
        }
        let mut bytes = vec![0; len as usize];
        self.random().fill(&mut bytes);
        Ok(bytes)
    }

    fn get_random_u64(&mut self) -> wasmtime::Result<u64> {
        Ok(self.random().u64(..))
    }
}

impl insecure::Host for State {
    fn get_insecure_random_bytes(&mut self, len: u64) -> wasmtime::Result<Vec<u8>> {
        random::Host::get_random_bytes(self, len)
    }

    fn get_insecure_random_u64(&mut self) -> wasmtime::Result<u64> {
        random::Host::get_random_u64(self)
    }
}

impl insecure_seed::Host for State {
    fn insecure_seed(&mut self) -> wasmtime::Result<(u64, u64)> {
        Ok((1, 2))
    }
}

impl stdout::Host for State {
    fn get_stdout(&mut self) -> wasmtime::Result<Resource<DynOutputStream>> {
        self.stream(Stream::Stdout)
    }
}

impl stderr::Host for State {
    fn get_stderr(&mut self) -> wasmtime::Result<Resource<DynOutputStream>> {
        self.stream(Stream::Stderr)
    }
}

struct Printer {
    output: Arc<Mutex<Output>>,
    stream: Stream,
}

#[async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}

impl OutputStream for Printer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.output.lock().write(self.stream, &bytes[..bytes.len().min(MAX_BYTES)]);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_BYTES)
    }
}
