//! `find`: narrows by indexes under the cache's lock, and does the rest outside it.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use smallvec::{SmallVec, smallvec};

use super::index::{Content, Index, IndexUser, Indexed, Reach};
use super::slots::Slots;
use super::store::Store;
use super::{Cache, Cached};
use crate::object::selector::{Requirement, SelectorError, Test, requirements, retain};
use crate::object::{FieldSelector, Object, Path, PathError, Selector};

/// The most path indexes that one cache has. Further paths are scanned, at the reader's cost.
const MAX_INDEXED_PATHS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Query {
    pub namespace: Option<String>,
    pub labels: Selector,
    /// An object must have each of these strings at its path.
    pub fields: Vec<(Path, String)>,
    pub field_selector: FieldSelector,
}

/// Why a search is malformed.
#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error(transparent)]
    Path(#[from] PathError),
    #[error(transparent)]
    Selector(#[from] SelectorError),
}

/// An object must have one of these terms in that index.
type Condition<'a> = (Indexed<&'a Path>, SmallVec<[Cow<'a, str>; 1]>);

/// The slots that meet a condition. Its sets are disjoint, since a label has one value.
type Postings<'a> = SmallVec<[&'a Slots; 1]>;

impl Query {
    pub fn parse(namespace: Option<String>, labels: &str, fields: Vec<(String, String)>) -> Result<Self, QueryError> {
        let fields = fields.into_iter().map(|(path, value)| Path::parse(path).map(|path| (path, value)));
        let fields = fields.collect::<Result<_, _>>()?;
        Ok(Self { namespace, labels: labels.parse()?, fields, field_selector: FieldSelector::default() })
    }

    /// As [`Self::parse`], in this query's memory. A mapper repeats one search with other values, and then nothing is
    /// allocated.
    pub fn reparse(
        mut self,
        namespace: Option<&str>,
        labels: &str,
        fields: &[(impl AsRef<str>, impl AsRef<str>)],
    ) -> Result<Self, QueryError> {
        let same_paths = self.fields.iter().zip(fields).take_while(|(own, new)| own.0.as_str() == new.0.as_ref());
        self.fields.truncate(same_paths.count());
        self.fields.reserve_exact(fields.len() - self.fields.len());
        for (path, _) in &fields[self.fields.len()..] {
            self.fields.push((Path::parse(path.as_ref())?, String::new()));
        }
        self.fields.iter_mut().zip(fields).for_each(|((_, own), (_, value))| value.as_ref().clone_into(own));
        let namespace = namespace.map(|namespace| {
            let mut own = self.namespace.unwrap_or_default();
            namespace.clone_into(&mut own);
            own
        });
        Ok(Self { namespace, labels: labels.parse()?, fields: self.fields, field_selector: FieldSelector::default() })
    }

    /// Whether `object` meets every condition. Its namespace is not looked at.
    pub fn matches(&self, object: &Object) -> bool {
        let has = |(path, value): &(Path, String)| Indexed::Path(path).terms(object).iter().any(|term| term == value);
        self.labels.matches(|key| object.label(key))
            && self.field_selector.matches(object)
            && self.fields.iter().all(has)
    }

    /// The paths that its conditions look at, but for those of labels.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.fields.iter().map(|(path, _)| path).chain(self.field_selector.paths())
    }

    /// The conditions that hold for exactly the objects with one term in one index.
    pub fn equalities(&self) -> impl Iterator<Item = (Indexed<&Path>, Cow<'_, str>)> {
        let labels = requirements(&self.labels).iter().filter_map(|it| Some((Indexed::Labels, only_term(it)?)));
        let paths = self.fields.iter().map(|(path, value)| (Indexed::Path(path), value.into()));
        let fields = self.field_selector.equalities().map(|(path, value)| (Indexed::Selectable(path), value.into()));
        paths.chain(fields).chain(labels)
    }

    /// The query without its namespace, and without one of its [`Self::equalities`].
    pub fn without(&self, what: Indexed<&Path>, term: &str) -> Self {
        let mut rest = Self { namespace: None, ..self.clone() };
        match what {
            Indexed::Everything => {}
            Indexed::Labels => retain(&mut rest.labels, |it| only_term(it).is_none_or(|own| own != term)),
            Indexed::Path(path) => rest.fields.retain(|(own, value)| (own, value.as_str()) != (path, term)),
            Indexed::Selectable(path) => rest.field_selector.remove_equality(path, term),
        }
        rest
    }

    fn conditions(&self) -> SmallVec<[Condition<'_>; 4]> {
        let mut conditions = SmallVec::new();
        for Requirement { key, test } in requirements(&self.labels) {
            let terms = match test {
                Test::In(values) => values.iter().map(|value| format!("{key}={value}").into()).collect(),
                Test::Exists | Test::Above(_) | Test::Below(_) => smallvec![key.into()],
                Test::NotIn(_) | Test::Absent => continue,
            };
            conditions.push((Indexed::Labels, terms));
        }
        for (path, value) in &self.fields {
            conditions.push((Indexed::Path(path), smallvec![value.into()]));
        }
        for (path, value) in self.field_selector.equalities() {
            conditions.push((Indexed::Selectable(path), smallvec![value.into()]));
        }
        conditions
    }
}

