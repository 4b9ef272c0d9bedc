//! The keys whose latest run failed. The journal forgets a run, and this keeps its error until the key succeeds.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use kube_rewire_core::object::Key;
use kube_rewire_core::time::Moment;

/// A further key is listed from its first failure that finds room.
const MAX_KEYS: usize = 1_000_000;
/// The most that all errors may take together. A key whose error does not fit is listed without it.
const MAX_ERROR_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub struct Failure {
    pub error: Option<Box<str>>,
    /// Its failed runs in a row.
    pub attempts: u32,
    /// When the first and the latest of those ended, in Unix milliseconds.
    pub first_ms: u64,
    pub latest_ms: u64,
    /// A terminal failure has none.
    pub retry: Option<Moment>,
}

#[derive(Default)]
pub struct FailingKeys {
    keys: BTreeMap<Key, Failure>,
    error_bytes: usize,
}

impl FailingKeys {
    /// Notes how a run of `key` ended.
    pub fn ran(&mut self, key: &Key, error: Option<&str>, retry_in: Option<Duration>, ended: Moment) {
        let earlier = self.keys.remove(key);
        self.error_bytes -= earlier.as_ref().and_then(|it| it.error.as_deref()).map_or(0, str::len);
        let Some(error) = error.filter(|_| self.keys.len() < MAX_KEYS) else { return };
        let error = Some(error).filter(|error| self.error_bytes + error.len() <= MAX_ERROR_BYTES);
        self.error_bytes += error.map_or(0, str::len);
        let failure = Failure {
            error: error.map(Into::into),
            attempts: earlier.as_ref().map_or(1, |it| it.attempts.saturating_add(1)),
            first_ms: earlier.map_or(ended.unix_ms, |it| it.first_ms),
            latest_ms: ended.unix_ms,
            retry: retry_in.map(|delay| ended + delay),
        };
        self.keys.insert(key.clone(), failure);
    }

    pub fn count(&self) -> usize {
        self.keys.len()
    }

    /// The keys in order: all of them, or those that come after `key`.
    pub fn after(&self, key: Option<&Key>) -> impl Iterator<Item = (&Key, &Failure)> {
        self.keys.range::<Key, _>((key.map_or(Unbounded, Excluded), Unbounded))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_stay_within_their_bound_and_a_success_makes_room() {
        let mut failing = FailingKeys::default();
        let [first, second] = ["a", "b"].map(|name| name.parse::<Key>().unwrap());
        let error = "x".repeat(MAX_ERROR_BYTES);
        let listed = |failing: &FailingKeys| {
            Vec::from_iter(failing.after(None).map(|(_, it)| (it.attempts, it.error.is_some())))
        };
        for key in [&first, &first, &second] {
            failing.ran(key, Some(&error), None, Moment::now());
        }
        assert_eq!(listed(&failing), [(2, true), (1, false)]);
        failing.ran(&first, None, None, Moment::now());
        failing.ran(&second, Some(&error), None, Moment::now());
        assert_eq!(listed(&failing), [(2, true)]);
    }
}
