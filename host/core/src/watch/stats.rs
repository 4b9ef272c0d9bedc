//! The counts that a watch keeps, for `status` and the metrics.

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
