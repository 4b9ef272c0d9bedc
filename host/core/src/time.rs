//! Time is passed as an argument, so that caches, queues and watches also run on a virtual clock.

use std::ops::Add;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// The longest delay. Longer ones are cut to it.
pub const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// One moment on both clocks: the monotonic one runs timers, and plugins and people see the wall clock.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub instant: Instant,
    pub unix_ms: u64,
}

impl Moment {
    pub fn now() -> Self {
        let unix_ms = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, millis);
        // tokio's clock is the monotonic one, unless a test has paused it.
        Self { instant: tokio::time::Instant::now().into_std(), unix_ms }
    }
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, delay: Duration) -> Self {
        Self { instant: self.instant + delay, unix_ms: self.unix_ms + millis(delay) }
    }
}

pub fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

pub fn rfc3339(unix_ms: u64) -> String {
    let time = i64::try_from(unix_ms).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    format!("{:.3}", time.unwrap_or(jiff::Timestamp::MAX))
}

/// A duration as the configuration spells it, to the millisecond.
pub fn go_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let ms = duration.subsec_millis();
    if seconds == 0 {
        return format!("{ms}ms");
    }
    let parts = [((seconds / 3600) as f64, "h"), ((seconds / 60 % 60) as f64, "m")];
    let rest = ((seconds % 60 * 1000) as f64 + f64::from(ms)) / 1000.0;
    parts.into_iter().chain([(rest, "s")]).filter(|part| part.0 > 0.0).map(|(n, unit)| format!("{n}{unit}")).collect()
}

/// Sleeps until `deadline`, or for ever where there is none.
pub async fn sleep_until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

/// Lets a burst through, and then a steady rate.
#[derive(Debug)]
pub struct RateLimit {
    burst: u32,
    every: Duration,
    /// When the full burst is available again. Each admission moves this later by `every`.
    refilled_at: Option<Instant>,
    refused: u64,
}

impl RateLimit {
    pub fn new(burst: u32, every: Duration) -> Self {
        Self { burst, every, refilled_at: None, refused: 0 }
    }

    /// Whether one more may pass, and if so how many were refused since the last that did.
    pub fn admit(&mut self, now: Instant) -> Option<u64> {
        let refilled_at = self.refilled_at.map_or(now, |at| at.max(now)) + self.every;
        if refilled_at > now + self.every * self.burst {
            self.refused += 1;
            return None;
        }
        self.refilled_at = Some(refilled_at);
        Some(std::mem::take(&mut self.refused))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_limit_passes_a_burst_and_counts_the_rest() {
        let (start, mut limit) = (Instant::now(), RateLimit::new(3, Duration::from_secs(1)));
        assert_eq!((0..10).filter_map(|_| limit.admit(start)).count(), 3);
        assert_eq!(limit.admit(start + Duration::from_secs(1)), Some(7));
        assert_eq!(limit.admit(start + Duration::from_secs(1)), None);
    }

    #[test]
    fn a_printed_duration_reads_back() {
        for ms in [0, 5, 1000, 1500, 60_000, 3_600_001, 32_400_000] {
            let duration = Duration::from_millis(ms);
            assert_eq!(crate::object::duration::parse(&go_duration(duration)), Ok(duration));
        }
    }
}
