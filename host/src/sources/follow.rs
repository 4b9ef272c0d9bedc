//! Follows the configuration and the plugins that it names, wherever they are. A poll never waits for the network.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use kube_rewire_core::text::no_such;
use kube_rewire_sandbox::{DiskCache, MAX_COMPONENT};

use super::configmap::FollowedConfigMap;
use super::file::FollowedFile;
use super::oci::{FollowedArtifact, Keys, MAX_KEY_FILE, RegistryError, RegistryOptions};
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
    files: HashMap<PathBuf, FollowedFile>,
    config_maps: HashMap<ConfigMapKey, FollowedConfigMap>,
    artifacts: HashMap<Artifact, Result<FollowedArtifact, RegistryError>>,
    bundled: HashMap<String, Blob>,
}

/// What a pull from a registry is checked against. Plugins share a pull only if they agree in all of it.
#[derive(PartialEq, Eq, Hash)]
struct Artifact {
    source: String,
    pin: Option<String>,
    key_files: Vec<PathBuf>,
}

impl Artifact {
    fn of(plugin: &Plugin) -> Self {
        Self { source: plugin.source.to_string(), pin: plugin.sha256.clone(), key_files: plugin.public_keys.clone() }
    }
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

    /// The plugin's component, checked against its pin and its keys.
    pub fn plugin(&mut self, plugin: &Plugin) -> Fetched {
        self.plugin_with_proof(plugin).0
    }

    /// [`Self::plugin`], and the proof of its signature if it needs one.
    pub(super) fn plugin_with_proof(&mut self, plugin: &Plugin) -> (Fetched, Option<Blob>) {
        let fetched = match &plugin.source {
            Source::File(path) => self.files.entry(path.clone()).or_default().poll(path, MAX_COMPONENT),
            Source::ConfigMap(key) => self.config_map(key),
            Source::Bundled(name) => match bundled::get(name) {
                Some(bytes) => {
                    Fetched::Ready(self.bundled.entry(name.clone()).or_insert_with(|| Blob::new(bytes.into())).clone())
                }
                None => Fetched::Invalid(no_such("bundled plugin", name, bundled::names())),
            },
            // It checks the pin and the signature itself, before it downloads.
            Source::Oci(reference) => return self.artifact(reference, plugin),
        };
        let fetched = match (&fetched, &plugin.sha256) {
            (Fetched::Ready(Blob { digest, .. }), Some(pin)) if !digest.ends_with(pin) => {
                Fetched::Invalid(format!("{} has the digest {digest}, and its pin is sha256:{pin}", plugin.source))
            }
            _ => fetched,
        };
        (fetched, None)
    }

    /// The keys that the plugin's `publicKeys` hold now, or why one of the files is of no use. `None` if it names none.
    pub fn keys(&mut self, plugin: &Plugin) -> Result<Option<Keys>, String> {
        let mut keys: Option<Keys> = None;
        for path in &plugin.public_keys {
            let file = self.files.entry(path.clone()).or_default().poll(path, MAX_KEY_FILE);
            if let Fetched::Invalid(why) = file {
                return Err(format!("publicKeys: {why}"));
            }
            let added = keys.get_or_insert_default().add(file.blob().map_or(&[], |blob| &blob.bytes));
            added.map_err(|why| format!("publicKeys: {} {why}", path.display()))?;
        }
        Ok(keys)
    }

    /// Asks each registry again at once, without waiting for `pollInterval`.
    pub fn refresh(&mut self) {
        self.artifacts.values().flatten().for_each(FollowedArtifact::refresh);
    }

    /// Stops following whatever is not `origin` or among `plugins`.
    pub fn retain(&mut self, origin: &Origin, plugins: &[&Plugin]) {
        let used = |source: Source| plugins.iter().any(|plugin| plugin.source == source);
        let has_keys = |path: &PathBuf| plugins.iter().any(|plugin| plugin.public_keys.contains(path));
        self.files.retain(|path, _| {
            *origin == Origin::File(path.clone()) || used(Source::File(path.clone())) || has_keys(path)
        });
        self.config_maps
            .retain(|key, _| *origin == Origin::ConfigMap(key.clone()) || used(Source::ConfigMap(key.clone())));
        self.artifacts.retain(|artifact, followed| {
            let users = plugins.iter().filter(|plugin| Artifact::of(plugin) == *artifact);
            let interval = users.map(|plugin| plugin.poll_interval).min();
            followed.iter().zip(interval).for_each(|(followed, interval)| followed.set_interval(interval));
            interval.is_some()
        });
    }

    fn artifact(&mut self, reference: &str, plugin: &Plugin) -> (Fetched, Option<Blob>) {
        let keys = match self.keys(plugin) {
            Ok(keys) => keys,
            Err(why) => return (Fetched::Invalid(why), None),
        };
        let artifact = Artifact::of(plugin);
        // What was found under other keys says nothing about these.
        if matches!(self.artifacts.get(&artifact), Some(Ok(followed)) if followed.keys() != keys.as_ref()) {
            self.artifacts.remove(&artifact);
        }
        let pin = plugin.sha256.as_deref();
        let start = || FollowedArtifact::start(reference, pin, keys, plugin.poll_interval, &self.registry, &self.disk);
        match self.artifacts.entry(artifact).or_insert_with(start) {
            Ok(followed) => followed.poll(),
            Err(why) => (Fetched::Invalid(format!("oci://{reference}: {why}")), None),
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
