//! Finds the object that somebody means, who types it as kubectl takes it.

use std::collections::{BTreeMap, BTreeSet};

use kube_rewire_core::cache::Cache;
use kube_rewire_core::journal::Journal;
use kube_rewire_core::object::{Key, Scope, kinds};
use kube_rewire_core::time::Moment;

/// The kind that `word` names among `caches`: in any case, as a plural or by a short name, and perhaps with its group.
pub fn kind<'a>(word: &str, caches: &[&'a Cache]) -> Option<&'a str> {
    let (name, group) = word.split_once('.').map_or((word, None), |(name, group)| (name, Some(group)));
    let in_group = || {
        caches
            .iter()
            .copied()
            .filter(|cache| group.is_none_or(|group| group == kinds::group(&cache.resource.api_version)))
    };
    let is_alias = |cache: &&Cache| {
        let mut aliases = cache.short_names.lock().clone();
        aliases.extend(cache.plural.lock().clone());
        let kind = &cache.resource.kind;
        aliases.extend([format!("{kind}s"), format!("{kind}es"), format!("{}ies", kind.trim_end_matches('y'))]);
        aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name))
    };
    let exact = in_group().find(|cache| cache.resource.kind.eq_ignore_ascii_case(name));
    exact.or_else(|| in_group().find(is_alias)).map(|cache| cache.resource.kind.as_str())
}

/// The objects that `key` may mean, if it lacks the namespace that its kind has: those cached, and those on record.
pub fn namesakes(key: &Key, kind: &str, caches: &[&Cache], journal: &Journal) -> BTreeSet<Key> {
    let of_kind = caches.iter().filter(|cache| cache.resource.kind == kind && cache.scope() == Some(Scope::Namespaced));
    let distinct = BTreeMap::from_iter(of_kind.map(|cache| (cache.id, cache)));
    if key.namespace().is_some() || distinct.is_empty() {
        return BTreeSet::new();
    }
    let listings = Vec::from_iter(distinct.values().map(|cache| cache.snapshot(usize::MAX, Moment::now())));
    let cached = listings.iter().flat_map(|listing| listing.objects()).map(|cached| cached.key());
    let cached = cached.filter(|other| other.name() == key.name()).cloned();
    let has_name = |object: &str| object.split_once('/').is_some_and(|(_, name)| name == key.name());
    let recorded = journal.decisions(0, |info, object| info.kind == kind && has_name(object));
    cached.chain(recorded.into_iter().map(|entry| entry.summary.object)).collect()
}
