//! Stores each configuration that is accepted. A task does it, so no reload waits for the API server.
//!
//! Every replica and shard writes, leader or not. One replaces another's record only just after it has accepted
//! something itself, so two that differ for a while do not write back and forth.

use std::sync::Arc;
use std::time::Duration;

use kube_rewire_core::time::{Moment, rfc3339};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::record::{self, Record};
use super::{Digests, LastGood, LateRejection};
use crate::config::{Http, Origin, Source};
use crate::k8s::RequestError;
use crate::k8s::state::Entries;
use crate::manager::Controllers;
use crate::sources::Inputs;

const SYNC_POLL: Duration = Duration::from_millis(50);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// How often a host looks whether the record was deleted.
const RECHECK: Duration = Duration::from_secs(300);
/// How long a host that ends waits for its last write.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// How many writes in a row may lose to those of other replicas, before that counts as a failure.
const MAX_CONFLICTS: usize = 5;

/// Tells the task what to store.
pub struct Keeper {
    pub store: Arc<LastGood>,
    wanted: watch::Sender<Option<Wanted>>,
}

/// The task. It ends once its [`Keeper`] is gone.
pub struct Saving(AbortOnDropHandle<()>);

#[derive(Clone)]
struct Wanted {
    inputs: Inputs,
    /// How often this process has accepted what its sources hold. It is 0 for inputs that were restored.
    serial: u64,
    rejected: Option<LateRejection>,
}

