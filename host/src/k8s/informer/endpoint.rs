//! Where an informer's requests go, and how one page of a list is fetched.

use kube::api::ListParams;
use kube_rewire_core::cache::{Cache, PageEnd};
use kube_rewire_core::object::Object;

use super::page::PageReader;
use crate::k8s::cluster::next_chunk;
use crate::k8s::{Cluster, RequestError, Served};

pub(super) struct Endpoint<'a> {
    pub cluster: &'a Cluster,
    pub cache: &'a Cache,
    pub served: Served,
}

pub(super) struct PageRequest {
    pub namespace: Option<String>,
    pub limit: usize,
    pub continue_token: Option<String>,
    /// Asks for the metadata at exactly this resourceVersion. A request that names none gets the present state, and
    /// never that of a server that lags.
    pub metadata_at: Option<String>,
}

impl Endpoint<'_> {
    pub fn request(&self, namespace: Option<&str>) -> kube::core::Request {
        kube::core::Request::new(self.served.url(namespace))
    }

    pub fn selectors(&self) -> (Option<String>, Option<String>) {
        let resource = &self.cache.resource;
        [resource.labels.to_string(), resource.fields.to_string()].map(|s| Some(s).filter(|s| !s.is_empty())).into()
    }

    /// Whether discovery now says that the kind is gone, or is served in another way.
    pub async fn is_outdated(&self) -> bool {
        match self.cluster.discover(&self.cache.resource.api_version, &self.cache.resource.kind).await {
            Ok(served) => served != self.served,
            Err(error) => error.code() == Some(404),
        }
    }

    /// Requests one page, passes its objects to `take` as they arrive, and returns its end and its size in bytes.
    pub async fn page(
        &self,
        page: PageRequest,
        mut take: impl FnMut(&mut Vec<Object>),
    ) -> Result<(PageEnd, usize), RequestError> {
        let request = self.page_request(page).map_err(|_| RequestError::Malformed)?;
        let exchange = async {
            let mut body = self.cluster.send(request).await?.into_body();
            let mut reader = PageReader::new(&self.cache.resource);
            let mut objects = Vec::new();
            let mut bytes = 0;
            while let Some(chunk) = next_chunk(&mut body).await? {
                bytes += chunk.len();
                reader.feed(&chunk, &mut objects)?;
                if !objects.is_empty() {
                    take(&mut objects);
                }
            }
            let end = reader.finish(&mut objects)?;
            take(&mut objects);
            Ok((end, bytes))
        };
        tokio::time::timeout(self.cluster.options.request_timeout, exchange).await.unwrap_or(Err(RequestError::Timeout))
    }

    fn page_request(&self, page: PageRequest) -> Result<http::Request<Vec<u8>>, kube::core::request::Error> {
        let PageRequest { namespace, limit, continue_token, metadata_at } = page;
        let (label_selector, field_selector) = self.selectors();
        let limit = Some(limit as u32);
        let params = ListParams { label_selector, field_selector, limit, continue_token, ..ListParams::default() };
        let builder = self.request(namespace.as_deref());
        match metadata_at {
            // kube leaves the version out of later pages, whose token holds it.
            Some(version) => builder.list_metadata(&params.at(&version).matching(kube::api::VersionMatch::Exact)),
            None if self.cache.resource.metadata_only => builder.list_metadata(&params),
            None => builder.list(&params),
        }
    }
}
