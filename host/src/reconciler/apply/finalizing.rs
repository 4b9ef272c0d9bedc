//! Removes the children of a deleted parent that has the controller's finalizer, and then that finalizer.

use std::collections::{HashMap, VecDeque};

use kube_rewire_core::cache::{Cache, Phase};
use kube_rewire_core::controller::apply::{Planner, Prune, parent_label};
use kube_rewire_core::object::{Object, Scope};

use super::execution::Execution;
use super::requests::Collection;

/// How many deletions are remembered after a cache has let their parent go. The other cache may still hold it.
const MAX_ENDED: usize = 10_000;

/// The parents that are being deleted and have the finalizer, by uid.
#[derive(Default)]
pub struct Deletions {
    known: HashMap<String, Deletion>,
    ended: VecDeque<String>,
}

#[derive(Clone, Copy, Default)]
pub struct Deletion {
    /// The garbage collector soon takes the finalizer `orphan` off, so it is noted from the event that brings it.
    pub is_orphaning: bool,
    pub is_done: bool,
}

impl Deletions {
    pub fn of(&mut self, parent: &Object) -> &mut Deletion {
        let deletion = self.known.entry(parent.uid().into()).or_default();
        deletion.is_orphaning |= parent.has_finalizer("orphan");
        deletion
    }

    pub fn has(&self, parent: &Object) -> bool {
        self.known.contains_key(&*parent.uid())
    }

    pub fn end(&mut self, parent: &Object) {
        self.ended.push_back(parent.uid().into());
        if self.ended.len() > MAX_ENDED {
            self.ended.pop_front().iter().for_each(|uid| _ = self.known.remove(uid));
        }
    }
}

/// The children are listed live, since a cache may lack the latest. Returns why the finalizer stays, if it does.
pub async fn finalize(
    execution: &mut Execution<'_>,
    planner: &Planner,
    parent: &Object,
    is_orphaning: bool,
) -> Result<(), String> {
    let labels = parent_label(&planner.controller, parent.key());
    let why = if is_orphaning { "its parent was deleted with its children orphaned" } else { "its parent was deleted" };
    for kind in planner.kinds.iter().filter(|kind| kind.grant.cache.phase() != Phase::Missing) {
        let cache = &kind.grant.cache;
        for namespace in namespaces(cache) {
            let listed = execution.api.list(&Collection::of(cache), namespace, &labels).await;
            let listed = listed
                .map_err(|error| format!("cannot list the children of the kind {}: {error}", cache.resource.kind))?;
            for prune in listed.into_iter().filter_map(|child| planner.prune(parent, child, kind)) {
                execution.prune(&Prune { only_unmarks: prune.only_unmarks || is_orphaning, ..prune }, why).await;
            }
        }
    }
    if execution.report.failure(parent).is_none() {
        execution.remove_finalizer(&Collection::of(&planner.parents), parent, &planner.controller).await;
    }
    execution.report.failure(parent).map_or(Ok(()), Err)
}

fn namespaces(cache: &Cache) -> Vec<Option<&str>> {
    match &cache.resource.namespaces {
        names if names.is_empty() || cache.scope() == Some(Scope::Cluster) => vec![None],
        names => names.iter().map(|name| Some(name.as_str())).collect(),
    }
}
