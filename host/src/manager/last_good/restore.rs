//! Reads the last good configuration, and finds the very plugins that it ran with.

use std::sync::Arc;

use kube_rewire_core::text::{self, quote};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::LastGood;
use super::record::{self, FormatError, Record};
use crate::config::{Config, Http, Plugin, Problems, Source};
use crate::k8s::RequestError;
use crate::k8s::state::Entries;
use crate::sources::oci::{self, Keys, RegistryError, Unsigned};
use crate::sources::{Blob, Fetched, Inputs, Sources};

/// What the ConfigMap holds.
pub struct Kept {
    pub record: Record,
    entries: Entries,
}

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("none has been kept")]
    NoneKept,
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error("it came from {}; give each host its own --state-configmap", quote(.0))]
    OtherSource(String),
    #[error("its text does not have the recorded digest")]
    Damaged,
    #[error("it does not load:\n{0}")]
    Invalid(#[from] Problems),
    #[error(
        "it names a bearerTokenFile, which a ConfigMap may do only while the present file names the same one, with \
         the same url and caFile"
    )]
    TokenFile,
    #[error("it has no digest for the plugin {0:?}, or one that is not the pinned one")]
    NoDigest(String),
    #[error("the plugin {name:?} did not fit in it, and {from} no longer holds {digest}")]
    Changed { name: String, from: Source, digest: String },
    #[error("{0} has yet to give its plugin")]
    Waiting(Source),
    #[error("cannot pull {digest} from {from}: {error}")]
    Pull { from: Source, digest: String, error: Box<RegistryError> },
    #[error("the plugin {name:?}: {why}")]
    Keys { name: String, why: String },
    #[error("the plugin {name:?}: {why}")]
    Unsigned { name: String, why: Unsigned },
    #[error(transparent)]
    Task(#[from] tokio::task::JoinError),
}

impl RestoreError {
    /// Whether another try may work though nobody has changed anything.
    pub fn may_pass(&self) -> bool {
        match self {
            Self::Request(error) => error.code().is_none_or(|code| code == 429 || code >= 500),
            Self::Waiting(_) | Self::Pull { .. } => true,
            _ => false,
        }
    }
}

impl LastGood {
    pub async fn read(&self) -> Result<Kept, RestoreError> {
        let entries = self.state.read(record::PREFIX).await?.ok_or(RestoreError::NoneKept)?.entries;
        let mut record = Record::read(&entries)?.ok_or(RestoreError::NoneKept)?;
        if !record.is_from(&self.reloads.origin) {
            return Err(RestoreError::OtherSource(record.source));
        }
        record.saved_at = text::message(&record.saved_at);
        Ok(Kept { record, entries })
    }

    /// The inputs that `kept` was made from. `present` is what the sources hold now.
    pub async fn inputs(
        &self,
        kept: &Kept,
        present: &Inputs,
        sources: &Arc<Mutex<Sources>>,
    ) -> Result<Inputs, RestoreError> {
        let digests = &kept.record.accepted;
        let entries = kept.entries.clone();
        let blobs = spawn_blocking(move || record::unpack(&entries)).await?;
        let stored = |digest: &str| blobs.iter().find(|blob| blob.digest == digest).cloned();
        let text = stored(&digests.config).ok_or(RestoreError::Damaged)?;
        let origin = self.reloads.origin.clone();
        let present = present.clone();
        let parse = move || Inputs::from_text(text, &origin).map(|inputs| (inputs, present.salvaged(&origin)));
        let (mut inputs, present) = spawn_blocking(parse).await??;
        if !inputs.parsed().is_some_and(|config| tokens_are_vouched_for(config, present.as_ref())) {
            return Err(RestoreError::TokenFile);
        }
        for (name, (plugin, fetched)) in &mut inputs.plugins {
            if matches!(plugin.source, Source::Bundled(_)) {
                *fetched = poll(sources, plugin).await?;
                continue;
            }
            // The pin of an OCI plugin may be that of its manifest.
            let pin = plugin.sha256.as_ref().filter(|_| !matches!(plugin.source, Source::Oci(_)));
            let digest = digests.plugins.get(name).filter(|digest| pin.is_none_or(|pin| digest.ends_with(pin)));
            let digest = digest.ok_or_else(|| RestoreError::NoDigest(name.clone()))?;
            let component = match stored(digest) {
                Some(blob) => blob,
                None => self.find(name, plugin, digest.clone(), sources).await?,
            };
            if let Source::Oci(reference) = &plugin.source
                && let Some(keys) = keys(name, plugin, present.as_ref(), sources).await?
            {
                let proved = oci::prove_kept(reference, &component, &keys, &blobs, &self.disk, &self.registry).await;
                let from = plugin.source.clone();
                let proved =
                    proved.map_err(|error| RestoreError::Pull { from, digest: digest.clone(), error: error.into() })?;
                inputs.proofs.push(proved.map_err(|why| RestoreError::Unsigned { name: name.clone(), why })?);
            }
            *fetched = Fetched::Ready(component);
        }
        Ok(inputs)
    }

