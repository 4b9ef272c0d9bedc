//! What an informer says after a failure, and how long it waits.

use std::time::Duration;

use kube_rewire_core::cache::{Cache, Trouble};

use crate::k8s::RequestError;

const FIRST: Duration = Duration::from_millis(500);
const LONGEST: Duration = Duration::from_secs(30);
/// The longest delay while a kind is missing or forbidden. Somebody is likely fixing that, and waits for the result.
const LONGEST_WHILE_REFUSED: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Logs a failure, sets it as the cache's trouble, and gives the time to wait before the next try.
    pub fn report(
        &mut self,
        cache: &Cache,
        namespace: Option<&str>,
        trouble: Trouble,
        error: &RequestError,
    ) -> Duration {
        let delay = self.next(error);
        let retry_in = kube_rewire_core::time::go_duration(delay);
        match error.code() {
            // A kind can be missing for good, and an expired version is routine.
            Some(404) if cache.trouble().as_ref() == Some(&trouble) => {}
            Some(410) => tracing::info!(retry_in, "{}", trouble.message),
            _ => tracing::warn!(retry_in, "{}", trouble.message),
        }
        cache.set_trouble(namespace, Some(trouble));
        delay
    }

    fn next(&mut self, error: &RequestError) -> Duration {
        let longest = if matches!(error.code(), Some(401 | 403 | 404)) { LONGEST_WHILE_REFUSED } else { LONGEST };
        let delay = (FIRST * (1 << self.failures.min(8))).min(longest);
        self.failures = self.failures.saturating_add(1);
        let jitter = fastrand::f64() / 4.0;
        // The jitter points away from whichever bound the delay is at.
        let delay = delay.mul_f64(if delay == longest { 1.0 - jitter } else { 1.0 + jitter });
        match error {
            RequestError::Status { retry_after: Some(asked), .. } => {
                delay.max((*asked).min(LONGEST_RETRY_AFTER).mul_f64(1.0 + jitter))
            }
            _ => delay,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(code: u16, retry_after: Option<Duration>) -> Vec<f64> {
        let (mut backoff, error) =
            (Backoff::default(), RequestError::Status { code, message: String::new(), retry_after });
        (0..40).map(|_| backoff.next(&error).as_secs_f64()).collect()
    }

    #[test]
    fn delays_double_from_half_a_second_to_thirty_with_jitter() {
        let delays = delays(500, None);
        for (delay, least) in delays.iter().zip([0.5, 1.0, 2.0, 4.0, 8.0, 16.0]) {
            assert!((least..=least * 1.25).contains(delay), "{delays:?}");
        }
        assert!(delays[6..].iter().all(|delay| (22.5..=30.0).contains(delay)), "{delays:?}");
        assert!(delays[7..].iter().any(|delay| *delay != delays[6]), "{delays:?}");
    }

    #[test]
    fn a_forbidden_kind_is_tried_every_ten_seconds_and_retry_after_is_honoured() {
        assert!(delays(403, None).iter().all(|delay| *delay <= 10.0));
        assert!(delays(429, Some(Duration::from_secs(40))).iter().all(|delay| *delay >= 40.0));
    }
}
