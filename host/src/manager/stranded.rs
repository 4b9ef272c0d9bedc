//! Finds the parents that still have the finalizer of a controller which is gone, and says how to free them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Controllers, Refused};
use crate::reconciler::apply::{ParentKind, Released, Stranded, finalized_parents, release};

const POLL: Duration = Duration::from_millis(250);
/// How often the parents of a controller that is gone are counted again.
const RECOUNT: Duration = Duration::from_secs(10);

/// Keeps [`Controllers::stranded`] up to date. It never returns.
pub async fn report(controllers: Arc<Controllers>) {
    while controllers.all().is_empty() {
        tokio::time::sleep(POLL).await;
    }
    // A host that never had children may lack the right to read this, and has nothing to find.
    let mut known = BTreeMap::from_iter(controllers.records.finalizing().await.unwrap_or_default());
    let mut counted = BTreeMap::<String, Instant>::new();
    loop {
        let running = Vec::from_iter(controllers.all().into_iter().filter(|it| it.spec.finalizing.is_some()));
        known.extend(running.iter().map(|it| (it.config.name.clone(), it.applier.parent_kind())));
        for (name, kind) in known.clone() {
            let stranded = if running.iter().any(|it| it.config.name == name) {
                counted.remove(&name);
                None
            } else if counted.get(&name).is_none_or(|at| at.elapsed() >= RECOUNT)
                && !controllers.lifecycle.stopping.is_cancelled()
            {
                counted.insert(name.clone(), Instant::now());
                count(&controllers, &name, kind).await.or_else(|| known.remove(&name).and(None))
            } else {
                continue;
            };
            let before = match &stranded {
                Some(stranded) => controllers.stranded.lock().insert(name, stranded.clone()),
                None => controllers.stranded.lock().remove(&name),
            };
            stranded.filter(|_| before.is_none()).iter().for_each(|stranded| tracing::warn!("{}", stranded.advice()));
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn count(controllers: &Controllers, name: &str, kind: ParentKind) -> Option<Stranded> {
    let parents = match finalized_parents(&controllers.cluster, name, &kind).await {
        Ok(parents) => Some(parents.len()),
        // A kind that is not served has no objects, though a gateway says the same. So the record stays.
        Err(error) if error.code() == Some(404) => return None,
        Err(_) => None,
    };
    if parents == Some(0) {
        _ = controllers.records.update(name, |record| record.finalized = None).await;
        return None;
    }
    Some(Stranded { controller: name.into(), kind: kind.kind.clone(), parents, parent_kind: Some(kind) })
}

impl Controllers {
    pub fn stranded(&self) -> Vec<Stranded> {
        self.stranded.lock().values().cloned().collect()
    }

    /// Frees the parents of a controller that is gone, with the host's own credentials.
    pub async fn release(&self, controller: &str) -> Result<Released, Refused> {
        if self.get(controller).is_ok_and(|running| running.spec.finalizing.is_some()) {
            return Err(Refused::Invalid(format!(
                "the controller {controller:?} still runs, and would add its finalizer again"
            )));
        }
        let kind = self.stranded.lock().get(controller).and_then(|stranded| stranded.parent_kind.clone());
        let kinds = match kind {
            Some(kind) => vec![kind],
            None => ParentKind::all(&self.cluster).await.map_err(|error| Refused::Unavailable(error.to_string()))?,
        };
        let released = release(&self.cluster, controller, &kinds).await;
        if released.errors.is_empty() {
            self.stranded.lock().remove(controller);
        }
        Ok(released)
    }
}
