//! Searches in reverse: from an object to the cached objects that select it or refer to it.

use std::time::Duration;

use super::Cache;
use super::index::{Content, Index, IndexUser, Reach};
use super::query::{Candidates, wants_index};
use super::slots::Slots;
use super::store::Store;
use super::{references, selectors};
use crate::object::{Object, Path};

/// The most edges of a trie of selectors that one search tries, under the cache's lock. Past that it scans, outside it.
const MAX_EDGES: usize = 100_000;

/// A search for the objects that point at `target`.
pub struct Referrers {
    pub target: Object,
    /// Where a referrer has its links.
    pub path: Path,
    pub link: Link,
    /// The referrers' namespace. `None` means all.
    pub namespace: Option<String>,
}

/// How a referrer points at its targets.
#[derive(Clone, Copy)]
pub enum Link {
    /// With a label selector. `empty_selects` says whether one with no requirement matches all labels, or none.
    Selector { empty_selects: bool },
    /// With a `{name, namespace?, kind?}`.
    Reference,
}

impl Referrers {
    fn content(&self) -> Content<&Path> {
        match self.link {
            Link::Selector { .. } => Content::Selectors(&self.path),
            Link::Reference => Content::References(&self.path),
        }
    }

    fn includes(&self, object: &Object) -> bool {
        let is_linked = || match self.link {
            Link::Selector { empty_selects } => selectors::selects(object, &self.path, &self.target, empty_selects),
            Link::Reference => references::refers_to(object, &self.path, &self.target),
        };
        (self.namespace.is_none() || self.namespace.as_deref() == object.key().namespace()) && is_linked()
    }

    /// The sets that hold each referrer, if the index can tell. They may overlap.
    pub(super) fn sets<'a>(&self, slots: impl Fn(&str) -> Option<&'a Slots>) -> Option<Vec<&'a Slots>> {
        match self.link {
            Link::Selector { empty_selects } => selectors::candidates(&self.target, empty_selects, MAX_EDGES, slots),
            Link::Reference => Some(references::referrers(&self.target, slots)),
        }
    }

    fn narrow(&self, store: &Store, index: &Index) -> Option<Vec<Object>> {
        let mut slots = Vec::new();
        for set in self.sets(|term| index.slots(self.namespace.as_deref(), term))? {
            set.for_each(|slot| slots.push(slot));
        }
        slots.sort_unstable();
        slots.dedup();
        Some(slots.into_iter().filter_map(|slot| store.at(slot).cloned()).collect())
    }
}

impl Cache {
    /// Starts a search for referrers, and indexes its path on the first use.
    pub fn referrers<'a>(
        &self,
        search: &'a Referrers,
        user: &IndexUser,
    ) -> Candidates<impl Fn(&Object) -> bool + use<'a>> {
        let content = search.content();
        let reach = Reach::of(search.namespace.as_deref());
        let mut indexing = Duration::ZERO;
        let mut state = self.state.read();
        while wants_index(&state.store, content, reach) {
            drop(state);
            indexing += self.ensure_index(content, reach, user);
            state = self.state.read();
        }
        let index = state.store.index(content, reach).inspect(|index| index.add_user(user));
        if index.is_none() {
            self.warn_of_scan(&search.path);
        }
        let narrowed = index.and_then(|index| search.narrow(&state.store, index));
        let is_exact = narrowed.is_some() && matches!(search.link, Link::Reference);
        let objects = narrowed.unwrap_or_else(|| state.store.objects().cloned().collect());
        Candidates { objects, matches: move |object: &Object| is_exact || search.includes(object), indexing }
    }
}

#[cfg(test)]
mod tests;
