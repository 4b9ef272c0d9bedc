//! Follows the configuration and its plugins, and applies or rejects each change.

mod first;
mod start;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, FusedFuture};
use kube_rewire_core::time::{Moment, rfc3339};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use self::first::First;
use super::Reloads;
use super::candidate::{Preparer, Rejected};
use super::controllers::Candidate;
use super::last_good::{Digests, Keeper, LateRejection};
use super::reload_status::Rejection;
use crate::config::Config;
use crate::error::HostError;
use crate::sources::{Inputs, Sources, Unready};

const POLL: Duration = Duration::from_millis(500);
/// The period of polls while a remote source has yet to answer.
const EAGER_POLL: Duration = Duration::from_millis(25);
/// The wait before a reload is tried again, if it was rejected because a kind did not sync.
const RETRY: Duration = Duration::from_secs(60);
/// The most of a reason that is kept, in bytes.
const MAX_REASON: usize = 16 << 10;

pub struct Reloader {
    preparer: Arc<Preparer>,
    reloads: Arc<Reloads>,
    sources: Arc<Mutex<Sources>>,
    /// The newest configuration waits here until one that was cancelled has stopped, so only one is compiled at a time.
    compiler: Arc<tokio::sync::Mutex<()>>,
    /// Set with `--keep-last-good`.
    keeper: Option<Keeper>,
    /// What the sources held at the last poll.
    latest: Option<Inputs>,
    live: Option<Inputs>,
    /// Whether `latest` has been rejected. A second try of it, as on SIGHUP, is not counted again.
    rejection_counted: bool,
}

type Attempt = Fuse<BoxFuture<'static, Result<Candidate, Rejected>>>;

impl Reloader {
    pub fn new(preparer: Preparer, sources: Sources, keeper: Option<Keeper>) -> Self {
        Self {
            reloads: preparer.reloads.clone(),
            preparer: Arc::new(preparer),
            sources: Arc::new(Mutex::new(sources)),
            compiler: Arc::default(),
            keeper,
            latest: None,
            live: None,
            rejection_counted: false,
        }
    }

    /// Starts `first`, and then reloads for ever.
    pub async fn run(mut self, first: First) -> Result<(), HostError> {
        let mut retry_at = self.start(first);
        let mut attempt: Attempt = Fuse::terminated();
        let mut poll = POLL;
        loop {
            let mut verdict = None;
            let mut requested = false;
            tokio::select! {
                result = &mut attempt, if !attempt.is_terminated() => verdict = Some(result),
                () = self.reloads.requested.notified() => {
                    self.sources.lock().refresh();
                    requested = true;
                }
                () = tokio::time::sleep(poll) => {}
            }
            // A verdict counts only if the sources still hold what it is about.
            let (inputs, changed) = self.read_sources().await?;
            let again = attempt.is_terminated()
                && verdict.is_none()
                && (requested || retry_at.is_some_and(|at| at <= Instant::now()));
            if changed || again {
                attempt = Fuse::terminated();
                retry_at = None;
                poll = POLL;
                match inputs.config(&self.reloads.origin) {
                    _ if self.live.as_ref() == Some(&inputs) => {
                        self.keep_live(None);
                        self.keep_as_good();
                    }
                    Ok(config) => attempt = self.attempt(config, inputs),
                    Err(Unready::Pending(source)) => {
                        self.reloads.set_pending(format!("{source} has yet to answer"));
                        poll = EAGER_POLL;
                    }
                    Err(Unready::Unavailable(why)) => self.keep_live(Some(Rejected::Unavailable(why))),
                    Err(Unready::Invalid(problems)) => self.keep_live(Some(problems.into())),
                }
                continue;
            }
            match verdict {
                Some(Ok(candidate)) => {
                    self.apply(candidate, inputs);
                    self.keep_as_good();
                }
                Some(Err(rejected)) => {
                    retry_at = matches!(rejected, Rejected::NotSynced(..)).then(|| Instant::now() + RETRY);
                    if let Rejected::NotSynced(..) | Rejected::Trial { .. } | Rejected::Plan(_) = rejected
                        && let Some((keeper, digests)) = self.keeper.as_ref().zip(Digests::of(&inputs))
                    {
                        let reason = rejected.without_plugin_output();
                        keeper.rejected(LateRejection::new(digests, &reason, retry_at.is_some()));
                    }
                    self.keep_live(Some(rejected));
                }
                None => {}
            }
        }
    }

