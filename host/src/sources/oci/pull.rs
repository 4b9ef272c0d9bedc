//! Gets the component behind a reference, from the registry or from the disk cache, and verifies it.

use http::Method;
use http::header::ACCEPT;
use kube_rewire_sandbox as sandbox;
use kube_rewire_sandbox::DiskCache;
use oci_spec::distribution::Reference;

use super::RegistryError;
use super::layout::{self, Layer, ManifestError};
use super::repository::Repository;
use crate::sources::Blob;

const MAX_MANIFEST: usize = 4 << 20;
/// An index is no plugin. It is accepted so that the error can say what it is, where the registry would say "unknown".
const ACCEPTED: [&str; 4] = [
    layout::MANIFEST,
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];

#[derive(Clone)]
pub struct Wanted {
    pub reference: Reference,
    /// The digest of the component, or of its manifest: either one settles the content.
    pub pin: Option<String>,
    pub disk: DiskCache,
}

/// What a registry has said that a reference stands for.
pub struct Answer {
    /// The manifest's digest.
    pub manifest: String,
    pub content: Result<Blob, Refusal>,
}

pub enum Refusal {
    /// The component has this digest, which is not the pinned one.
    Unpinned(String),
    NoPlugin(ManifestError),
}

impl Wanted {
    /// The content, if a digest settles what it is and the disk has it.
    pub async fn cached(&self) -> Option<Blob> {
        self.on_disk(|wanted| {
            let disk = &wanted.disk;
            let pin = wanted.pin.as_deref();
            let digest = match wanted.reference.digest() {
                Some(manifest) => {
                    let layer = layout::layer(&disk.blob(manifest)?).ok()?;
                    wanted.admits(manifest, &layer).then_some(layer.digest)?
                }
                None => String::from_utf8(disk.note(&wanted.note_key(pin?))?).ok()?,
            };
            Some(Blob { bytes: disk.blob(&digest)?.into(), digest })
        })
        .await
    }

    /// Gives nothing if the manifest's digest is still `known`. An error is worth another try.
    pub async fn pull(
        &self,
        repository: &mut Repository,
        known: Option<&str>,
    ) -> Result<Option<Answer>, RegistryError> {
        let path = format!("manifests/{}", self.reference.digest().or(self.reference.tag()).unwrap_or("latest"));
        if let Some(known) = known {
            // Registries count a GET against their limits on pulls, and not a HEAD.
            let head = repository.request(Method::HEAD, &path)?.header(ACCEPT, ACCEPTED.join(", "));
            if repository.send(head).await?.headers().get("docker-content-digest").is_some_and(|now| now == known) {
                return Ok(None);
            }
        }
        let get = repository.request(Method::GET, &path)?.header(ACCEPT, ACCEPTED.join(", "));
        let response = repository.send(get).await?;
        let text = repository.read(response, MAX_MANIFEST).await?;
        let manifest = sandbox::digest(&text);
        if self.reference.digest().is_some_and(|asked| asked != manifest) {
            return Err(RegistryError::ManifestDigest(manifest));
        } else if serde_json::from_slice::<serde::de::IgnoredAny>(&text).is_err() {
            // The answer may be a gateway's error page.
            return Err(RegistryError::Protocol("the answer is not a registry's"));
        } else if known == Some(&manifest) {
            return Ok(None);
        }
        let content = match layout::layer(&text) {
            Err(why) => Err(Refusal::NoPlugin(why)),
            Ok(layer) if !self.admits(&manifest, &layer) => Err(Refusal::Unpinned(layer.digest)),
            Ok(layer) => Ok(self.component(repository, layer, text).await?),
        };
        Ok(Some(Answer { manifest, content }))
    }

    fn admits(&self, manifest: &str, layer: &Layer) -> bool {
        self.pin.as_ref().is_none_or(|pin| pin == manifest || *pin == layer.digest)
    }

    async fn component(
        &self,
        repository: &mut Repository,
        layer: Layer,
        manifest: Vec<u8>,
    ) -> Result<Blob, RegistryError> {
        let digest = layer.digest.clone();
        let (bytes, is_new) = match self.on_disk(move |wanted| wanted.disk.blob(&digest)).await {
            Some(bytes) => (bytes, false),
            None => {
                let get = repository.request(Method::GET, &format!("blobs/{}", layer.digest))?;
                let response = repository.send(get.timeout(repository.transfer_timeout())).await?;
                (repository.read(response, layer.size).await?, true)
            }
        };
        let verified = self.on_disk(move |wanted| {
            let blob = Some(Blob::new(bytes.into())).filter(|blob| blob.digest == layer.digest)?;
            if is_new {
                wanted.disk.keep_blob(&blob.bytes);
            }
            wanted.disk.keep_blob(&manifest);
            for pin in [&blob.digest, &sandbox::digest(&manifest)] {
                wanted.disk.keep_note(&wanted.note_key(pin), blob.digest.as_bytes());
            }
            Some(blob)
        });
        verified
            .await
            .ok_or(RegistryError::Protocol("the registry sends a component that does not have its manifest's digest"))
    }

    /// The key of a pin on disk. It holds the reference, so that a pin pasted under the wrong plugin is still refused.
    fn note_key(&self, pin: &str) -> String {
        format!("{} {pin}", self.reference)
    }

    async fn on_disk<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> Option<T> + Send + 'static) -> Option<T> {
        let wanted = self.clone();
        tokio::task::spawn_blocking(move || work(&wanted)).await.ok()?
    }
}
