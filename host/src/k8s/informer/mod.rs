//! Informers: one for each resource, shared by all that want it, and stopped when the last lets go.

mod backoff;
mod frames;
mod list;
mod page;
mod stream;

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock, Weak};

use futures::stream::{FuturesUnordered, StreamExt};
use kube_rewire_core::cache::{Cache, Phase};
use kube_rewire_core::object::{Resource, Scope};
use kube_rewire_core::time::Moment;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::backoff::Backoff;
use self::stream::{Stream, pause};
use super::{Cluster, RequestError};

pub struct Informer {
    pub cache: Arc<Cache>,
    task: OnceLock<AbortOnDropHandle<()>>,
}

#[derive(Default)]
pub struct Informers {
    /// Notified when any cache's phase or trouble changes.
    pub status_changed: watch::Sender<()>,
    running: Mutex<HashMap<Resource, Weak<Informer>>>,
}

impl Informers {
    /// The informer of `resource`. A new one sends nothing until it is started.
    pub fn get(&self, resource: &Resource) -> Arc<Informer> {
        let mut running = self.running.lock();
        running.retain(|_, informer| informer.strong_count() > 0);
        running.get(resource).and_then(Weak::upgrade).unwrap_or_else(|| {
            let cache = Cache::new(resource.clone(), self.status_changed.clone());
            let informer = Arc::new(Informer { cache, task: OnceLock::new() });
            running.insert(resource.clone(), Arc::downgrade(&informer));
            informer
        })
    }
}

impl Informer {
    pub fn start(&self, cluster: &Arc<Cluster>) {
        self.task.get_or_init(|| AbortOnDropHandle::new(tokio::spawn(run(cluster.clone(), self.cache.clone()))));
    }
}

async fn run(cluster: Arc<Cluster>, cache: Arc<Cache>) {
    let resource = &cache.resource;
    let mut backoff = Backoff::default();
    loop {
        let (message, error) = match cluster.discover(&resource.api_version, &resource.kind).await {
            Ok(served) => {
                let sync_count = cache.sync_count();
                cache.write(Moment::now()).discovered(served.scope);
                let namespaces: Vec<Option<&str>> = match served.scope {
                    Scope::Namespaced if !resource.namespaces.is_empty() => {
                        cache.set_trouble(None, None);
                        resource.namespaces.iter().map(|namespace| Some(namespace.as_str())).collect()
                    }
                    _ => vec![None],
                };
                let unlisted = AtomicUsize::new(namespaces.len());
                let stream = |namespace| Stream { cluster: &cluster, cache: &cache, served: &served, namespace };
                let streams: Vec<Stream<'_>> = namespaces.into_iter().map(stream).collect();
                // The streams run until one of them ends. `FuturesUnordered` polls only the one that was woken.
                FuturesUnordered::from_iter(streams.iter().map(|stream| stream.run(&unlisted))).next().await;
                if cache.sync_count() > sync_count {
                    backoff = Backoff::default();
                }
                // One 404 may come from a server that is starting. Discovery says whether the kind is really gone.
                streams.iter().for_each(|stream| cache.set_trouble(stream.namespace, None));
                let message = format!("the cluster has stopped serving {resource}");
                (message.clone(), RequestError::Status { code: 404, message, retry_after: None })
            }
            Err(error) if error.code() == Some(404) => {
                if cache.phase() != Phase::Missing {
                    cache.write(Moment::now()).missing();
                }
                (error.to_string(), error)
            }
            Err(error) => (format!("cannot look up the kind {}: {error}", resource.kind), error),
        };
        pause(&cache, None, &message, &error, &mut backoff).await;
    }
}
