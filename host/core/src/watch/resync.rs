//! Spreads a cache's objects over the resync period.

use std::ops::Range;
use std::time::{Duration, Instant};

/// The most objects that one resync listing holds.
const CHUNK: usize = 1024;

/// Of `n` slots, slot `i` is due `(i + 1) / n` of the way through each round.
pub struct Resync {
    pub period: Duration,
    round_start: Instant,
    next_slot: usize,
    pub wake_at: Instant,
}

impl Resync {
    pub fn new(period: Duration, now: Instant) -> Self {
        Self { period, round_start: now, next_slot: 0, wake_at: now }
    }

    /// The slots that have come due, of the `slots` that the cache has now.
    pub fn due(&mut self, slots: usize, now: Instant) -> Range<usize> {
        let period = self.period.min(crate::time::YEAR).max(Duration::from_millis(1));
        let elapsed = now.saturating_duration_since(self.round_start).min(period);
        let reached = (slots as u128 * elapsed.as_nanos() / period.as_nanos()) as usize;
        let due = self.next_slot..reached.clamp(self.next_slot, self.next_slot + CHUNK);
        self.next_slot = due.end;
        if elapsed == period && due.end >= slots {
            // A watch that has fallen a whole round behind skips it.
            self.round_start = if now > self.round_start + 2 * period { now } else { self.round_start + period };
            self.next_slot = 0;
        }
        let next = ((self.next_slot as u128 + 1) * period.as_nanos()).div_ceil(slots.max(self.next_slot + 1) as u128);
        // The cache may grow meanwhile, which brings every slot forward.
        self.wake_at = (self.round_start + Duration::from_nanos(next as u64)).min(now + period / 16);
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_slot_comes_once_a_period_and_they_are_spread() {
        let (start, period) = (Instant::now(), Duration::from_secs(100));
        let (mut resync, mut seen) = (Resync::new(period, start), Vec::new());
        while resync.wake_at <= start + 3 * period {
            let now = resync.wake_at;
            seen.extend(resync.due(50, now).map(|slot| (slot as u64, (now - start).as_secs())));
        }
        assert_eq!(seen, (0..150).map(|n| (n % 50, 2 * n + 2)).collect::<Vec<_>>());
    }
}
