//! Finds the stale keys: an answer that they read has changed, and no run is on its way.

use std::sync::Arc;
use std::time::Instant;

use super::{ActiveWatch, Controller};
use crate::object::{Key, kinds};
use crate::policy::PolicyInfo;
use crate::reads::ChangedObject;

pub struct StaleKey {
    pub key: Key,
    pub because: Vec<Because>,
}

pub struct Because {
    pub change: ChangedObject,
    pub why: Why,
}

/// Why a change did not wake a key.
pub enum Why {
    /// No watch's informer holds the object.
    Unwatched,
    /// This top-level predicate of this watch dropped the event.
    Dropped(Arc<PolicyInfo>, usize),
    /// The mappers of these watches gave other keys.
    NotMapped(Vec<String>),
}

impl Controller {
    /// The stale keys, in order. It follows an event's way, so that one which moves on meanwhile is not overlooked.
    pub fn stale_keys(&self, now: Instant) -> Vec<StaleKey> {
        let reads = &self.downstream.reads;
        let mut changed = reads.changes();
        if changed.is_empty() {
            return Vec::new();
        }
        let watches = self.watches();
        // Reading a cache waits for its writer, which may have told the read sets of an event and not yet a watch.
        let mapped_until = |active: &ActiveWatch| (active.watch.cache.phase(), active.watch.mapped_until()).1;
        let mapped_until = Vec::from_iter(watches.iter().map(mapped_until));
        for key in &mut changed {
            key.objects.retain(|change| {
                let is_done = |(active, until): (&ActiveWatch, &u64)| {
                    !is_of_kind(active, change) || change.event < *until && !lags(active, change)
                };
                watches.iter().zip(&mapped_until).all(is_done)
            });
        }
        changed.retain(|key| !key.objects.is_empty());
        let first_event = |objects: &[ChangedObject]| objects.iter().map(|change| change.event).min().unwrap_or(0);
        self.downstream.queue.retain_idle(&mut changed, |it| (&it.key, first_event(&it.objects)), now);
        reads.retain_not_run_since(&mut changed);

        changed.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        let because = |change: ChangedObject| Because { why: why(&watches, &change), change };
        let stale = changed.into_iter().map(|it| (it.key, it.objects.into_iter().map(because).collect()));
        stale.map(|(key, because)| StaleKey { key, because }).collect()
    }
}

fn is_of_kind(active: &ActiveWatch, change: &ChangedObject) -> bool {
    let resource = &active.watch.cache.resource;
    resource.kind == change.kind && kinds::group(&resource.api_version) == kinds::group(&change.api_version)
}

/// Whether the watch has another informer, which still holds an older state of the object.
fn lags(active: &ActiveWatch, change: &ChangedObject) -> bool {
    let cached = active.watch.cache.get(&change.object).and_then(|object| object.version_number());
    active.watch.cache.id != change.cache && cached.zip(change.version).is_some_and(|(has, is): (u64, u64)| has < is)
}

fn why(watches: &[ActiveWatch], change: &ChangedObject) -> Why {
    if let Some((info, predicate)) = change.dropped_by.get() {
        return Why::Dropped(info.clone(), *predicate);
    }
    let holds = |active: &&ActiveWatch| {
        let cache = &active.watch.cache;
        let takes_all = !cache.resource.has_selector() && cache.resource.covers_namespace(change.object.namespace());
        is_of_kind(active, change) && (cache.id == change.cache || takes_all || cache.get(&change.object).is_some())
    };
    let names = Vec::from_iter(watches.iter().filter(holds).map(|active| active.watch.name.clone()));
    if names.is_empty() { Why::Unwatched } else { Why::NotMapped(names) }
}
