//! Checks the signature of a component that was kept from an earlier run, wherever its tag has moved since.

use kube_rewire_sandbox::DiskCache;
use oci_spec::distribution::Reference;
use tokio::task::spawn_blocking;

use super::repository::{Access, Repository};
use super::signature::{self, Keys, Proof, Unsigned};
use super::{RegistryError, RegistryOptions, layout};
use crate::sources::Blob;

/// Gives the proof that one of `keys` has signed `component`. The registry is asked only if neither `stored`, which
/// may hold anything, nor the disk has one.
pub async fn prove_kept(
    reference: &str,
    component: &Blob,
    keys: &Keys,
    stored: &[Blob],
    disk: &DiskCache,
    options: &RegistryOptions,
) -> Result<Result<Blob, Unsigned>, RegistryError> {
    let reference: Reference = reference.parse()?;
    let mut proofs = Vec::from_iter(stored.iter().filter_map(|blob| Proof::parse(&blob.bytes)));
    proofs.retain(|proof| proof.is_about(&component.digest));
    let read = {
        let disk = disk.clone();
        let reference = reference.clone();
        let component = component.clone();
        let keys = keys.clone();
        move || (Proof::on_disk(&disk, &reference, &component.digest, &keys), layout::describe(&component.bytes).1)
    };
    let (on_disk, as_pushed) = spawn_blocking(read).await?;
    proofs.extend(on_disk);
    if let Some(proof) = proofs.iter().find(|proof| proof.signer(&component.digest, keys).is_some()) {
        return Ok(Ok(proof.to_blob()));
    }
    // A proof by a former key still tells the manifest. With none, it is the one that `rewire push` writes.
    let manifest = proofs.into_iter().next().map_or(as_pushed, |proof| proof.manifest.into_bytes());
    let mut repository = Repository::open(&reference, options, Access::Pull).await?;
    Ok(signature::search(&mut repository, &manifest, keys).await?.map(|proof| proof.to_blob()))
}

/// Whether two references differ in nothing but their tags and digests.
pub fn is_same_repository(one: &str, other: &str) -> bool {
    let repository = |written: &str| {
        let reference: Reference = written.parse().ok()?;
        Some((reference.registry().to_owned(), reference.repository().to_owned()))
    };
    repository(one) == repository(other)
}
