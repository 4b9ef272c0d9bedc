//! `find`: narrows by indexes under the cache's lock, and does the rest outside it.

use std::time::{Duration, Instant};

use hashbrown::HashSet;

use super::index::{Index, Indexed};
use super::{Cache, Store};
use crate::object::selector::Test;
use crate::object::{Object, Path, Selector};

/// Paths that one cache indexes. Further ones are scanned, at the reader's cost.
const MAX_INDEXED_PATHS: usize = 32;

#[derive(Debug, Default)]
pub struct Query {
    pub namespace: Option<String>,
    pub labels: Selector,
    /// Each asks for a string at a path.
    pub fields: Vec<(Path, String)>,
}

/// An object must have one of these terms in that index.
type Condition = (Indexed, Vec<String>);

impl Query {
    pub fn parse(namespace: Option<String>, labels: &str, fields: Vec<(String, String)>) -> Result<Self, String> {
        let fields = fields.into_iter().map(|(path, value)| Path::parse(path).map(|path| (path, value)));
        let fields = fields.collect::<Result<_, _>>().map_err(|error| error.to_string())?;
        Ok(Self { namespace, labels: labels.parse::<Selector>().map_err(|error| error.to_string())?, fields })
    }

    fn conditions(&self) -> Vec<Condition> {
        let namespace = self.namespace.iter().map(|namespace| (Indexed::Namespace, vec![namespace.clone()]));
        let labels = self.labels.requirements.iter().filter_map(|requirement| match &requirement.test {
            Test::In(values) => Some(values.iter().map(|value| format!("{}={value}", requirement.key)).collect()),
            Test::Exists | Test::Above(_) | Test::Below(_) => Some(vec![requirement.key.clone()]),
            Test::NotIn(_) | Test::Absent => None,
        });
        let fields = self.fields.iter().map(|(path, value)| (Indexed::Path(path.clone()), vec![value.clone()]));
        namespace.chain(labels.map(|terms| (Indexed::Labels, terms))).chain(fields).collect()
    }
}

/// What a search found so far: the objects that the indexes allow.
pub struct Candidates<'a> {
    objects: Vec<Object>,
    labels: &'a Selector,
    unindexed: Vec<Condition>,
    /// What building indexes took. That is the host's one-off work, not the reader's.
    pub indexing: Duration,
}

impl Candidates<'_> {
    /// The matches by namespace and name. `proceed` is asked now and then, and can end a long scan.
    pub fn finish<E>(self, mut proceed: impl FnMut() -> Result<(), E>) -> Result<Vec<Object>, E> {
        let mut found = Vec::new();
        for (count, object) in self.objects.into_iter().enumerate() {
            if count % 16 == 15 {
                proceed()?;
            }
            let holds = |(what, wanted): &Condition| what.terms(&object).iter().any(|t| wanted.iter().any(|w| w == t));
            if self.labels.matches(|key| object.label(key)) && self.unindexed.iter().all(holds) {
                found.push(object);
            }
        }
        found.sort_unstable_by(|a, b| a.key().cmp(b.key()));
        Ok(found)
    }
}

impl Cache {
    /// Starts a search, and indexes each path on its first use.
    pub fn search<'a>(&self, query: &'a Query) -> Candidates<'a> {
        let conditions = query.conditions();
        let indexing = conditions.iter().map(|(what, _)| self.ensure_index(what)).sum();
        let state = self.state.read();
        let (mut indexed, mut unindexed) = (Vec::<Vec<&HashSet<u32>>>::new(), Vec::new());
        for (what, terms) in conditions {
            match state.store.index(&what) {
                Some(index) => indexed.push(terms.iter().filter_map(|term| index.slots(term)).collect()),
                None => unindexed.push((what, terms)),
            }
        }
        indexed.sort_by_key(|sets| sets.iter().map(|set| set.len()).sum::<usize>());
        let objects = match indexed.split_first() {
            // The sets of one condition are disjoint: a label has one value.
            Some((rarest, others)) => (rarest.iter().copied().flatten())
                .filter(|slot| others.iter().all(|sets| sets.iter().any(|set| set.contains(*slot))))
                .filter_map(|slot| state.store.at(*slot).cloned())
                .collect(),
            None => state.store.objects().cloned().collect(),
        };
        Candidates { objects, labels: &query.labels, unindexed, indexing }
    }

    /// Builds the index from a snapshot, so that the informer waits only while what changed since is added.
    fn ensure_index(&self, what: &Indexed) -> Duration {
        let wanted = |store: &Store| {
            let paths = || store.indexes.iter().filter(|index| matches!(index.what, Indexed::Path(_))).count();
            store.index(what).is_none() && (!matches!(what, Indexed::Path(_)) || paths() < MAX_INDEXED_PATHS)
        };
        let (started, snapshot): (_, Vec<Option<Object>>) = match &self.state.read().store {
            store if wanted(store) => {
                (Instant::now(), (0..store.slot_count() as u32).map(|slot| store.at(slot).cloned()).collect())
            }
            _ => return Duration::ZERO,
        };
        let mut index = Index::new(what.clone());
        (0..).zip(&snapshot).for_each(|(slot, object)| index.update(slot, None, object.as_ref()));
        let store = &mut self.state.write().store;
        if wanted(store) {
            for slot in 0..store.slot_count() as u32 {
                let (then, now) = (snapshot.get(slot as usize).and_then(Option::as_ref), store.at(slot));
                if !then.zip(now).is_some_and(|(then, now)| then.is(now)) {
                    index.update(slot, then, now);
                }
            }
            store.indexes.push(index);
        }
        started.elapsed()
    }
}
