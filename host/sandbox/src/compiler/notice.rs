//! Tells the user what a slow start is waiting for.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use kube_rewire_core::time::go_duration;

/// A compile that ends sooner is not logged.
const PATIENCE: Duration = Duration::from_millis(1500);
const TARGET: &str = "kube_rewire::compile";

/// Runs `compile`. If that is slow, the log names the plugin while it lasts, and again once it has succeeded.
pub fn announced<T, E>(name: &str, bytes: usize, compile: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let started = Instant::now();
    let (finished, finish) = mpsc::channel::<()>();
    let announce = move || {
        let is_slow = finish.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout);
        if is_slow {
            let megabytes = bytes as f64 / 1e6;
            tracing::info!(target: TARGET, "compiling {name} ({megabytes:.1} MB); a large plugin can take a minute");
        }
        is_slow
    };
    thread::scope(|scope| {
        let announcer = thread::Builder::new().name("compile-notice".into()).spawn_scoped(scope, announce);
        let outcome = compile();
        drop(finished);
        let was_announced = announcer.is_ok_and(|announcer| announcer.join().unwrap_or_default());
        if was_announced && outcome.is_ok() {
            let took = Duration::from_secs(started.elapsed().as_secs_f64().round() as u64);
            tracing::info!(target: TARGET, "compiled {name} in {}", go_duration(took));
        }
        outcome
    })
}
