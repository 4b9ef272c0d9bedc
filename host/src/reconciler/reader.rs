//! A run's way to its controller's caches. Under `reads: [{kind: "*"}]` it starts the informers that are missing.

use std::sync::Arc;
use std::time::Duration;

use kube_rewire_core::cache::{Cache, Phase};
use kube_rewire_core::object::{Object, Resource, kinds};
use kube_rewire_core::reads::{Read, ReadError, Session, Tracker};

/// How long a read waits for the first list of a kind.
const SYNC_LIMIT: Duration = Duration::from_secs(60);
const SYNC_POLL: Duration = Duration::from_millis(5);

/// Gives the controller an informer, and returns whether it could.
pub type StartInformer = dyn Fn(Resource) -> bool + Send + Sync;

#[derive(Clone)]
pub struct Reader {
    pub tracker: Arc<Tracker>,
    /// Only a controller that reads `"*"` has one.
    pub(super) start: Option<Arc<StartInformer>>,
    /// `None` outside a run.
    pub session: Option<Arc<Session>>,
}

impl Reader {
    pub fn reads_any_kind(&self) -> bool {
        self.start.is_some()
    }

    /// Starts the informer that `read` needs, if it may. Returns the caches whose first list the read must wait for.
    pub fn prepare(&self, read: &Read) -> Vec<Arc<Cache>> {
        let (Some(start), Some(targets)) = (&self.start, self.tracker.targets()) else { return Vec::new() };
        let mut read = Read { takes_any_cache: false, ..read.clone() };
        if self.tracker.consulted(&mut read).is_err()
            && !kinds::is_secret(&read.api_version, &read.kind)
            && targets.resource.covers_namespace(read.namespace())
        {
            let namespaces = targets.resource.namespaces.clone();
            let lean = Resource { namespaces, metadata_only: true, ..Resource::new(&read.api_version, &read.kind) };
            let is_enough = |paths: &Vec<_>| paths.iter().chain(read.condition_paths()).all(|path| lean.holds(path));
            start(Resource { metadata_only: read.paths.as_ref().is_some_and(is_enough), ..lean.clone() });
        }
        let caches = self.tracker.consulted(&mut read).into_iter().flatten().map(|grant| grant.cache);
        caches.filter(|cache| is_starting(cache)).collect()
    }

    /// Ends once the caches have synced, cannot, or have taken too long.
    pub async fn wait_for(caches: &[Arc<Cache>]) {
        let synced = async {
            while caches.iter().any(|cache| is_starting(cache)) {
                tokio::time::sleep(SYNC_POLL).await;
            }
        };
        _ = tokio::time::timeout(SYNC_LIMIT, synced).await;
    }

    pub fn read(&self, read: &mut Read) -> Result<Vec<Object>, ReadError> {
        match &self.session {
            Some(session) => session.read(read),
            None => self.tracker.read(read),
        }
    }
}

fn is_starting(cache: &Cache) -> bool {
    cache.phase() == Phase::Listing && cache.trouble().is_none_or(|trouble| !trouble.refused)
}
