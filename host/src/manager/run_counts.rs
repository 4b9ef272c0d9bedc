//! The counts and histograms of a controller's reconciles, for `status` and the metrics.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kube_rewire_core::queue::Outcome;
use kube_rewire_core::watch::histogram;
use prometheus::Histogram;

/// controller-runtime's buckets, in seconds.
const RECONCILE_BUCKETS: [f64; 40] = [
    0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.25, 1.5,
    1.75, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 60.0,
];

/// The workqueue's buckets, multiplied up as controller-runtime does, so that they agree to the last bit.
pub fn decades() -> impl Iterator<Item = f64> {
    std::iter::successors(Some(10e-9), |bound| Some(bound * 10.0)).take(12)
}

/// One controller's reconciles.
pub struct RunCounts {
    pub successes: AtomicU64,
    pub requeues: AtomicU64,
    /// All failures, including terminal ones, panics and timeouts.
    pub failures: AtomicU64,
    pub terminal: AtomicU64,
    pub panics: AtomicU64,
    pub timeouts: AtomicU64,
    /// The missed reconciles that `audit --confirm` has proved.
    pub proved_missed: AtomicU64,
    pub took: Histogram,
    /// The same times, in the workqueue's buckets.
    pub worked: Histogram,
    pub waited: Histogram,
}

impl Default for RunCounts {
    fn default() -> Self {
        let [successes, requeues, failures, terminal, panics, timeouts, proved_missed] = Default::default();
        let took = histogram(RECONCILE_BUCKETS);
        let worked = histogram(decades());
        let waited = histogram(decades());
        Self { successes, requeues, failures, terminal, panics, timeouts, proved_missed, took, worked, waited }
    }
}

impl RunCounts {
    pub fn ended(&self, outcome: Outcome, took: Duration) {
        let count = match outcome {
            Outcome::Success => &self.successes,
            Outcome::RequeueAfter(_) => &self.requeues,
            Outcome::Failure | Outcome::TerminalFailure => &self.failures,
        };
        self.took.observe(took.as_secs_f64());
        self.worked.observe(took.as_secs_f64());
        self.terminal.fetch_add((outcome == Outcome::TerminalFailure).into(), Relaxed);
        count.fetch_add(1, Relaxed);
    }

    pub fn total(&self) -> u64 {
        [&self.successes, &self.requeues, &self.failures].iter().map(|count| count.load(Relaxed)).sum()
    }
}
