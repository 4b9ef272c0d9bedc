//! Follows the configuration and its plugins, and applies or rejects each change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, FusedFuture};
use kube_rewire_core::time::{Moment, rfc3339};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::Reloads;
use super::candidate::{Preparer, Rejected};
use super::controllers::Candidate;
use super::reload_status::Rejection;
use crate::config::Config;
use crate::error::HostError;
use crate::sources::{Fetched, Inputs, Sources, Unready};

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
    /// Compiling cannot be interrupted, so the newest configuration waits here for one that was cancelled.
    compiler: Arc<tokio::sync::Mutex<()>>,
    /// What the sources held at the last poll.
    latest: Option<Inputs>,
    live: Option<Inputs>,
    /// Whether `latest` has been rejected. A second try of it, as on SIGHUP, is not counted again.
    rejection_counted: bool,
}

type Attempt = Fuse<BoxFuture<'static, Result<Candidate, Rejected>>>;

impl Reloader {
    pub fn new(preparer: Preparer, sources: Sources) -> Self {
        Self {
            reloads: preparer.reloads.clone(),
            preparer: Arc::new(preparer),
            sources: Arc::new(Mutex::new(sources)),
            compiler: Arc::default(),
            latest: None,
            live: None,
            rejection_counted: false,
        }
    }

    /// Loads the first configuration. It waits for remote sources for as long as they take.
    pub async fn load_first(&mut self) -> Result<Candidate, HostError> {
        loop {
            let (inputs, changed) = self.read_sources().await?;
            match inputs.config(&self.reloads.origin) {
                Ok(config) => return self.build(config, inputs).await.map_err(HostError::input),
                Err(Unready::Invalid(problems)) => return Err(HostError::input(problems)),
                Err(Unready::Pending(source)) => self.reloads.set_pending(format!("{source} has yet to answer")),
                Err(Unready::Unavailable(why)) => {
                    if changed {
                        tracing::warn!("{why}; trying again");
                    }
                    self.reloads.set_pending(why);
                }
            }
            tokio::time::sleep(EAGER_POLL).await;
        }
    }

    /// Starts `first`, and then reloads for ever.
    pub async fn run(mut self, first: Candidate) -> Result<(), HostError> {
        self.apply(first);
        let mut attempt: Attempt = Fuse::terminated();
        let mut retry_at = None;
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
                    _ if self.live.as_ref() == Some(&inputs) => self.keep_live(None),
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
                Some(Ok(candidate)) => self.apply(candidate),
                Some(Err(rejected)) => {
                    retry_at = matches!(rejected, Rejected::NotSynced(..)).then(|| Instant::now() + RETRY);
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
            let built = spawn_blocking(move || {
                let _turn = turn;
                preparer.build(&config, &inputs)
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

    /// Switches to `candidate`, which must have been built from `latest`.
    fn apply(&mut self, candidate: Candidate) {
        let controllers = candidate.specs.len();
        self.preparer.controllers.commit(candidate);
        let is_reload = std::mem::replace(&mut self.live, self.latest.clone()).is_some();
        let plugins = self.live.iter().flat_map(|inputs| inputs.plugins.values()).map(|(plugin, _)| plugin);
        self.sources.lock().retain(&self.reloads.origin, &plugins.collect::<Vec<_>>());
        let digest = match &self.live {
            Some(Inputs { text: Fetched::Ready(blob), .. }) => Some(blob.digest.clone()),
            _ => None,
        };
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
