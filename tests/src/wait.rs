//! Waits for conditions.

use std::thread;
use std::time::{Duration, Instant};

/// Only a failing test waits this long. Some steps take half a minute of CPU, and share two cores with builds.
pub(crate) const PATIENCE: Duration = Duration::from_secs(400);

/// Asserts that `text` has all of `words`.
#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "not all of {words:?} are in:\n{text}");
}

/// Polls until `check` gives a value. Its error says what is awaited and what was seen, and ends the test at last.
#[track_caller]
pub fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(state) if start.elapsed() > PATIENCE => panic!("still, after {PATIENCE:?}: {state}"),
            Err(_) => thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100))),
        }
    }
}
