//! A key of a ConfigMap, followed by an informer of that one object.

use std::sync::Arc;

use base64::Engine;
use kube_rewire_core::cache::Phase;
use kube_rewire_core::object::{Key, Object, Path, Resource, json};
use kube_rewire_core::text::no_such;

use super::{Blob, Fetched};
use crate::config::ConfigMapKey;
use crate::k8s::{Cluster, Informer, Informers};

pub struct FollowedConfigMap {
    informer: Arc<Informer>,
    last: Option<(Object, Fetched)>,
}

impl FollowedConfigMap {
    pub fn start(at: &ConfigMapKey, informers: &Informers, cluster: &Arc<Cluster>) -> Self {
        let informer = informers.get(&Resource {
            namespaces: [at.namespace.clone()].into(),
            fields: format!("metadata.name={}", at.name).parse().unwrap_or_default(),
            ..Resource::new("v1", "ConfigMap")
        });
        informer.start(cluster);
        Self { informer, last: None }
    }

    /// The uid of the ConfigMap that was last read.
    pub fn uid(&self) -> Option<String> {
        self.last.as_ref().map(|(object, _)| object.uid().into_owned())
    }

    pub fn poll(&mut self, at: &ConfigMapKey) -> Fetched {
        let cache = &self.informer.cache;
        if cache.phase() != Phase::Synced {
            let Some(trouble) = cache.trouble() else { return Fetched::Pending };
            return Fetched::Unavailable(format!("cannot read {at}: {}", trouble.message));
        }
        let Some(object) = Key::new(Some(&at.namespace), &at.name).ok().and_then(|key| cache.get(&key)) else {
            return Fetched::Unavailable(format!("cannot read {at}: there is no such ConfigMap"));
        };
        let known = self.last.take().filter(|(last, _)| last.equals(&object));
        self.last.insert(known.unwrap_or_else(|| (object.clone(), entry(&object, at)))).1.clone()
    }
}

fn entry(object: &Object, at: &ConfigMapKey) -> Fetched {
    let [text, binary] = ["/data", "/binaryData"]
        .map(|path| json::members(Path::parse(path).ok().and_then(|path| object.field(&path)).unwrap_or_default()));
    let as_text = text.get(&*at.key).and_then(|value| Some(json::unquote(value)?.into_owned().into_bytes()));
    let decode = |value: &&str| base64::engine::general_purpose::STANDARD.decode(&*json::unquote(value)?).ok();
    match as_text.or_else(|| binary.get(&*at.key).and_then(decode)) {
        Some(bytes) => Fetched::Ready(Blob::new(bytes.into())),
        None => {
            let keys = text.keys().chain(binary.keys()).map(AsRef::as_ref);
            Fetched::Unavailable(format!("cannot read {at}: {}", no_such("key", &at.key, keys)))
        }
    }
}
