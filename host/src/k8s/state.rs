//! The ConfigMap that holds what must outlive a process. All replicas and shards of a host share it.
//!
//! Each feature owns the keys with its prefix, and leaves the others alone. Whoever can edit the ConfigMap chooses
//! what is read here, so it deserves no more trust than a `configmap://` source.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};

use super::election::ElectionOptions;
use super::{Cluster, RequestError, env};

/// What the API server allows for all values of a ConfigMap together.
const MAX_BYTES: usize = 1 << 20;
/// JSON may spell a byte as six.
const MAX_ANSWER: usize = 8 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// What a host keeps, and where.
#[derive(Clone, Debug)]
pub struct StateOptions {
    pub keep_last_good: bool,
    pub config_map: Option<String>,
}

impl StateOptions {
    /// The ConfigMap's name.
    pub fn name(&self, election: &ElectionOptions) -> String {
        self.config_map.clone().unwrap_or_else(|| format!("{}-state", election.id))
    }
}

pub struct StateConfigMap {
    cluster: Arc<Cluster>,
    namespace: String,
    name: String,
}

/// One feature's part of the ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entries {
    pub text: BTreeMap<String, String>,
    pub binary: BTreeMap<String, Vec<u8>>,
}

/// What the ConfigMap held at one moment.
pub struct Snapshot {
    pub entries: Entries,
    /// The bytes that the other keys leave.
    pub room: usize,
    resource_version: Option<String>,
}

impl Entries {
    pub fn size(&self) -> usize {
        self.text.values().map(String::len).chain(self.binary.values().map(Vec::len)).sum()
    }
}

impl StateConfigMap {
    /// It sends no request.
    pub fn new(options: &StateOptions, election: &ElectionOptions, cluster: &Arc<Cluster>) -> Self {
        let name = options.name(election);
        let namespace = env::pod_namespace().or_else(|| election.namespace.clone());
        let namespace = namespace.unwrap_or_else(|| cluster.client().default_namespace().to_owned());
        Self { cluster: cluster.clone(), namespace, name }
    }

    /// The entries whose keys start with `prefix`, or `None` if there is no ConfigMap.
    pub async fn read(&self, prefix: &str) -> Result<Option<Snapshot>, RequestError> {
        match self.send(Method::GET, "application/json", None).await {
            Ok(map) => Ok(Some(snapshot(map, prefix))),
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn read_or_create(&self, prefix: &str) -> Result<Snapshot, RequestError> {
        if let Some(snapshot) = self.read(prefix).await? {
            return Ok(snapshot);
        }
        // An apply has the name in its URL, so RBAC can limit the create to that name. For a POST it cannot.
        let empty = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": self.name}});
        Ok(snapshot(self.send(Method::PATCH, "application/apply-patch+yaml", Some(empty)).await?, prefix))
    }

    /// Puts `entries` in place of those of `old`. The server answers 409 if the ConfigMap has changed since.
    pub async fn replace(&self, old: &Snapshot, entries: &Entries) -> Result<(), RequestError> {
        if old.entries == *entries {
            return Ok(());
        }
        let patch = json!({
            "metadata": {"resourceVersion": old.resource_version},
            "data": changes(&old.entries.text, &entries.text, |text| text.clone()),
            "binaryData": changes(&old.entries.binary, &entries.binary, |bytes| STANDARD.encode(bytes)),
        });
        self.send(Method::PATCH, "application/merge-patch+json", Some(patch)).await.map(drop)
    }

    async fn send(&self, method: Method, media_type: &str, body: Option<Value>) -> Result<ConfigMap, RequestError> {
        let query = if body.is_some() { "?fieldManager=rewire" } else { "" };
        let url = format!("/api/v1/namespaces/{}/configmaps/{}{query}", self.namespace, self.name);
        let request = http::Request::builder().method(method).uri(url).header(http::header::CONTENT_TYPE, media_type);
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request = request.body(body).map_err(|error| RequestError::Broken(error.to_string()))?;
        let answer = tokio::time::timeout(TIMEOUT, self.cluster.fetch(request, MAX_ANSWER)).await;
        let map = serde_json::from_str::<ConfigMap>(&answer.unwrap_or(Err(RequestError::Timeout))?).ok();
        map.filter(|map| map.metadata.resource_version.is_some()).ok_or(RequestError::Malformed)
    }
}

impl fmt::Display for StateConfigMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

fn snapshot(map: ConfigMap, prefix: &str) -> Snapshot {
    let binary = map.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect();
    let mut entries = Entries { text: map.data.unwrap_or_default(), binary };
    let total = entries.size();
    entries.text.retain(|key, _| key.starts_with(prefix));
    entries.binary.retain(|key, _| key.starts_with(prefix));
    let room = MAX_BYTES.saturating_sub(total - entries.size());
    Snapshot { entries, room, resource_version: map.metadata.resource_version }
}

/// The members of a merge patch that turns `old` into `new`.
fn changes<'a, T: PartialEq>(
    old: &'a BTreeMap<String, T>,
    new: &'a BTreeMap<String, T>,
    encode: impl Fn(&T) -> String,
) -> BTreeMap<&'a String, Option<String>> {
    let changed = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key));
    changed.map(|key| (key, new.get(key).map(&encode))).collect()
}
