//! Follows the configuration and the plugins that it names, wherever they are. A look never waits for the network.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;

use super::bundled;
use super::configmap::FollowedConfigMap;
use super::file::FollowedFile;
use crate::cluster::{Cluster, Informers};
use crate::config::{self, ConfigMapKey, Origin, Plugin, Source, no_such};
use crate::sandbox::{self, MAX_COMPONENT};

#[derive(Clone, Debug)]
pub struct Blob {
    pub bytes: Bytes,
    /// `sha256:` and the hash of the bytes.
    pub digest: String,
}

impl Blob {
    pub fn new(bytes: Bytes) -> Self {
        Self { digest: sandbox::digest(&bytes), bytes }
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// What a source holds at the moment.
#[derive(Clone, Debug, PartialEq)]
pub enum Fetched {
    Ready(Blob),
    /// A remote source has yet to answer.
    Pending,
    /// A remote source gave no content, and is being tried again.
    Unavailable(String),
    /// Only an edit can mend it.
    Invalid(String),
}

pub struct Sources {
    /// Or why there is none. Only a `configmap://` needs it.
    cluster: Result<Arc<Cluster>, String>,
    informers: Informers,
    files: HashMap<std::path::PathBuf, FollowedFile>,
    config_maps: HashMap<ConfigMapKey, FollowedConfigMap>,
    bundled: HashMap<String, Blob>,
}

impl Sources {
    pub fn new(cluster: Result<Arc<Cluster>, String>) -> Self {
        let (files, config_maps, bundled) = Default::default();
        Self { cluster, informers: Informers::default(), files, config_maps, bundled }
    }

    pub fn set_cluster(&mut self, cluster: Result<Arc<Cluster>, String>) {
        self.cluster = cluster;
    }

    pub fn config(&mut self, origin: &Origin) -> Fetched {
        match origin {
            Origin::File(path) => self.files.entry(path.clone()).or_default().poll(path, config::MAX_BYTES),
            Origin::ConfigMap(key) => self.config_map(key),
        }
    }

    /// The plugin's component, checked against its pin.
    pub fn plugin(&mut self, plugin: &Plugin) -> Fetched {
        let fetched = match &plugin.source {
            Source::File(path) => self.files.entry(path.clone()).or_default().poll(path, MAX_COMPONENT),
            Source::ConfigMap(key) => self.config_map(key),
            Source::Bundled(name) => match bundled::get(name) {
                Some(bytes) => {
                    Fetched::Ready(self.bundled.entry(name.clone()).or_insert_with(|| Blob::new(bytes.into())).clone())
                }
                None => Fetched::Invalid(no_such("bundled plugin", name, bundled::names())),
            },
            Source::Oci(_) => Fetched::Invalid("this build cannot pull from a registry".into()),
        };
        match (&fetched, &plugin.sha256) {
            (Fetched::Ready(Blob { digest, .. }), Some(pin)) if !digest.ends_with(pin) => {
                Fetched::Invalid(format!("{} has the digest {digest}, and its pin is sha256:{pin}", plugin.source))
            }
            _ => fetched,
        }
    }

    /// Has each remote source that is polled asked again at once.
    pub fn refresh(&mut self) {}

    /// Stops following whatever is not `origin` or among `plugins`.
    pub fn retain(&mut self, origin: &Origin, plugins: &[&Plugin]) {
        let used = |source: Source| plugins.iter().any(|plugin| plugin.source == source);
        self.files.retain(|path, _| *origin == Origin::File(path.clone()) || used(Source::File(path.clone())));
        self.config_maps
            .retain(|key, _| *origin == Origin::ConfigMap(key.clone()) || used(Source::ConfigMap(key.clone())));
    }

    fn config_map(&mut self, key: &ConfigMapKey) -> Fetched {
        match &self.cluster {
            Ok(cluster) => {
                let start = || FollowedConfigMap::start(key, &self.informers, cluster);
                self.config_maps.entry(key.clone()).or_insert_with(start).poll(key)
            }
            Err(error) => Fetched::Invalid(format!("cannot read {key}: {error}")),
        }
    }
}