    /// What the sources hold now, and whether that differs from the last poll.
    async fn read_sources(&mut self) -> Result<(Inputs, bool), HostError> {
        let sources = self.sources.clone();
        let reloads = self.reloads.clone();
        let last = self.latest.take();
        let live = self.live.clone();
        let read = spawn_blocking(move || {
            let sources = &mut *sources.lock();
            let inputs = Inputs::gather(sources, &reloads.origin, last.as_ref());
            reloads.set_config_uid(sources.config_uid(&reloads.origin));
            let changed = last.as_ref() != Some(&inputs);
            if changed {
                let plugins = live.iter().chain([&inputs]).flat_map(|inputs| inputs.plugins.values());
                sources.retain(&reloads.origin, &plugins.map(|(plugin, _)| plugin).collect::<Vec<_>>());
            }
            (inputs, changed)
        });
        let (inputs, changed) = read.await.map_err(HostError::failure)?;
        self.rejection_counted &= !changed;
        Ok((self.latest.insert(inputs).clone(), changed))
    }

    fn build(&self, config: Arc<Config>, inputs: Inputs) -> BoxFuture<'static, Result<Candidate, Rejected>> {
        let preparer = self.preparer.clone();
        let compiler = self.compiler.clone();
        self.reloads.set_pending("its plugins are being compiled".into());
        Box::pin(async move {
            let turn = compiler.lock_owned().await;
            let cancelled = tokio_util::sync::CancellationToken::new();
            let _cancel = cancelled.clone().drop_guard();
            let built = spawn_blocking(move || {
                let _turn = turn;
                preparer.build(&config, &inputs, &cancelled)
            });
            Ok(built.await??)
        })
    }

    fn attempt(&self, config: Arc<Config>, inputs: Inputs) -> Attempt {
        let preparer = self.preparer.clone();
        let seen = Instant::now();
        let built = self.build(config, inputs);
        let attempt = async move {
            let candidate = built.await?;
            preparer.verify(&candidate, seen).await.map(|()| candidate)
        };
        attempt.boxed().fuse()
    }

    /// Returns when to try what the sources hold, if that does not run and may work later.
    fn start(&mut self, First { candidate, inputs, restored }: First) -> Option<Instant> {
        self.apply(candidate, inputs.clone());
        let Some((saved_at, rejected)) = restored else {
            self.keep_as_good();
            return None;
        };
        let retry_at = matches!(&rejected, Rejected::Earlier(late) if late.retry).then(Instant::now);
        self.keep_live(Some(rejected));
        let config_map = self.reloads.update_last_good(|status| {
            status.restored = true;
            status.saved_at = Some(saved_at.clone());
            status.config_map.clone()
        });
        tracing::warn!(
            config_map,
            saved_at,
            "running the last good configuration, because the present one is rejected"
        );
        self.keeper.as_ref()?.restored(inputs);
        retry_at
    }

    /// Has the live configuration stored as the last good one. The sources must hold it.
    fn keep_as_good(&self) {
        if let Some((keeper, live)) = self.keeper.as_ref().zip(self.live.as_ref()) {
            keeper.accepted(live.clone());
        }
    }

    /// Switches to `candidate`, which must have been built from `inputs`.
    fn apply(&mut self, candidate: Candidate, inputs: Inputs) {
        let controllers = candidate.controllers.len();
        self.preparer.controllers.commit(candidate);
        let digest = inputs.text.blob().map(|blob| blob.digest.clone());
        let is_reload = self.live.replace(inputs).is_some();
        let plugins = self.live.iter().chain(&self.latest).flat_map(|inputs| inputs.plugins.values());
        let plugins = plugins.map(|(plugin, _)| plugin);
        self.sources.lock().retain(&self.reloads.origin, &plugins.collect::<Vec<_>>());
        self.reloads.applied(digest.clone(), is_reload);
        let verb = if is_reload { "reloaded" } else { "loaded" };
        tracing::info!(source = self.reloads.origin.to_string(), digest, controllers, "{verb} the configuration");
    }

    /// Ends a reload with nothing changed: it was rejected, or the sources are back to what runs.
    fn keep_live(&mut self, rejected: Option<Rejected>) {
        let bounded = |mut text: String| {
            text.truncate(text.floor_char_boundary(MAX_REASON));
            text
        };
        let rejection = rejected.map(|rejected| {
            let reason = bounded(rejected.to_string());
            tracing::error!("the reload is rejected, and the live version stays: {reason}");
            let without_plugin_output = bounded(rejected.without_plugin_output());
            Rejection { at: rfc3339(Moment::now().unix_ms), reason, without_plugin_output }
        });
        let is_new = rejection.is_some() && !std::mem::replace(&mut self.rejection_counted, true);
        self.reloads.ended(rejection, is_new);
    }
}
