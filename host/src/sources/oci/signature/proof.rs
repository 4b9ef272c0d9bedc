//! All that it takes to check a component's signature again with no registry.

use kube_rewire_sandbox::{self as sandbox, DiskCache};
use oci_spec::distribution::Reference;
use serde::{Deserialize, Serialize};

use super::keys::{Key, Keys};
use super::payload::Signature;
use crate::sources::Blob;
use crate::sources::oci::layout;

/// It is stored on disk and with the last good configuration, so members may only be added.
#[derive(Serialize, Deserialize)]
pub struct Proof {
    /// The manifest's text.
    pub manifest: String,
    pub(super) signature: Signature,
}

impl Proof {
    pub fn parse(stored: &[u8]) -> Option<Self> {
        serde_json::from_slice(stored).ok()
    }

    pub fn to_blob(&self) -> Blob {
        Blob::new(serde_json::to_vec(self).unwrap_or_default().into())
    }

    pub fn manifest_digest(&self) -> String {
        sandbox::digest(self.manifest.as_bytes())
    }

    /// Whether the manifest is that of the component with this digest.
    pub fn is_about(&self, component: &str) -> bool {
        layout::layer(self.manifest.as_bytes()).is_ok_and(|layer| layer.digest == component)
    }

    /// The key that this shows to have signed the component with this digest.
    pub fn signer<'a>(&self, component: &str, keys: &'a Keys) -> Option<&'a Key> {
        self.signature.verify(&self.manifest_digest(), keys).ok().filter(|_| self.is_about(component))
    }

    /// Those on disk that hold for `component` and `keys`. It blocks.
    pub fn on_disk(disk: &DiskCache, reference: &Reference, component: &str, keys: &Keys) -> Vec<Self> {
        let stored = keys.iter().filter_map(|key| Self::parse(&disk.note(&note_key(reference, component, key))?));
        stored.filter(|proof| proof.signer(component, keys).is_some()).collect()
    }

    /// Stores it for [`Self::on_disk`]. It blocks.
    pub fn keep(&self, disk: &DiskCache, reference: &Reference, component: &str, keys: &Keys) {
        if let Some(key) = self.signer(component, keys) {
            disk.keep_note(&note_key(reference, component, key), &self.to_blob().bytes);
        }
    }
}

/// It holds the key, so that two plugins with one source and different keys each keep their own.
fn note_key(reference: &Reference, component: &str, key: &Key) -> String {
    format!("{reference} {component} signed by {}", key.fingerprint())
}