fn only_term(Requirement { key, test }: &Requirement) -> Option<Cow<'_, str>> {
    match test {
        Test::In(values) if values.len() == 1 => Some(format!("{key}={}", values[0]).into()),
        Test::Exists => Some(key.into()),
        _ => None,
    }
}

/// What a search found so far: the objects that the indexes allow.
pub struct Candidates<F> {
    pub(super) objects: Vec<Object>,
    /// Checks what the indexes could not.
    pub(super) matches: F,
    /// The time spent building indexes. That is the host's one-off work, not the reader's.
    pub indexing: Duration,
}

impl<F: Fn(&Object) -> bool> Candidates<F> {
    /// The matches by namespace and name. `proceed` is asked now and then, and can end a long scan.
    pub fn finish<E>(self, mut proceed: impl FnMut() -> Result<(), E>) -> Result<Vec<Object>, E> {
        let mut found = self.objects;
        let mut kept = 0;
        for position in 0..found.len() {
            if position % 16 == 15 {
                proceed()?;
            }
            if (self.matches)(&found[position]) {
                found.swap(kept, position);
                kept += 1;
            }
        }
        found.truncate(kept);
        found.sort_unstable_by(|a, b| a.key().cmp(b.key()));
        Ok(found)
    }
}

impl Cache {
    /// Starts a search, and indexes each path on its first use.
    pub fn search<'a>(&self, query: &'a Query, user: &IndexUser) -> Candidates<impl Fn(&Object) -> bool + use<'a>> {
        let conditions = query.conditions();
        let namespace = query.namespace.as_deref();
        let reach = Reach::of(namespace);
        let mut indexing = Duration::ZERO;
        loop {
            let narrowed = narrow(&self.state.read().store, &conditions, namespace, reach, user);
            match narrowed {
                Ok((objects, unindexed)) => {
                    if let Some(path) = unindexed.first().and_then(|(what, _)| what.path()) {
                        self.warn_of_scan(path);
                    }
                    let matches = move |object: &Object| {
                        let holds =
                            |(what, wanted): &Condition<'_>| what.terms(object).iter().any(|it| wanted.contains(it));
                        query.labels.matches(|key| object.label(key))
                            && query.field_selector.matches(object)
                            && unindexed.iter().all(holds)
                    };
                    return Candidates { objects, matches, indexing };
                }
                Err(wanted) => indexing += self.ensure_index(Content::Strings(wanted), reach, user),
            }
        }
    }

    #[cold]
    pub(super) fn warn_of_scan(&self, path: &Path) {
        if self.scan_warnings.lock().admit(Instant::now()).is_some() {
            let kind = &self.resource.kind;
            let why = format_args!("the cache already has the {MAX_INDEXED_PATHS} indexes that it may");
            tracing::warn!(kind, %path, "each search of this path scans the objects, which is slow: {why}");
        }
    }

    /// Builds the index from a snapshot, so that the informer waits only while what changed since is added.
    #[cold]
    pub(super) fn ensure_index(&self, what: Content<&Path>, reach: Reach, user: &IndexUser) -> Duration {
        let state = self.state.read();
        if !wants_index(&state.store, what, reach) {
            return Duration::ZERO;
        }
        let started = Instant::now();
        let snapshot =
            Vec::from_iter((0..state.store.slot_count() as u32).map(|slot| state.store.cached(slot).cloned()));
        drop(state);
        let mut index = Index::new(what.owned(), reach);
        let object = |cached: Option<&Cached>| cached.map(Cached::to_object);
        (0..).zip(&snapshot).for_each(|(slot, cached)| index.update(slot, None, object(cached.as_ref()).as_ref()));
        index.add_user(user);
        let store = &mut self.state.write().store;
        store.drop_unused_indexes();
        if wants_index(store, what, reach) {
            for slot in 0..store.slot_count().max(snapshot.len()) as u32 {
                let then = snapshot.get(slot as usize).and_then(Option::as_ref);
                let now = store.cached(slot);
                if !then.zip(now).is_some_and(|(then, now)| then.is(now)) {
                    index.update(slot, object(then).as_ref(), object(now).as_ref());
                }
            }
            store.indexes.push(index);
        }
        started.elapsed()
    }
}

