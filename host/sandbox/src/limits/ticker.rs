//! Interrupts running plugins now and then, so that they can be held to their time limit.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// Each tick wakes a thread, which at a few hundred events a second costs as much as the plugins do. So the period
/// follows the shortest time limit, and a call overruns its limit by at most a twentieth or `SHORTEST_TICK`.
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
        let weak = Arc::downgrade(&ticker);
        let engine = engine.clone();
        let thread = thread::Builder::new().name("ticker".into()).spawn(move || tick(&weak, &engine))?;
        ticker.thread.get_or_init(|| thread.thread().clone());
        Ok(ticker)
    }

    /// Shortens the period, for good, if `limit` needs it.
    pub fn adapt_to(&self, limit: Duration) {
        let tick = (limit / TICKS_PER_LIMIT).clamp(SHORTEST_TICK, LONGEST_TICK);
        self.shortened_by.fetch_max((LONGEST_TICK - tick).subsec_millis(), SeqCst);
    }

    /// Runs `call`, and keeps the ticker thread awake until it returns.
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
        // `parked` is set before `calls` is read again, so a call that starts now is either counted or unparks the thread.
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
