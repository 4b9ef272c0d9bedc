//! Paged lists.

use kube::api::ListParams;

use super::stream::Stream;
use super::{RequestError, wire};
use crate::time::Moment;

const PAGE_OBJECTS: u32 = 500;
/// Pages of large objects are made shorter, to come to about this size.
const PAGE_TARGET: usize = 8 << 20;
/// A larger page is given up, and asked for again with fewer objects.
const MAX_PAGE: usize = 256 << 20;

impl Stream<'_> {
    /// Lists into the cache page by page, and gives the version to watch from. Only a complete list deletes.
    pub(super) async fn list(&self) -> Result<String, RequestError> {
        self.cache.write(Moment::now()).begin_list(self.namespace);
        let (mut limit, mut token) = (PAGE_OBJECTS, None);
        loop {
            let text = match self.page(limit, token.clone()).await {
                Err(RequestError::TooLarge(_)) if limit > 1 => {
                    limit = limit.div_ceil(8);
                    continue;
                }
                text => text?,
            };
            let page = wire::page(&text, &self.cache.resource)?;
            limit = (PAGE_TARGET * page.objects.len().max(1) / text.len()).clamp(1, PAGE_OBJECTS as usize) as u32;
            drop(text);
            let mut writer = self.cache.write(Moment::now());
            page.objects.into_iter().for_each(|object| writer.put(object));
            if page.continue_token.is_empty() {
                writer.end_list(self.namespace, &page.version);
                return Ok(page.version);
            }
            token = Some(page.continue_token);
        }
    }

    /// The server's present version.
    pub(super) async fn probe(&self) -> Result<String, RequestError> {
        Ok(wire::page(&self.page(1, None).await?, &self.cache.resource)?.version)
    }

    /// It names no resourceVersion, so the answer is never from a server that lags.
    async fn page(&self, limit: u32, continue_token: Option<String>) -> Result<String, RequestError> {
        let (label_selector, field_selector) = self.selectors();
        let params =
            ListParams { label_selector, field_selector, limit: Some(limit), continue_token, ..ListParams::default() };
        let builder = self.request();
        let request =
            if self.cache.resource.metadata_only { builder.list_metadata(&params) } else { builder.list(&params) };
        self.cluster.fetch(request.map_err(|_| RequestError::Malformed)?, MAX_PAGE).await
    }
}
