//! Follows the configuration and the plugins that it names, wherever they are. A poll never waits for the network.

use std::collections::HashMap;
use std::sync::Arc;

use kube_rewire_core::text::no_such;
use kube_rewire_sandbox::{DiskCache, MAX_COMPONENT};

use super::configmap::FollowedConfigMap;
use super::file::FollowedFile;
use super::oci::{FollowedArtifact, RegistryError, RegistryOptions};
use super::{Blob, Fetched, bundled};
use crate::config;
use crate::config::{ConfigMapKey, Origin, Plugin, Source};
use crate::k8s::{Cluster, ConnectError, Informers};

pub struct Sources {
    /// The cluster, or why there is none. Only a `configmap://` needs it.
    cluster: Result<Arc<Cluster>, ConnectError>,
    informers: Informers,
    registry: RegistryOptions,
    disk: DiskCache,
    files: HashMap<std::path::PathBuf, FollowedFile>,
    config_maps: HashMap<ConfigMapKey, FollowedConfigMap>,
    /// The key is the reference and the pin, so that a new pin is not checked against an earlier pull.
    artifacts: HashMap<(String, Option<String>), Result<FollowedArtifact, RegistryError>>,
    bundled: HashMap<String, Blob>,
}

impl Sources {
    pub fn new(cluster: Result<Arc<Cluster>, ConnectError>, registry: RegistryOptions, disk: DiskCache) -> Self {
        let (files, config_maps, artifacts, bundled) = Default::default();
        Self { cluster, informers: Informers::default(), registry, disk, files, config_maps, artifacts, bundled }
    }

    pub fn set_cluster(&mut self, cluster: Result<Arc<Cluster>, ConnectError>) {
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
            // It checks the pin itself, before it downloads.
            Source::Oci(reference) => return self.artifact(reference, plugin),
        };
        match (&fetched, &plugin.sha256) {
            (Fetched::Ready(Blob { digest, .. }), Some(pin)) if !digest.ends_with(pin) => {
                Fetched::Invalid(format!("{} has the digest {digest}, and its pin is sha256:{pin}", plugin.source))
            }
            _ => fetched,
        }
    }

    /// Asks each registry again at once, without waiting for `pollInterval`.
    pub fn refresh(&mut self) {
        self.artifacts.values().flatten().for_each(FollowedArtifact::refresh);
    }

    /// Stops following whatever is not `origin` or among `plugins`.
    pub fn retain(&mut self, origin: &Origin, plugins: &[&Plugin]) {
        let used = |source: Source| plugins.iter().any(|plugin| plugin.source == source);
        self.files.retain(|path, _| *origin == Origin::File(path.clone()) || used(Source::File(path.clone())));
        self.config_maps
            .retain(|key, _| *origin == Origin::ConfigMap(key.clone()) || used(Source::ConfigMap(key.clone())));
        self.artifacts.retain(|(reference, pin), followed| {
            let source = Source::Oci(reference.clone());
            let users = plugins.iter().filter(|plugin| plugin.source == source && plugin.sha256 == *pin);
            let interval = users.map(|plugin| plugin.poll_interval).min();
            followed.iter().zip(interval).for_each(|(followed, interval)| followed.set_interval(interval));
            interval.is_some()
        });
    }

    fn artifact(&mut self, reference: &str, Plugin { sha256: pin, poll_interval, .. }: &Plugin) -> Fetched {
        let start = || FollowedArtifact::start(reference, pin.as_deref(), *poll_interval, &self.registry, &self.disk);
        match self.artifacts.entry((reference.to_owned(), pin.clone())).or_insert_with(start) {
            Ok(followed) => followed.poll(),
            Err(why) => Fetched::Invalid(format!("oci://{reference}: {why}")),
        }
    }

    /// The uid of the ConfigMap that holds the configuration.
    pub fn config_uid(&self, origin: &Origin) -> Option<String> {
        let Origin::ConfigMap(key) = origin else { return None };
        self.config_maps.get(key)?.uid()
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
