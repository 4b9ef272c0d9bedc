//! Asks the server about one object, as an informer would see it.

use kube::api::ListParams;
use kube_rewire_core::cache::Cache;
use kube_rewire_core::object::{Key, Object, json};

use crate::k8s::{Cluster, RequestError, Served};

const MAX_ANSWER: usize = 8 << 20;

impl Cluster {
    /// The object's metadata, if it exists and matches the cache's selectors. It takes the right to `list`, not to `get`.
    pub async fn look_up(&self, cache: &Cache, key: &Key) -> Result<Option<Object>, RequestError> {
        let resource = &cache.resource;
        let url = Served::of(cache, &resource.api_version).url(key.namespace());
        let name = key.name().replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        let fields = format!("metadata.name={name},{}", resource.fields);
        let params = ListParams::default().labels(&resource.labels.to_string()).fields(fields.trim_end_matches(','));
        let request = kube::core::Request::new(url).list_metadata(&params).map_err(|_| RequestError::Malformed)?;
        let list = self.fetch(request, MAX_ANSWER).await?;
        let items = json::member(&list, json::skip_space(&list, 0), "items").ok_or(RequestError::Malformed)?;
        let first = json::Children::of(&list, items).next_whole().map(|(_, item)| Object::admit(item, resource));
        Ok(first.transpose().map_err(|_| RequestError::Malformed)?.map(|(object, _)| object))
    }
}
