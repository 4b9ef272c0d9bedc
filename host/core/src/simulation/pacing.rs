//! The `debounce` and the `minInterval` of a seed. Every third seed has them.

use std::time::Duration;

use fastrand::Rng;

use crate::queue::Debounce;

pub struct Pacing {
    pub min_interval: Duration,
    /// A generator of its own, so that pacing leaves a seed's other choices as they are.
    rng: Option<Rng>,
}

impl Pacing {
    pub fn of(seed: u64) -> Self {
        let mut rng = seed.is_multiple_of(3).then(|| Rng::with_seed(!seed));
        Self { min_interval: rng.as_mut().map(some_time).unwrap_or_default(), rng }
    }

    /// A watch's debounce. It changes with each reload.
    pub fn debounce(&mut self) -> Option<Debounce> {
        let rng = self.rng.as_mut()?;
        let quiet = Some(some_time(rng)).filter(|quiet| !quiet.is_zero())?;
        Some(Debounce { quiet, max_wait: quiet * rng.u32(1..=10) })
    }
}

fn some_time(rng: &mut Rng) -> Duration {
    Duration::from_millis([0, 100, 2000, 30_000][rng.usize(..4)])
}