    /// Looks for a plugin that the ConfigMap has only the digest of.
    async fn find(
        &self,
        name: &str,
        plugin: &Plugin,
        digest: String,
        sources: &Arc<Mutex<Sources>>,
    ) -> Result<Blob, RestoreError> {
        let disk = self.disk.clone();
        let wanted = digest.clone();
        if let Some(bytes) = spawn_blocking(move || disk.blob(&wanted)).await? {
            return Ok(Blob { bytes: bytes.into(), digest });
        }
        let from = plugin.source.clone();
        if let Source::Oci(reference) = &plugin.source {
            let pulled = oci::pull_component(reference, &digest, &self.registry).await;
            return pulled.map_err(|error| RestoreError::Pull { from, digest, error: error.into() });
        }
        match poll(sources, plugin).await? {
            Fetched::Ready(blob) if blob.digest == digest => Ok(blob),
            Fetched::Pending | Fetched::Unavailable(_) => Err(RestoreError::Waiting(from)),
            Fetched::Ready(_) | Fetched::Invalid(_) => Err(RestoreError::Changed { name: name.into(), from, digest }),
        }
    }

    /// Says why the last good configuration does not run.
    pub fn explain(&self, error: &RestoreError) -> String {
        format!("cannot run the last good configuration, from the ConfigMap {}: {error}", self.state)
    }
}

async fn poll(sources: &Arc<Mutex<Sources>>, plugin: &Plugin) -> Result<Fetched, RestoreError> {
    let sources = sources.clone();
    let plugin = plugin.clone();
    Ok(spawn_blocking(move || sources.lock().plugin(&plugin)).await?)
}

/// The keys that a kept plugin must be signed by, as their files are now. Those that `present` names for it come first,
/// so that a fall back does not undo the removal of a key, or the first use of `publicKeys`.
async fn keys(
    name: &str,
    kept: &Plugin,
    present: Option<&Config>,
    sources: &Arc<Mutex<Sources>>,
) -> Result<Option<Keys>, RestoreError> {
    let is_successor = |plugin: &&Plugin| match (&plugin.source, &kept.source) {
        (Source::Oci(now), Source::Oci(then)) => oci::is_same_repository(now, then),
        _ => false,
    };
    let successor = present.and_then(|config| config.plugins.get(name)).filter(is_successor).cloned();
    let sources = sources.clone();
    let kept = kept.clone();
    let read = move || {
        let mut sources = sources.lock();
        match successor.map_or(Ok(None), |successor| sources.keys(&successor)) {
            Ok(Some(keys)) => Ok(Some(keys)),
            // A mistyped path is what the last good configuration is for, but it lets no unsigned plugin in.
            Err(why) if kept.public_keys.is_empty() => Err(why),
            Ok(None) | Err(_) => sources.keys(&kept),
        }
    };
    spawn_blocking(read).await?.map_err(|why| RestoreError::Keys { name: name.into(), why })
}

/// Whether `present` sends each token that `kept` sends, and to the same server. Otherwise whoever can edit the
/// ConfigMap could have any of the host's files sent anywhere.
fn tokens_are_vouched_for(kept: &Config, present: Option<&Config>) -> bool {
    let route = |http: &Http| (http.bearer_token_file.clone(), http.url.clone(), http.ca_file.clone());
    let known = Vec::from_iter(present.into_iter().flat_map(Config::http_reconcilers).map(route));
    kept.http_reconcilers().filter(|http| http.bearer_token_file.is_some()).all(|http| known.contains(&route(http)))
}
