//! Paged lists.

use kube::api::ListParams;
use kube_rewire_core::object::Object;
use kube_rewire_core::time::Moment;

use super::page::{PageEnd, PageReader};
use super::stream::Stream;
use crate::k8s::RequestError;
use crate::k8s::cluster::next_chunk;

const PAGE_OBJECTS: usize = 500;
/// Pages of large objects are made shorter, to come to about this size: the server builds each one in memory.
const PAGE_TARGET: usize = 16 << 20;

impl Stream<'_> {
    /// Lists into the cache, and gives the version to watch from. Only a complete list deletes.
    pub(super) async fn list(&self) -> Result<String, RequestError> {
        self.cache.write(Moment::now()).begin_list(self.namespace);
        let mut limit = PAGE_OBJECTS;
        let mut token = None;
        loop {
            let mut count = 0;
            let put = |objects: &mut Vec<Object>| {
                count += objects.len();
                let mut writer = self.cache.write(Moment::now());
                objects.drain(..).for_each(|object| writer.put(object));
            };
            let (PageEnd { version, continue_token }, bytes) = self.page(limit, token, put).await?;
            if continue_token.is_empty() {
                self.cache.write(Moment::now()).end_list(self.namespace, &version);
                return Ok(version);
            }
            limit = (PAGE_TARGET * count.max(1) / bytes).clamp(1, PAGE_OBJECTS);
            token = Some(continue_token);
        }
    }

    /// The server's present version.
    pub(super) async fn probe(&self) -> Result<String, RequestError> {
        Ok(self.page(1, None, Vec::clear).await?.0.version)
    }

    /// Requests one page, passes its objects to `take` as they arrive, and returns its end and its size in bytes.
    /// The request names no resourceVersion, so the answer is never from a server that lags.
    async fn page(
        &self,
        limit: usize,
        continue_token: Option<String>,
        mut take: impl FnMut(&mut Vec<Object>),
    ) -> Result<(PageEnd, usize), RequestError> {
        let (label_selector, field_selector) = self.selectors();
        let limit = Some(limit as u32);
        let params = ListParams { label_selector, field_selector, limit, continue_token, ..ListParams::default() };
        let builder = self.request();
        let request =
            if self.cache.resource.metadata_only { builder.list_metadata(&params) } else { builder.list(&params) };
        let exchange = async {
            let mut body = self.cluster.send(request.map_err(|_| RequestError::Malformed)?).await?.into_body();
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
}
