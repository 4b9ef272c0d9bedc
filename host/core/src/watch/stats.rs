//! The counts that a watch keeps, for `status` and the metrics.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use parking_lot::Mutex;
use prometheus::{Histogram, HistogramOpts};

use crate::object::Key;
use crate::policy::{Failure, FaultKind};

const KEY_BUCKETS: [f64; 10] = [0.0, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 1e3, 1e4, 1e5];

#[derive(Default)]
pub struct Stats {
    /// First tries, by the kind of event.
    pub events: [AtomicU64; 4],
    pub dropped: AtomicU64,
    pub requests: AtomicU64,
    pub keys: KeyCounts,
    pub failures: AtomicU64,
    pub discarded: AtomicU64,
    pub swaps: AtomicU64,
    pub retrying: AtomicUsize,
    pub parked: AtomicUsize,
    pub catching_up: AtomicUsize,
    pub last_failure: Mutex<Option<LastFailure>>,
    pub last_swap: Mutex<Option<LastSwap>>,
}

/// When the running version took over, and the watch's counts at that moment.
#[derive(Clone, Copy)]
pub struct LastSwap {
    pub unix_ms: u64,
    pub events: u64,
    pub requests: u64,
    pub failures: u64,
}

impl Stats {
    /// First tries, of every kind of event.
    pub fn event_count(&self) -> u64 {
        self.events.iter().map(|count| count.load(Relaxed)).sum()
    }

    pub(super) fn note_swap(&self, unix_ms: u64) {
        let requests = self.requests.load(Relaxed);
        let failures = self.failures.load(Relaxed);
        *self.last_swap.lock() = Some(LastSwap { unix_ms, events: self.event_count(), requests, failures });
    }
}

#[derive(Clone)]
pub struct LastFailure {
    pub unix_ms: u64,
    pub object: Key,
    pub plugin: String,
    pub kind: FaultKind,
    pub message: String,
}

impl LastFailure {
    pub(super) fn new(failure: &Failure, object: &Key, unix_ms: u64) -> Self {
        let plugin = failure.plugin.clone();
        Self { unix_ms, object: object.clone(), plugin, kind: failure.fault.kind, message: failure.to_string() }
    }
}

/// How many keys each event mapped to. It counts only events that the mapper answered.
pub struct KeyCounts(pub Histogram);

impl Default for KeyCounts {
    fn default() -> Self {
        Self(histogram(KEY_BUCKETS))
    }
}

/// Makes a histogram with a placeholder name. Each scrape gives it its real name and labels.
pub fn histogram(buckets: impl IntoIterator<Item = f64>) -> Histogram {
    let options = HistogramOpts::new("unnamed", "unnamed").buckets(buckets.into_iter().collect());
    Histogram::with_opts(options).expect("the buckets rise")
}
