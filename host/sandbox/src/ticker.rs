//! Interrupts running plugins now and then, so that they can be held to their time limit.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// Each tick wakes a thread, which at a few hundred events a second costs as much as the plugins do. So ticks are only
/// as close as the shortest time limit needs: it is overrun by a twentieth, or by the shortest tick.
const TICKS_PER_LIMIT: u32 = 20;
const SHORTEST_TICK: Duration = Duration::from_millis(10);
const LONGEST_TICK: Duration = Duration::from_millis(50);
/// The thread parks after this many ticks that found no call, so an idle host takes no CPU.
const IDLE_TICKS: u32 = 5;

#[derive(Default)]
pub struct Ticker {
    calls: AtomicUsize,
    parked: AtomicBool,
    /// By how many milliseconds a tick is shorter than the longest.
    shortened_by: AtomicU32,
    thread: OnceLock<Thread>,
}

impl Ticker {
    pub fn start(engine: &Engine) -> std::io::Result<Arc<Self>> {
        let ticker = Arc::<Self>::default();
        let (weak, engine) = (Arc::downgrade(&ticker), engine.clone());
        let thread = thread::Builder::new().name("ticker".into()).spawn(move || tick(&weak, &engine))?;
        ticker.thread.get_or_init(|| thread.thread().clone());
        Ok(ticker)
    }

    /// Makes the ticks close enough for `limit`, from now on.
    pub fn adapt_to(&self, limit: Duration) {
        let tick = (limit / TICKS_PER_LIMIT).clamp(SHORTEST_TICK, LONGEST_TICK);
        self.shortened_by.fetch_max((LONGEST_TICK - tick).subsec_millis(), SeqCst);
    }

    /// Runs `call` with the ticks going.
    pub fn during<T>(&self, call: impl FnOnce() -> T) -> T {
        self.calls.fetch_add(1, SeqCst);
        if self.parked.load(SeqCst) {
            self.unpark();
        }
        let result = call();
        self.calls.fetch_sub(1, SeqCst);
        result
    }

    fn unpark(&self) {
        self.parked.store(false, SeqCst);
        self.thread.get().into_iter().for_each(Thread::unpark);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.unpark();
    }
}

fn tick(ticker: &Weak<Ticker>, engine: &Engine) {
    let mut idle = 0;
    while let Some(ticker) = ticker.upgrade() {
        engine.increment_epoch();
        idle = if ticker.calls.load(SeqCst) == 0 { idle + 1 } else { 0 };
        // The flag goes up before the last look, so a call that begins meanwhile sees one or the other.
        let park = idle >= IDLE_TICKS && !ticker.parked.swap(true, SeqCst) && ticker.calls.load(SeqCst) == 0;
        let tick = LONGEST_TICK - Duration::from_millis(ticker.shortened_by.load(SeqCst).into());
        drop(ticker);
        if park {
            thread::park();
            idle = 0;
        }
        thread::sleep(tick);
    }
}
