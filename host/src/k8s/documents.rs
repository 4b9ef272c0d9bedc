//! Keeps the server's documents of discovery, for clients that ask the host for them in each run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::discovery::{MAX_DOCUMENT, root};
use super::{Cluster, RequestError};

const MAX_AGE: Duration = Duration::from_secs(30);
/// A document that lacks a kind is fetched again after this long, as its CRD may just have come.
const MAX_AGE_ON_MISS: Duration = Duration::from_millis(200);
/// Past this, all are forgotten.
const MAX_BYTES: usize = 32 << 20;

pub struct Documents {
    /// A plan on files has none.
    cluster: Option<Arc<Cluster>>,
    kept: Mutex<HashMap<String, (Instant, Arc<str>)>>,
}

impl Documents {
    pub fn new(cluster: Option<Arc<Cluster>>) -> Self {
        Self { cluster, kept: Mutex::default() }
    }

    /// While the server fails, an old copy stands.
    pub async fn get(&self, path: &str) -> Result<Arc<str>, RequestError> {
        self.no_older_than(MAX_AGE, path).await
    }

    /// The kind that has this name in URLs, if the cluster serves it.
    pub async fn kind(&self, api_version: &str, plural: &str) -> Result<Option<String>, RequestError> {
        for age in [MAX_AGE, MAX_AGE_ON_MISS] {
            let document = match self.no_older_than(age, &root(api_version)).await {
                Err(error) if error.code() == Some(404) => return Ok(None),
                document => document?,
            };
            let list: APIResourceList = serde_json::from_str(&document).map_err(|_| RequestError::Malformed)?;
            if let Some(resource) = list.resources.into_iter().find(|resource| resource.name == plural) {
                return Ok(Some(resource.kind));
            }
        }
        Ok(None)
    }

    async fn no_older_than(&self, age: Duration, path: &str) -> Result<Arc<str>, RequestError> {
        let old = self.kept.lock().get(path).cloned();
        if let Some((_, document)) = old.as_ref().filter(|(at, _)| at.elapsed() < age) {
            return Ok(document.clone());
        }
        let request = http::Request::get(path).body(Vec::new()).map_err(|_| RequestError::Malformed)?;
        let cluster = self.cluster.as_ref().ok_or_else(|| RequestError::Broken("there is no cluster".into()))?;
        let document: Arc<str> = match cluster.fetch(request, MAX_DOCUMENT).await {
            Ok(document) => document.into(),
            Err(error) => old.filter(|_| error.code() != Some(404)).ok_or(error)?.1,
        };
        let mut kept = self.kept.lock();
        if kept.iter().map(|(path, (_, document))| path.len() + document.len()).sum::<usize>() > MAX_BYTES {
            kept.clear();
        }
        kept.insert(path.to_owned(), (Instant::now(), document.clone()));
        Ok(document)
    }
}
