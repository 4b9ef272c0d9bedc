//! Finds the parents that have the finalizer of a controller which no longer watches them, and says how to free them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::controllers::Finalized;
use super::{Controllers, Refused};
use crate::reconciler::apply::{ParentKind, Released, Stranded, finalized_parents, release};

const POLL: Duration = Duration::from_millis(250);
/// How often stranded parents are counted again.
const RECOUNT: Duration = Duration::from_secs(10);

/// Keeps [`Controllers::stranded`] up to date. It never returns.
pub async fn report(controllers: Arc<Controllers>) {
    while controllers.all().is_empty() {
        tokio::time::sleep(POLL).await;
    }
    let is_due = |at: Option<Instant>| {
        at.is_none_or(|at| at.elapsed() >= RECOUNT) && !controllers.lifecycle.stopping.is_cancelled()
    };
    // Each has the time of its last count.
    let mut known = BTreeMap::<Finalized, Option<Instant>>::new();
    let (mut has_records, mut asked_at) = (false, None);
    loop {
        if !has_records && is_due(asked_at) {
            asked_at = Some(Instant::now());
            let stored = controllers.records.finalizing().await;
            // A host that never had children may lack the right to read this, and has nothing to find.
            has_records = stored.as_ref().err().is_none_or(|error| error.code() == Some(403));
            known.extend(stored.into_iter().flatten().map(|finalized| (finalized, None)));
        }
        for running in controllers.all() {
            if running.spec.finalizing.as_ref().is_some_and(|cache| cache.size().0 > 0) {
                known.insert((running.config.name.clone(), running.applier.parent_kind()), None);
            }
        }
        for (finalized, counted_at) in known.clone() {
            let watched = controllers.parent_kind(&finalized.0);
            if watched.as_ref() == Some(&finalized.1) {
                controllers.stranded.lock().remove(&finalized);
            } else if is_due(counted_at) {
                known.insert(finalized.clone(), Some(Instant::now()));
                let Some(stranded) = count(&controllers, &finalized, watched).await else {
                    known.remove(&finalized);
                    controllers.stranded.lock().remove(&finalized);
                    continue;
                };
                if controllers.stranded.lock().insert(finalized, stranded.clone()).is_none() {
                    tracing::warn!("{}", stranded.advice());
                }
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn count(controllers: &Controllers, (name, kind): &Finalized, watched: Option<ParentKind>) -> Option<Stranded> {
    let found = finalized_parents(&controllers.cluster, name, kind).await;
    let code = found.as_ref().err().and_then(|error| error.code());
    // A kind that is not served has no objects, though a gateway says the same. So the record stays.
    if code == Some(404) {
        return None;
    }
    let parents =
        found.ok().map(|found| found.iter().filter(|it| !watched.as_ref().is_some_and(|kind| kind.holds(it))).count());
    // Without the right to list them, the host would never see them go. So it says so only until it restarts.
    if parents == Some(0) || code == Some(403) {
        _ = controllers.records.update(name, |record| _ = record.finalized.remove(kind)).await;
    }
    (parents != Some(0)).then(|| Stranded { controller: name.clone(), kind: kind.kind.clone(), parents })
}

impl Controllers {
    pub fn stranded(&self) -> Vec<Stranded> {
        self.stranded.lock().values().cloned().collect()
    }

    /// Frees the parents that a controller no longer watches, with the host's own credentials.
    pub async fn release(&self, controller: &str) -> Result<Released, Refused> {
        let watched = self.parent_kind(controller);
        let mut kinds =
            Vec::from_iter(self.stranded.lock().keys().filter(|(name, _)| name == controller).map(|it| it.1.clone()));
        if kinds.is_empty() && watched.is_some() {
            return Err(Refused::Invalid(format!(
                "the controller {controller:?} still runs, and would add its finalizer again"
            )));
        } else if kinds.is_empty() {
            kinds = ParentKind::all(&self.cluster).await.map_err(|error| Refused::Unavailable(error.to_string()))?;
        }
        let released = release(&self.cluster, controller, &kinds, watched.as_ref()).await;
        if released.errors.is_empty() {
            self.stranded.lock().retain(|(name, _), _| name != controller);
        }
        Ok(released)
    }

    /// The objects that a running controller takes its finalizer off.
    fn parent_kind(&self, controller: &str) -> Option<ParentKind> {
        self.get(controller).ok().filter(|it| it.spec.finalizing.is_some()).map(|it| it.applier.parent_kind())
    }
}
