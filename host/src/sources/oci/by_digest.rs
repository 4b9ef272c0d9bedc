//! Pulls a component by its own digest, wherever its tag has moved since.

use http::Method;
use kube_rewire_sandbox::MAX_COMPONENT;

use super::repository::{Access, Repository};
use super::{RegistryError, RegistryOptions};
use crate::sources::Blob;

/// `reference` names the repository. Its tag does not count.
pub async fn pull_component(reference: &str, digest: &str, options: &RegistryOptions) -> Result<Blob, RegistryError> {
    let mut repository = Repository::open(&reference.parse()?, options, Access::Pull).await?;
    let get = repository.request(Method::GET, &format!("blobs/{digest}"))?;
    let response = repository.send(get.timeout(repository.transfer_timeout())).await?;
    let bytes = repository.read(response, MAX_COMPONENT).await?;
    let blob = tokio::task::spawn_blocking(|| Blob::new(bytes.into())).await.ok();
    blob.filter(|blob| blob.digest == digest)
        .ok_or(RegistryError::Protocol("the registry sends a component with another digest"))
}
