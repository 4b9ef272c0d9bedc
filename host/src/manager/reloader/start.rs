//! Chooses what a host starts with: what its sources hold, or else the last good configuration.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::first::First;
use super::{EAGER_POLL, Reloader};
use crate::error::HostError;
use crate::k8s::RequestError;
use crate::manager::candidate::Rejected;
use crate::manager::last_good::{Digests, Kept, LastGood, RestoreError};
use crate::sources::{Inputs, Unready};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// How often a sound configuration waits for a state ConfigMap that the API server fails to give.
const MAX_READS: u32 = 3;

impl Reloader {
    /// Loads the first configuration. It waits for remote sources for as long as they take.
    pub async fn load_first(&mut self) -> Result<First, HostError> {
        loop {
            let (inputs, _) = self.read_sources().await?;
            let rejected = match inputs.config(&self.reloads.origin) {
                Ok(config) => match self.build(config, inputs.clone()).await {
                    Ok(candidate) => {
                        let earlier = self.restore_if_rejected_before(&inputs).await;
                        return Ok(earlier.unwrap_or(First { candidate, inputs, restored: None }));
                    }
                    Err(rejected) => rejected,
                },
                Err(Unready::Invalid(problems)) => problems.into(),
                Err(Unready::Unavailable(why)) => {
                    tracing::warn!("{why}; trying again");
                    Rejected::Unavailable(why)
                }
                Err(Unready::Pending(source)) => {
                    self.reloads.set_pending(format!("{source} has yet to answer"));
                    tokio::time::sleep(EAGER_POLL).await;
                    continue;
                }
            };
            if let Some(first) = self.fall_back(&inputs, rejected).await? {
                return Ok(first);
            }
        }
    }

    /// Tries the last good configuration, for as long as there is hope. Returns `None` once the sources have changed.
    async fn fall_back(&mut self, present: &Inputs, rejected: Rejected) -> Result<Option<First>, HostError> {
        let store = self.keeper.as_ref().map(|keeper| keeper.store.clone());
        let mut logged = None;
        let mut retry = FIRST_RETRY;
        loop {
            let mut is_hopeless = !matches!(rejected, Rejected::Unavailable(_));
            let mut failure = None;
            if let Some(store) = &store {
                let restore = async {
                    let kept = store.read().await?;
                    Ok::<_, RestoreError>((self.restore(store, &kept, present).await?, kept.record.saved_at))
                };
                match restore.await {
                    Ok((first, saved_at)) => return Ok(Some(First { restored: Some((saved_at, rejected)), ..first })),
                    Err(error) => {
                        is_hopeless &= !error.may_pass();
                        failure = Some(store.explain(&error));
                    }
                }
            }
            if is_hopeless {
                let failure = failure.map(|failure| format!("\n{failure}")).unwrap_or_default();
                return Err(HostError::input(format!("{rejected}{failure}")));
            } else if std::mem::replace(&mut logged, failure.clone()) != failure {
                failure.iter().for_each(|failure| tracing::warn!("{rejected}; {failure}"));
            }
            // The probes show this, and a line that follows the first may quote a plugin.
            let failure = failure.iter().filter_map(|failure| failure.lines().next()).map(|line| format!("; {line}"));
            self.reloads.set_pending(rejected.without_plugin_output() + &String::from_iter(failure));
            if self.sources_change_within(retry).await? {
                return Ok(None);
            }
            retry = LONGEST_RETRY.min(2 * retry);
        }
    }

    async fn sources_change_within(&mut self, time: Duration) -> Result<bool, HostError> {
        let deadline = Instant::now() + time;
        while Instant::now() < deadline {
            tokio::time::sleep(EAGER_POLL).await;
            if self.read_sources().await?.1 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The last good configuration, if a running host has rejected `present` though it loads.
    async fn restore_if_rejected_before(&self, present: &Inputs) -> Option<First> {
        let store = &self.keeper.as_ref()?.store;
        let mut tries = 0;
        loop {
            let restore = async {
                let kept = store.read().await?;
                let late =
                    kept.record.rejected.clone().filter(|late| Digests::of(present).as_ref() == Some(&late.digests));
                let Some(late) = late else { return Ok(None) };
                let first = self.restore(store, &kept, present).await?;
                Ok(Some(First { restored: Some((kept.record.saved_at, Rejected::Earlier(late))), ..first }))
            };
            let error: RestoreError = match restore.await {
                Ok(first) => return first,
                Err(RestoreError::NoneKept) => return None,
                Err(error) => error,
            };
            // Without the API server nothing could run anyway.
            tries += u32::from(!matches!(error, RestoreError::Request(RequestError::Unreachable { .. })));
            if !error.may_pass() || tries >= MAX_READS {
                tracing::warn!("{}; the present one runs", store.explain(&error));
                return None;
            }
            self.reloads.set_pending(store.explain(&error));
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn restore(&self, store: &LastGood, kept: &Kept, present: &Inputs) -> Result<First, RestoreError> {
        let inputs = store.inputs(kept, present, &self.sources).await?;
        let config = inputs.parsed().cloned().ok_or(RestoreError::Damaged)?;
        let preparer = self.preparer.clone();
        let cancelled = CancellationToken::new();
        let _cancel = cancelled.clone().drop_guard();
        let build = move || {
            let built = preparer.build(&config, &inputs, &cancelled);
            built.map(|candidate| First { candidate, inputs, restored: None })
        };
        Ok(tokio::task::spawn_blocking(build).await??)
    }
}
