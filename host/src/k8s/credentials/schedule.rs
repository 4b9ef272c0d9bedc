//! When to ask a plugin or an OIDC issuer for the next credential.

use std::time::Duration;

use kube_rewire_core::time::YEAR;
use tokio::time::Instant;

/// A credential is renewed this long before it expires, or halfway if it lasts less than twice that.
const LEAD: Duration = Duration::from_secs(300);
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Schedule {
    /// When the credential that is in use should be replaced.
    wanted: Option<Instant>,
    /// Whether that time follows from its expiry, and not from trouble.
    is_planned: bool,
    /// When the last try ended, and how long the next must wait after that.
    tried: Instant,
    pause: Duration,
}

impl Schedule {
    pub fn new(now: Instant) -> Self {
        Self { wanted: None, is_planned: true, tried: now, pause: Duration::ZERO }
    }

    pub fn due(&self) -> Option<Instant> {
        self.wanted.map(|wanted| wanted.max(self.tried + self.pause))
    }

    /// The credential is refused, or its issuer has changed.
    pub fn hasten(&mut self, now: Instant) {
        self.wanted = Some(self.wanted.map_or(now, |wanted| wanted.min(now)));
        self.is_planned = false;
    }

    /// A try that began at `began` gave a credential that is good for `life`.
    pub fn succeeded(&mut self, began: Instant, now: Instant, life: Option<Duration>) {
        let wait = |life: Duration| life.saturating_sub((life / 2).min(LEAD).max((now - began) * 2)).min(YEAR);
        // A credential that served until its planned renewal is no sign of trouble, however short its life.
        if life.is_some_and(|life| !life.is_zero()) && self.is_planned {
            self.pause = Duration::ZERO;
        }
        self.wanted = life.map(|life| now + wait(life));
        self.is_planned = true;
        self.rest(began, now);
    }

    pub fn failed(&mut self, began: Instant, now: Instant) {
        self.hasten(now);
        self.rest(began, now);
    }

    /// Tries that follow each other closely are spaced further and further apart.
    fn rest(&mut self, began: Instant, now: Instant) {
        let is_close = began < self.tried + LONGEST_PAUSE * 2;
        self.pause = if is_close { (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE) } else { FIRST_PAUSE };
        self.tried = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    #[test]
    fn a_renewal_starts_early_enough_for_a_slow_plugin() {
        let start = Instant::now();
        for (took, life, wait) in [(0, 3600, 3300), (0, 60, 30), (12, 30, 6), (200, 3600, 3200)] {
            let mut schedule = Schedule::new(start);
            schedule.succeeded(start, start + seconds(took), Some(seconds(life)));
            assert_eq!(schedule.due(), Some(start + seconds(took + wait)));
        }
    }

    #[test]
    fn credentials_that_are_refused_or_expired_are_asked_for_ever_less_often_and_short_ones_are_not() {
        for (life, is_refused, last_pause) in
            [(None, true, 30), (Some(60), true, 30), (Some(0), false, 30), (Some(4), false, 2)]
        {
            let mut now = Instant::now();
            let mut schedule = Schedule::new(now);
            let mut pause = Duration::ZERO;
            for _ in 0..10 {
                schedule.succeeded(now, now, life.map(seconds));
                if is_refused {
                    schedule.hasten(now);
                }
                pause = schedule.due().unwrap() - now;
                now += pause;
            }
            assert_eq!(pause, seconds(last_pause));
        }
    }
}
