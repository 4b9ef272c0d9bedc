//! The logic of the `policyset-diff` and `placement-decision` plugins.

use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher::Event;

use crate::history::History;
use crate::kinds::{
    CLUSTER_GROUP, POLICY_GROUP, PlacementBinding, PlacementDecision, Policy, PolicySet, PolicySetSpec,
};

const PLACEMENT_LABEL: &str = "cluster.open-cluster-management.io/placement";
/// Up to this many names are looked for by a scan, which is cheaper than building a set.
const SMALL_EDIT: usize = 8;

/// Maps a PolicySet to the policies that joined or left it, or whose exclusions changed.
pub fn policyset_diff() -> impl FnMut(Event<PolicySet>) -> Vec<ObjectRef<Policy>> {
    let mut history = History::new(|set: PolicySet| set.spec);
    move |event| {
        let mut requests = Vec::new();
        history.apply(event, |namespace, old, new| {
            let names = match (old, new) {
                (Some(old), Some(new)) => changed_policies(old, new),
                _ => old.or(new).into_iter().flat_map(|spec| &spec.policies).collect(),
            };
            requests.extend(names.into_iter().map(|name| ObjectRef::new(name).within(namespace)));
        });
        requests
    }
}

fn changed_policies<'a>(old: &'a PolicySetSpec, new: &'a PolicySetSpec) -> Vec<&'a String> {
    let (before, after) = (&old.policies, &new.policies);
    let head = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let tail = before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let mut names = Vec::new();
    for (one, other) in [(old, new), (new, old)] {
        let edited = &one.policies[head..one.policies.len() - tail];
        if edited.len() <= SMALL_EDIT {
            names.extend(edited.iter().filter(|name| !other.policies.contains(name)));
        } else {
            let others: HashSet<_> = other.policies.iter().collect();
            names.extend(edited.iter().filter(|name| !others.contains(name)));
        }
        names.extend(one.exclusions.iter().filter(|it| !other.exclusions.contains(it)).map(|it| &it.policy_name));
    }
    names
}

/// The names of the PolicySets that are bound to each Placement, by namespace and then by Placement.
#[derive(Clone, Default)]
pub struct Bound(Arc<Mutex<HashMap<String, Placements>>>);

type Placements = HashMap<String, Vec<String>>;

impl Bound {
    /// Keeps the index up to date. A binding's change wakes nothing.
    pub fn indexer(self) -> impl FnMut(Event<PlacementBinding>) -> Vec<ObjectRef<PolicySet>> {
        let mut history = History::new(|binding: PlacementBinding| {
            let placement = binding.placement_ref;
            let sets = binding.subjects.into_iter().filter(|it| it.api_group == POLICY_GROUP && it.kind == "PolicySet");
            (placement.api_group == CLUSTER_GROUP && placement.kind == "Placement")
                .then(|| (placement.name, sets.map(|set| set.name).collect::<Vec<_>>()))
        });
        move |event| {
            history.apply(event, |namespace, old, new| {
                let mut index = self.0.lock().expect("no holder panics");
                let placements = index.entry(namespace.to_owned()).or_default();
                if let Some(Some((placement, sets))) = old
                    && let Some(bound) = placements.get_mut(placement)
                {
                    for set in sets {
                        if let Some(place) = bound.iter().position(|name| name == set) {
                            bound.swap_remove(place);
                        }
                    }
                }
                if let Some(Some((placement, sets))) = new {
                    placements.entry(placement.clone()).or_default().extend_from_slice(sets);
                }
            });
            Vec::new()
        }
    }

    /// Maps a PlacementDecision to the PolicySets that are bound to its old or its new Placement.
    pub fn mapper(self) -> impl FnMut(Event<PlacementDecision>) -> Vec<ObjectRef<PolicySet>> {
        let mut history = History::new(|decision: PlacementDecision| decision.metadata.labels?.remove(PLACEMENT_LABEL));
        move |event| {
            let mut requests = Vec::new();
            history.apply(event, |namespace, old, new| {
                let index = self.0.lock().expect("no holder panics");
                let placements = [new, old.filter(|_| old != new)].into_iter().flatten().flatten();
                let sets = placements.filter_map(|placement| index.get(namespace)?.get(placement)).flatten();
                requests.extend(sets.map(|name| ObjectRef::new(name).within(namespace)));
            });
            requests
        }
    }
}
