//! Plugins in OCI registries. A task follows each reference, and a poll only reads what it has found.

mod by_digest;
mod credentials;
mod error;
mod hub;
mod kept;
mod layout;
mod options;
mod pull;
mod push;
mod repository;
mod signature;

use std::time::Duration;

pub use by_digest::pull_component;
pub use error::RegistryError;
pub use hub::warn_if_implied;
pub use kept::{is_same_repository, prove_kept};
use kube_rewire_core::time::YEAR;
use kube_rewire_sandbox::DiskCache;
pub use options::RegistryOptions;
pub use push::push;
pub use signature::{Keys, MAX_KEY_FILE, Unsigned};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::pull::{Content, Manifest, Refusal, Wanted};
use self::repository::{Access, Repository};
use super::{Blob, Fetched};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// Follows one reference, with its pin and its keys if it has any.
pub struct FollowedArtifact {
    keys: Option<Keys>,
    found: watch::Receiver<(Fetched, Option<Blob>)>,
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
        keys: Option<Keys>,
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
        let pin = pin.map(|pin| format!("sha256:{pin}"));
        let wanted = Wanted { reference, pin, keys: keys.clone(), disk: disk.clone() };
        let (report, found) = watch::channel((Fetched::Pending, None));
        let (schedule, schedules) = watch::channel(Schedule { interval, refreshes: 0 });
        let options = options.clone();
        let follower =
            Follower { name, wanted, options, report, repository: None, manifest: None, awaits_signature: false };
        Ok(Self { keys, found, schedule, _task: AbortOnDropHandle::new(tokio::spawn(follower.run(schedules))) })
    }

    pub fn keys(&self) -> Option<&Keys> {
        self.keys.as_ref()
    }

    /// The component, and the proof of its signature if it needs one.
    pub fn poll(&self) -> (Fetched, Option<Blob>) {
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
    report: watch::Sender<(Fetched, Option<Blob>)>,
    /// Dropped after a failure, so that the next try reads the authorities and the credentials again.
    repository: Option<Repository>,
    /// The manifest in the last answer.
    manifest: Option<Manifest>,
    /// Whether that manifest was refused as unsigned. It may be signed at any time, with no change to its digest.
    awaits_signature: bool,
}

impl Follower {
    async fn run(mut self, mut schedules: watch::Receiver<Schedule>) {
        let mut must_check = true;
        if let Some(Content { component, proof }) = self.wanted.cached().await {
            self.report.send_replace((Fetched::Ready(component), proof));
            must_check = false;
        }
        let mut failures = 0;
        let mut refreshes = 0;
        loop {
            if must_check {
                // A pin may be ahead of its push, and a push ahead of its signature, so those are tried again soon too.
                failures = if self.check().await && self.is_ready() { 0 } else { failures + 1 };
            }
            must_check = true;
            let since = Instant::now();
            let retry = retry_delay(failures);
            if self.wanted.reference.digest().is_some() && self.has_answer() && !self.awaits_signature {
                return;
            }
            loop {
                let schedule = *schedules.borrow_and_update();
                if std::mem::replace(&mut refreshes, schedule.refreshes) != schedule.refreshes {
                    break;
                }
                let interval = schedule.interval.clamp(SHORTEST_INTERVAL, YEAR);
                let pause =
                    retry.map_or(interval, |retry| if self.awaits_signature { retry.min(interval) } else { retry });
                tokio::select! {
                    () = tokio::time::sleep_until(since + pause) => break,
                    changed = schedules.changed() => if changed.is_err() { return },
                }
            }
        }
    }

    /// Asks the registry what the reference holds now. Returns whether it answered.
    async fn check(&mut self) -> bool {
        match self.pull().await {
            Ok(()) => return true,
            // What the registry said last stands, so that its outage rejects nothing and holds nothing up.
            Err(error) if self.has_answer() => {
                tracing::warn!(source = self.name, %error, "cannot look up a plugin's tag; its last content stands");
            }
            Err(error) => {
                self.report.send_replace((Fetched::Unavailable(format!("cannot pull {}: {error}", self.name)), None));
            }
        }
        false
    }

    async fn pull(&mut self) -> Result<(), RegistryError> {
        let mut repository = match self.repository.take() {
            Some(repository) => repository,
            None => Repository::open(&self.wanted.reference, &self.options, Access::Pull).await?,
        };
        let known = self.manifest.as_ref();
        let moved = self.wanted.manifest(&mut repository, known.map(|known| known.digest.as_str())).await?;
        if let Some(manifest) = moved.as_ref().or(known.filter(|_| self.awaits_signature)) {
            let content = self.wanted.content(&mut repository, manifest).await?;
            let digest = manifest.digest.clone();
            self.accept(&digest, content);
        }
        self.manifest = moved.or(self.manifest.take());
        self.repository = Some(repository);
        Ok(())
    }

    fn accept(&mut self, manifest: &str, content: Result<Content, Refusal>) {
        let name = &self.name;
        let pin = self.wanted.pin.as_deref();
        let refuse = |why| (Fetched::Invalid(why), None);
        self.awaits_signature = false;
        let found = match content {
            Ok(Content { component, proof }) => (Fetched::Ready(component), proof),
            // The pinned component has been proved already, from the disk or by another manifest.
            Err(Refusal::Unsigned(why)) if pin.is_some() && self.is_ready() => {
                tracing::warn!(source = name, pin, "{why}; the pinned content was signed before, and holds");
                return;
            }
            Err(_) if pin.is_some() && self.is_ready() => {
                tracing::warn!(source = name, manifest, pin, "a plugin's tag has moved away from its pin, which holds");
                return;
            }
            Err(Refusal::Unpinned(digest)) => {
                refuse(format!("{name} has the digest {digest}, and its pin is {}", pin.unwrap_or_default()))
            }
            Err(Refusal::NoPlugin(why)) => refuse(format!("{name}: {why}")),
            Err(Refusal::Unsigned(why)) => {
                self.awaits_signature = true;
                refuse(format!("{name}: {why}"))
            }
        };
        self.report.send_replace(found);
    }

    fn is_ready(&self) -> bool {
        matches!(self.report.borrow().0, Fetched::Ready(_))
    }

    fn has_answer(&self) -> bool {
        matches!(self.report.borrow().0, Fetched::Ready(_) | Fetched::Invalid(_))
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
