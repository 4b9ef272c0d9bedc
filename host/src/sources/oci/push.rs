//! Publishes a plugin.

use bytes::Bytes;
use http::Method;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use kube_rewire_sandbox as sandbox;
use oci_spec::distribution::Reference;

use super::repository::{Access, Repository};
use super::{RegistryError, RegistryOptions, layout};

/// Uploads `wasm`, points the reference's tag at it, and gives the manifest's digest.
pub async fn push(wasm: Bytes, reference: &Reference, options: &RegistryOptions) -> Result<String, RegistryError> {
    let mut repository = Repository::open(reference, options, Access::Push).await?;
    let (config, manifest) = layout::describe(&wasm);
    // The small one goes first, so that a refusal costs no large upload.
    upload(&mut repository, config.into()).await?;
    upload(&mut repository, wasm).await?;
    let digest = sandbox::digest(&manifest);
    let put = repository.request(Method::PUT, &format!("manifests/{}", reference.tag().unwrap_or(&digest)))?;
    repository.send(put.header(CONTENT_TYPE, layout::MANIFEST).body(manifest)).await?;
    Ok(digest)
}

async fn upload(repository: &mut Repository, blob: Bytes) -> Result<(), RegistryError> {
    let start = repository.request(Method::POST, "blobs/uploads/")?.header(CONTENT_LENGTH, 0);
    let started = repository.send(start).await?;
    let location =
        started.headers().get(LOCATION).and_then(|location| started.url().join(location.to_str().ok()?).ok());
    let location = location.ok_or(RegistryError::Protocol("the registry does not say where to upload to"))?;
    let put = repository.request(Method::PUT, location.as_str())?.query(&[("digest", sandbox::digest(&blob))]);
    let put = put.header(CONTENT_TYPE, "application/octet-stream").timeout(repository.transfer_timeout());
    repository.send(put.body(blob)).await.map(drop)
}
