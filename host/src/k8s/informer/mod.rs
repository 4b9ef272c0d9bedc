//! Informers: one for each resource, shared by all that want it, and stopped when the last lets go.

mod backoff;
mod endpoint;
mod frames;
mod lookup;
mod page;
mod stream;
mod watch;

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use kube_rewire_core::cache::{Cache, Cooling, Reflector, Trouble};
use kube_rewire_core::object::{Resource, Scope};
use kube_rewire_core::time::Moment;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use self::backoff::Backoff;
use self::endpoint::Endpoint;
use self::stream::Stream;
use super::{Cluster, RequestError};

/// How many of one informer's namespaces are verified at a time.
const VERIFICATIONS: usize = 4;
/// An object is cold once nobody has changed or read it for this long.
const COOLING_PERIOD: Duration = Duration::from_secs(60);

pub struct Informer {
    pub cache: Arc<Cache>,
    /// The informer of the Namespaces that its `namespaceSelector` selects.
    pub namespaces: Option<Arc<Informer>>,
    tasks: OnceLock<[AbortOnDropHandle<()>; 2]>,
}

#[derive(Default)]
pub struct Informers {
    /// Notified when any cache's phase or trouble changes.
    pub status_changed: tokio::sync::watch::Sender<()>,
    running: Mutex<HashMap<Resource, Weak<Informer>>>,
}

impl Informers {
    /// The informer of `resource`. A new one sends nothing until it is started.
    pub fn get(&self, resource: &Resource) -> Arc<Informer> {
        let namespaces = resource.selected_namespaces().map(|namespaces| self.get(&namespaces));
        let mut running = self.running.lock();
        running.retain(|_, informer| informer.strong_count() > 0);
        running.get(resource).and_then(Weak::upgrade).unwrap_or_else(|| {
            let cache = Cache::new(resource.clone(), self.status_changed.clone());
            namespaces.iter().for_each(|namespaces| cache.select_by(&namespaces.cache));
            let informer = Arc::new(Informer { cache, namespaces, tasks: OnceLock::new() });
            running.insert(resource.clone(), Arc::downgrade(&informer));
            informer
        })
    }
}

impl Informer {
    /// An informer that nobody shares, for a cache that exists.
    pub fn of(cache: Arc<Cache>) -> Self {
        Self { cache, namespaces: None, tasks: OnceLock::new() }
    }

    pub fn start(&self, cluster: &Arc<Cluster>) {
        self.namespaces.iter().for_each(|namespaces| namespaces.start(cluster));
        self.cache.compress_above.store(cluster.options.compress_above, Relaxed);
        self.tasks.get_or_init(|| {
            let following = tokio::spawn(run(cluster.clone(), self.cache.clone()));
            [following, tokio::spawn(cool(self.cache.clone()))].map(AbortOnDropHandle::new)
        });
    }
}

async fn cool(cache: Arc<Cache>) {
    loop {
        tokio::time::sleep(COOLING_PERIOD).await;
        let mut round = Cooling::default();
        while round.step(&cache) {
            tokio::task::yield_now().await;
        }
    }
}

async fn run(cluster: Arc<Cluster>, cache: Arc<Cache>) {
    let resource = &cache.resource;
    // Otherwise the cache would sync with every object hidden.
    if let Some(namespaces) = cache.namespaces.get() {
        namespaces.synced().await;
    }
    let mut backoff = Backoff::default();
    loop {
        let (message, not_served, error) = match cluster.discover(&resource.api_version, &resource.kind).await {
            Ok(served) => {
                let sync_count = cache.sync_count();
                follow(&Endpoint { cluster: &cluster, cache: &cache, served }, &cache).await;
                if cache.sync_count() > sync_count {
                    backoff = Backoff::default();
                }
                let message = format!("the cluster has stopped serving {resource}");
                (message.clone(), true, RequestError::Status { code: 404, message, retry_after: None })
            }
            Err(error) if error.code() == Some(404) => {
                cache.write(Moment::now()).missing();
                (error.to_string(), true, error)
            }
            Err(error) => (format!("cannot look up the kind {}: {error}", resource.kind), false, error),
        };
        let trouble = Trouble { message, refused: error.is_refusal(), not_served };
        tokio::time::sleep(backoff.report(&cache, None, trouble, &error)).await;
    }
}

/// Lists and watches each of the cache's namespaces, until the endpoint is outdated.
async fn follow(endpoint: &Endpoint<'_>, cache: &Arc<Cache>) {
    cache.set_scope(endpoint.served.scope);
    cache.set_has_status(endpoint.served.has_status);
    *cache.plural.lock() = Some(endpoint.served.plural.clone());
    cache.short_names.lock().clone_from(&endpoint.served.short_names);
    let namespaces: Vec<Option<String>> = match endpoint.served.scope {
        Scope::Namespaced if !cache.resource.namespaces.is_empty() => {
            cache.set_trouble(None, None);
            cache.resource.namespaces.iter().cloned().map(Some).collect()
        }
        _ => vec![None],
    };
    let verifying = Semaphore::new(VERIFICATIONS);
    let reflectors = Reflector::for_each(cache, namespaces.clone(), Moment::now());
    let streams = reflectors.into_iter().map(|reflector| Stream::new(endpoint, &verifying, reflector).run());
    // `FuturesUnordered` polls only the stream that was woken.
    FuturesUnordered::from_iter(streams).next().await;
    namespaces.iter().flatten().for_each(|namespace| cache.set_trouble(Some(namespace), None));
}
