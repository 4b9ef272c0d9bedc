//! Plugins in OCI registries. A task follows each reference, and a poll only reads what it has found.

mod by_digest;
mod credentials;
mod error;
mod hub;
mod layout;
mod options;
mod pull;
mod push;
mod repository;

use std::time::Duration;

pub use by_digest::pull_component;
pub use error::RegistryError;
pub use hub::warn_if_implied;
use kube_rewire_core::time::YEAR;
use kube_rewire_sandbox::DiskCache;
pub use options::RegistryOptions;
pub use push::push;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::pull::{Answer, Refusal, Wanted};
use self::repository::{Access, Repository};
use super::Fetched;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// Follows one reference, with its pin if it has one.
pub struct FollowedArtifact {
    found: watch::Receiver<Fetched>,
    schedule: watch::Sender<Schedule>,
    _task: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy)]
struct Schedule {
    interval: Duration,
    /// How often [`FollowedArtifact::refresh`] has asked for a check ahead of the interval.
    refreshes: u64,
}

impl FollowedArtifact {
    pub fn start(
        written: &str,
        pin: Option<&str>,
        interval: Duration,
        options: &RegistryOptions,
        disk: &DiskCache,
    ) -> Result<Self, RegistryError> {
        let name = format!("oci://{written}");
        let reference: oci_spec::distribution::Reference = written.parse()?;
        warn_if_implied(written, &reference);
        if reference.digest().is_some_and(|digest| !digest.starts_with("sha256:")) {
            return Err(RegistryError::DigestAlgorithm);
        }
        let wanted = Wanted { reference, pin: pin.map(|pin| format!("sha256:{pin}")), disk: disk.clone() };
        let (report, found) = watch::channel(Fetched::Pending);
        let (schedule, schedules) = watch::channel(Schedule { interval, refreshes: 0 });
        let follower = Follower { name, wanted, options: options.clone(), report, repository: None, manifest: None };
        Ok(Self { found, schedule, _task: AbortOnDropHandle::new(tokio::spawn(follower.run(schedules))) })
    }

    pub fn poll(&self) -> Fetched {
        self.found.borrow().clone()
    }

    pub fn set_interval(&self, interval: Duration) {
        self.schedule.send_if_modified(|schedule| std::mem::replace(&mut schedule.interval, interval) != interval);
    }

    pub fn refresh(&self) {
        self.schedule.send_modify(|schedule| schedule.refreshes += 1);
    }
}

struct Follower {
    name: String,
    wanted: Wanted,
    options: RegistryOptions,
    report: watch::Sender<Fetched>,
    /// Dropped after a failure, so that the next try reads the authorities and the credentials again.
    repository: Option<Repository>,
    /// The digest of the manifest in the last answer.
    manifest: Option<String>,
}

impl Follower {
    async fn run(mut self, mut schedules: watch::Receiver<Schedule>) {
        let mut must_check = true;
        if let Some(blob) = self.wanted.cached().await {
            self.report.send_replace(Fetched::Ready(blob));
            must_check = false;
        }
        let mut failures = 0;
        let mut refreshes = 0;
        loop {
            if must_check {
                // A pin that does not match may be ahead of its push, so that is tried again soon too.
                failures = if self.check().await && self.is_ready() { 0 } else { failures + 1 };
            }
            must_check = true;
            let since = Instant::now();
            let retry = retry_delay(failures);
            if self.wanted.reference.digest().is_some() && self.has_answer() {
                return;
            }
            loop {
                let schedule = *schedules.borrow_and_update();
                if std::mem::replace(&mut refreshes, schedule.refreshes) != schedule.refreshes {
                    break;
                }
                let interval = schedule.interval.clamp(SHORTEST_INTERVAL, YEAR);
                tokio::select! {
                    () = tokio::time::sleep_until(since + retry.unwrap_or(interval)) => break,
                    changed = schedules.changed() => if changed.is_err() { return },
                }
            }
        }
    }

    /// Asks the registry what the reference holds now. Returns whether it answered.
    async fn check(&mut self) -> bool {
        match self.pull().await {
            Ok(answer) => {
                answer.into_iter().for_each(|answer| self.accept(answer));
                return true;
            }
            // What the registry said last stands, so that its outage rejects nothing and holds nothing up.
            Err(error) if self.has_answer() => {
                tracing::warn!(source = self.name, %error, "cannot look up a plugin's tag; its last content stands");
            }
            Err(error) => {
                self.report.send_replace(Fetched::Unavailable(format!("cannot pull {}: {error}", self.name)));
            }
        }
        false
    }

    async fn pull(&mut self) -> Result<Option<Answer>, RegistryError> {
        let mut repository = match self.repository.take() {
            Some(repository) => repository,
            None => Repository::open(&self.wanted.reference, &self.options, Access::Pull).await?,
        };
        let answer = self.wanted.pull(&mut repository, self.manifest.as_deref()).await?;
        self.repository = Some(repository);
        Ok(answer)
    }

    fn accept(&mut self, Answer { manifest, content }: Answer) {
        let name = &self.name;
        let pin = self.wanted.pin.as_deref();
        let fetched = match content {
            Ok(blob) => Fetched::Ready(blob),
            Err(_) if pin.is_some() && self.is_ready() => {
                tracing::warn!(source = name, manifest, pin, "a plugin's tag has moved away from its pin, which holds");
                self.report.borrow().clone()
            }
            Err(Refusal::Unpinned(digest)) => {
                Fetched::Invalid(format!("{name} has the digest {digest}, and its pin is {}", pin.unwrap_or_default()))
            }
            Err(Refusal::NoPlugin(why)) => Fetched::Invalid(format!("{name}: {why}")),
        };
        self.report.send_replace(fetched);
        self.manifest = Some(manifest);
    }

    fn is_ready(&self) -> bool {
        matches!(*self.report.borrow(), Fetched::Ready(_))
    }

    fn has_answer(&self) -> bool {
        matches!(*self.report.borrow(), Fetched::Ready(_) | Fetched::Invalid(_))
    }
}

fn retry_delay(failures: u32) -> Option<Duration> {
    let doubled = FIRST_RETRY * (1 << failures.checked_sub(1)?.min(8));
    Some(doubled.min(LONGEST_RETRY).mul_f64(1.0 - fastrand::f64() / 4.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_double_from_half_a_second_to_thirty() {
        assert_eq!(retry_delay(0), None);
        for (failures, longest) in [(1, 0.5), (2, 1.0), (6, 16.0), (7, 30.0), (u32::MAX, 30.0)] {
            assert!((longest * 0.75..=longest).contains(&retry_delay(failures).unwrap().as_secs_f64()));
        }
    }
}
