//! Gets the component behind a reference, from the registry or from the disk cache, and verifies it.

use http::Method;
use http::header::ACCEPT;
use kube_rewire_sandbox as sandbox;
use kube_rewire_sandbox::DiskCache;
use oci_spec::distribution::Reference;

use super::RegistryError;
use super::layout::{self, ACCEPTED, Layer, ManifestError};
use super::repository::Repository;
use super::signature::{self, Keys, Proof, Unsigned};
use crate::sources::Blob;

const MAX_MANIFEST: usize = 4 << 20;

#[derive(Clone)]
pub struct Wanted {
    pub reference: Reference,
    /// The digest of the component, or of its manifest: either one settles the content.
    pub pin: Option<String>,
    /// One of these must have signed the manifest. `None` if no signature is needed.
    pub keys: Option<Keys>,
    pub disk: DiskCache,
}

pub struct Manifest {
    pub digest: String,
    text: Vec<u8>,
}

/// A component that may be loaded.
pub struct Content {
    pub component: Blob,
    /// The proof of its signature, if it needs one.
    pub proof: Option<Blob>,
}

pub enum Refusal {
    /// The component has this digest, which is not the pinned one.
    Unpinned(String),
    NoPlugin(ManifestError),
    Unsigned(Unsigned),
}

impl Wanted {
    /// The content, if a digest settles what it is, and the disk has it and the signature that it needs.
    pub async fn cached(&self) -> Option<Content> {
        self.on_disk(|wanted| {
            let disk = &wanted.disk;
            let pin = wanted.pin.as_deref();
            let digest = match wanted.reference.digest() {
                Some(manifest) => {
                    let layer = layout::layer(&disk.blob(manifest)?).ok()?;
                    wanted.admits(manifest, &layer.digest).then_some(layer.digest)?
                }
                None => String::from_utf8(disk.note(&wanted.note_key(pin?))?).ok()?,
            };
            let proof = match &wanted.keys {
                Some(keys) => Some(wanted.cached_proof(&digest, keys)?.to_blob()),
                None => None,
            };
            Some(Content { component: Blob { bytes: disk.blob(&digest)?.into(), digest }, proof })
        })
        .await
    }

    fn cached_proof(&self, component: &str, keys: &Keys) -> Option<Proof> {
        Proof::on_disk(&self.disk, &self.reference, component, keys).into_iter().find(|proof| {
            let manifest = proof.manifest_digest();
            self.admits(&manifest, component) && self.reference.digest().is_none_or(|asked| asked == manifest)
        })
    }

    /// Gives nothing if the manifest's digest is still `known`. An error is worth another try.
    pub async fn manifest(
        &self,
        repository: &mut Repository,
        known: Option<&str>,
    ) -> Result<Option<Manifest>, RegistryError> {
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
        Ok(Some(Manifest { digest: manifest, text }))
    }

    /// The component of `manifest`. One that is refused is not downloaded. An error is worth another try.
    pub async fn content(
        &self,
        repository: &mut Repository,
        manifest: &Manifest,
    ) -> Result<Result<Content, Refusal>, RegistryError> {
        let layer = match layout::layer(&manifest.text) {
            Err(why) => return Ok(Err(Refusal::NoPlugin(why))),
            Ok(layer) if self.admits(&manifest.digest, &layer.digest) => layer,
            Ok(layer) => return Ok(Err(Refusal::Unpinned(layer.digest))),
        };
        let proof = match &self.keys {
            Some(keys) => match signature::search(repository, &manifest.text, keys).await? {
                Ok(proof) => Some(proof),
                Err(why) => return Ok(Err(Refusal::Unsigned(why))),
            },
            None => None,
        };
        self.download(repository, layer, manifest.text.clone(), proof).await.map(Ok)
    }

    fn admits(&self, manifest: &str, component: &str) -> bool {
        self.pin.as_ref().is_none_or(|pin| pin == manifest || pin == component)
    }

    async fn download(
        &self,
        repository: &mut Repository,
        layer: Layer,
        manifest: Vec<u8>,
        proof: Option<Proof>,
    ) -> Result<Content, RegistryError> {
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
            if let Some((proof, keys)) = proof.as_ref().zip(wanted.keys.as_ref()) {
                proof.keep(&wanted.disk, &wanted.reference, &blob.digest, keys);
            }
            Some(Content { component: blob, proof: proof.as_ref().map(Proof::to_blob) })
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