pub(super) fn wants_index(store: &Store, what: Content<&Path>, reach: Reach) -> bool {
    let paths = || store.indexes.iter().filter(|index| index.what.path().is_some() && index.is_used()).count();
    store.index(what, reach).is_none() && (what.path().is_none() || paths() < MAX_INDEXED_PATHS)
}

/// Returns the objects that the indexes allow and the conditions with no index, or `Err` with an index to build first.
fn narrow<'a>(
    store: &Store,
    conditions: &[Condition<'a>],
    namespace: Option<&str>,
    reach: Reach,
    user: &IndexUser,
) -> Result<(Vec<Object>, Vec<Condition<'a>>), Indexed<&'a Path>> {
    let mut indexed = SmallVec::<[Postings<'_>; 4]>::new();
    let mut unindexed = Vec::new();
    let index_of = |what| store.index(Content::Strings(what), reach).inspect(|index| index.add_user(user));
    for (what, terms) in conditions {
        match index_of(*what) {
            Some(index) => indexed.push(terms.iter().filter_map(|term| index.slots(namespace, term)).collect()),
            None if wants_index(store, Content::Strings(*what), reach) => return Err(*what),
            None => unindexed.push((*what, terms.clone())),
        }
    }
    if indexed.is_empty() && namespace.is_some() {
        let index = index_of(Indexed::Everything).ok_or(Indexed::Everything)?;
        indexed.push(index.slots(namespace, "").into_iter().collect());
    }
    Ok((intersect(store, &mut indexed), unindexed))
}

/// The objects that meet every condition. It walks the condition with the fewest matches, and checks the others.
fn intersect(store: &Store, conditions: &mut [Postings<'_>]) -> Vec<Object> {
    conditions.sort_unstable_by_key(|sets| sets.iter().map(|set| set.len()).sum::<usize>());
    let Some((rarest, others)) = conditions.split_first() else { return store.objects().cloned().collect() };
    let mut objects = Vec::new();
    for set in rarest {
        set.for_each(|slot| {
            if others.iter().all(|sets| sets.iter().any(|set| set.contains(slot))) {
                objects.extend(store.at(slot).cloned());
            }
        });
    }
    objects
}