/// What the ConfigMap holds of the live configuration. By default, nothing.
#[derive(Default)]
struct Saved {
    at: Option<String>,
    caveats: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
enum SaveError {
    #[error("{0}. A restart would find an older one, or none")]
    Request(#[from] RequestError),
    #[error("it does not fit in {} KiB, even compressed", .0 >> 10)]
    TooLarge(usize),
    #[error("a reconciler's URL holds credentials, which do not belong in a ConfigMap")]
    Credentials,
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

impl Keeper {
    pub fn start(store: Arc<LastGood>, controllers: Arc<Controllers>) -> (Self, Saving) {
        let (wanted, changes) = watch::channel(None);
        let task = AbortOnDropHandle::new(tokio::spawn(store.clone().follow(changes, controllers)));
        (Self { store, wanted }, Saving(task))
    }

    pub fn accepted(&self, inputs: Inputs) {
        let serial = self.wanted.borrow().as_ref().map_or(0, |wanted| wanted.serial) + 1;
        self.wanted.send_replace(Some(Wanted { inputs, serial, rejected: None }));
    }

    pub fn restored(&self, inputs: Inputs) {
        self.wanted.send_replace(Some(Wanted { inputs, serial: 0, rejected: None }));
    }

    pub fn rejected(&self, rejection: LateRejection) {
        self.wanted.send_modify(|wanted| wanted.iter_mut().for_each(|it| it.rejected = Some(rejection.clone())));
    }
}

impl Saving {
    pub async fn finish(self) {
        _ = timeout(FLUSH_TIMEOUT, self.0).await;
    }
}

impl LastGood {
    async fn follow(self: Arc<Self>, mut changes: watch::Receiver<Option<Wanted>>, controllers: Arc<Controllers>) {
        let mut saved_serial = 0;
        let mut retry = FIRST_RETRY;
        loop {
            let wanted = changes.borrow_and_update().clone();
            // A first configuration runs before it has synced, and one that never does is not a good one.
            let has_synced = controllers.all().iter().all(|running| running.controller().is_started());
            let mut pause = if wanted.is_some() { SYNC_POLL } else { RECHECK };
            if let Some(wanted) = wanted.filter(|_| has_synced) {
                let outcome = self.save(&wanted, wanted.serial > saved_serial).await;
                if matches!(outcome, Err(SaveError::Request(_))) {
                    pause = retry;
                    retry = LONGEST_RETRY.min(2 * retry);
                } else {
                    saved_serial = wanted.serial;
                    pause = RECHECK;
                    retry = FIRST_RETRY;
                }
                // The outcome says nothing about a configuration that was accepted meanwhile.
                if !changes.has_changed().unwrap_or(false) {
                    self.report(outcome);
                }
            }
            if let Ok(Err(_)) = timeout(pause, changes.changed()).await {
                return;
            }
        }
    }

    async fn save(self: &Arc<Self>, wanted: &Wanted, is_new: bool) -> Result<Saved, SaveError> {
        for _ in 0..MAX_CONFLICTS {
            match self.try_save(wanted, is_new).await {
                Err(SaveError::Request(error)) if error.code() == Some(409) => {}
                outcome => return outcome,
            }
        }
        self.try_save(wanted, is_new).await
    }

    async fn try_save(self: &Arc<Self>, wanted: &Wanted, is_new: bool) -> Result<Saved, SaveError> {
        let Some(digests) = Digests::of(&wanted.inputs) else { return Ok(Saved::default()) };
        let origin = &self.reloads.origin;
        let old = self.state.read_or_create(record::PREFIX).await?;
        let may_replace = is_new || old.entries == Entries::default();
        let stored = Record::read(&old.entries).ok().flatten();
        let mut record = match stored.filter(|stored| stored.is_from(origin) && stored.accepted == digests) {
            Some(same) => same,
            None if may_replace => Record::new(origin, digests, rfc3339(Moment::now().unix_ms)),
            None => return Ok(Saved::default()),
        };
        record.rejected = wanted.rejected.clone().or(record.rejected);

        let packed = if may_replace {
            let this = self.clone();
            let inputs = wanted.inputs.clone();
            let record = record.clone();
            spawn_blocking(move || this.pack(&record, &inputs, old.room.min(record::MAX_BYTES))).await?
        } else {
            let mut entries = old.entries.clone();
            record.write(&mut entries);
            Ok(entries)
        };
        // What cannot be kept still removes the older record, which a restart must not take for the last good one.
        self.state.replace(&old, packed.as_ref().unwrap_or(&Entries::default())).await?;
        let caveats = caveats(&wanted.inputs, &packed?);
        if is_new {
            let digest = record.accepted.config;
            tracing::info!(config_map = %self.state, digest, "kept the configuration as the last good one");
            caveats.iter().for_each(|caveat| tracing::warn!("{caveat}"));
        }
        Ok(Saved { at: Some(record.saved_at), caveats })
    }

    /// It compresses and writes to the disk, so it blocks.
    fn pack(&self, record: &Record, inputs: &Inputs, room: usize) -> Result<Entries, SaveError> {
        let has_credentials = |http: &Http| !http.url.username().is_empty() || http.url.password().is_some();
        let is_file = matches!(self.reloads.origin, Origin::File(_));
        if is_file && inputs.parsed().is_some_and(|config| config.http_reconcilers().any(has_credentials)) {
            return Err(SaveError::Credentials);
        }
        let plugins = inputs.plugins.values().filter(|(plugin, _)| !matches!(plugin.source, Source::Bundled(_)));
        let mut plugins = Vec::from_iter(plugins.filter_map(|(plugin, fetched)| Some((plugin, fetched.blob()?))));
        // A registry can be asked for an old digest, so its plugins come last.
        plugins.sort_by_key(|(plugin, blob)| (matches!(plugin.source, Source::Oci(_)), blob.bytes.len()));
        // A signed plugin is of no use without its proof, which is small.
        let blobs = Vec::from_iter(inputs.proofs.iter().chain(plugins.into_iter().map(|(_, blob)| blob)));
        let entries = inputs.text.blob().and_then(|text| record.pack(text, &blobs, room));
        let entries = entries.ok_or(SaveError::TooLarge(room))?;
        blobs.iter().filter(|blob| !record::holds(&entries, blob)).for_each(|blob| self.disk.keep_blob(&blob.bytes));
        Ok(entries)
    }

    fn report(&self, outcome: Result<Saved, SaveError>) {
        let describe = |why| format!("cannot keep the configuration in the ConfigMap {}: {why}", self.state);
        let trouble = outcome.as_ref().err().map(describe);
        let before = self.reloads.update_last_good(|status| {
            // A request that fails leaves the ConfigMap as it was.
            if !matches!(outcome, Err(SaveError::Request(_))) {
                Saved { at: status.saved_at, caveats: status.caveats } = outcome.unwrap_or_default();
            }
            std::mem::replace(&mut status.trouble, trouble.clone())
        });
        if let Some(trouble) = trouble.filter(|trouble| before.as_ref() != Some(trouble)) {
            tracing::warn!("{trouble}");
        }
    }
}

/// What a later start needs beside `entries`.
fn caveats(inputs: &Inputs, entries: &Entries) -> Vec<String> {
    let mut caveats = Vec::new();
    for (name, (plugin, fetched)) in &inputs.plugins {
        let is_mutable = matches!(plugin.source, Source::File(_) | Source::ConfigMap(_));
        if is_mutable && fetched.blob().is_some_and(|blob| !record::holds(entries, blob)) {
            caveats.push(format!(
                "the plugin {name:?} does not fit in the ConfigMap, so a new pod can restore it only while {} is \
                 unchanged; a registry keeps old versions",
                plugin.source
            ));
        }
    }
    if inputs.parsed().is_some_and(|config| config.http_reconcilers().any(|http| http.bearer_token_file.is_some())) {
        caveats.push(
            "a ConfigMap may not name a token file, so the last good configuration is restored only while the \
             present file names the same bearerTokenFile, url and caFile"
                .into(),
        );
    }
    caveats
}
