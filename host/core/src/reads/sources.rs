//! The caches that a controller's reconciler may read, and which of them answer one read.

use std::convert::Infallible;
use std::sync::Arc;

use smallvec::SmallVec;

use super::read::{KindId, Read, ReadError, Target};
use crate::cache::{Cache, Grant, IndexUser, ReadDenied};
use crate::object::{Object, Path, Resource, Scope, kinds};

#[derive(Clone, Default)]
pub struct Wiring {
    /// The `for` cache comes first. A cache may come more than once.
    pub sources: Vec<Grant>,
    /// The ids of the caches that have a watch whose mapper asks for readers.
    pub waking: Vec<u64>,
    pub ignore_own_writes: bool,
}

/// The caches that answer one read, the one that keeps most of each object first.
pub(super) type Consulted = SmallVec<[Grant; 2]>;

/// Which caches answer a read.
#[derive(Clone, Copy)]
pub(super) enum Answerer {
    /// All that hold the paths which it names.
    Any,
    /// Those that would answer a read of whole objects.
    Fullest,
    /// The `for` cache alone.
    Targets,
}

pub(super) fn kind_of(cache: &Cache) -> KindId {
    KindId::of(&cache.resource.api_version, &cache.resource.kind)
}

impl Wiring {
    pub(super) fn without_repeats(mut self) -> Self {
        let mut known = hashbrown::HashSet::new();
        self.sources.retain(|grant| known.insert(grant.cache.id));
        self
    }

    /// The caches of a kind, in any version.
    pub(super) fn caches_of(&self, kind: KindId) -> impl Iterator<Item = &Arc<Cache>> {
        self.sources.iter().map(|grant| &grant.cache).filter(move |cache| kind_of(cache) == kind)
    }

    pub(super) fn wakes(&self, cache: &Cache) -> bool {
        self.waking.contains(&cache.id)
    }

    /// All that a recorded read of `kind` depends on. A read that was made under another outline must be made again.
    pub(super) fn outline(&self, kind: KindId) -> Vec<(u64, bool)> {
        let is_alone = self.caches_of(kind).count() == 1;
        let mut outline = Vec::from_iter(self.caches_of(kind).map(|cache| (cache.id, !is_alone && self.wakes(cache))));
        outline.sort_unstable();
        outline
    }

    pub(super) fn answering(&self, read: &mut Read, answerer: Answerer) -> Result<Consulted, ReadError> {
        match answerer {
            Answerer::Any => self.consult(read),
            Answerer::Targets => Ok(self.sources.iter().take(1).cloned().collect()),
            Answerer::Fullest => {
                let paths = read.paths.take();
                let consulted = self.consult(read);
                read.paths = paths;
                consulted
            }
        }
    }

    /// Every cache of the kind that can answer, since selectors may split it among several.
    pub(super) fn consult(&self, read: &mut Read) -> Result<Consulted, ReadError> {
        let of_kind = |grant: &&Grant| grant.cache.resource.is(&read.api_version, &read.kind);
        let mut grants = Consulted::from_iter(self.sources.iter().filter(of_kind).cloned());
        if read.namespace().is_some() && grants.iter().any(|grant| grant.cache.scope() == Some(Scope::Cluster)) {
            read.remove_namespace();
        }
        grants.retain(|grant| grant.cache.resource.covers_namespace(read.namespace()));
        if grants.is_empty() {
            return Err(ReadError::NotGranted);
        } else if grants.iter().any(|grant| can_answer(&grant.cache.resource, read)) {
            grants.retain(|grant| can_answer(&grant.cache.resource, read));
        } else if !read.takes_any_cache {
            return Err(ReadError::Partial);
        }
        grants.sort_by_key(|grant| !holds_all(&grant.cache.resource, read));
        Ok(grants)
    }
}

fn can_answer(resource: &Resource, read: &Read) -> bool {
    let drops_secret_data =
        || kinds::is_secret(&read.api_version, &read.kind) && resource.drop.iter().any(|path| path.overlaps("/data"));
    let lacks = |path: &Path| resource.lacks(path);
    !read.condition_paths().any(lacks)
        && match &read.paths {
            None => !resource.metadata_only && !drops_secret_data(),
            Some(paths) => !paths.iter().any(lacks),
        }
}

fn holds_all(resource: &Resource, read: &Read) -> bool {
    read.paths.as_ref().map_or(resource.is_whole(), |paths| paths.iter().all(|path| resource.holds(path)))
}

/// The objects by namespace and name. Of two states of one, the fuller is taken, and else the newer.
pub(super) fn answer(read: &Read, consulted: &Consulted, user: &IndexUser) -> Result<Vec<Object>, ReadError> {
    let mut found = Vec::new();
    for grant in consulted {
        grant.check_readable(read.namespace()).map_err(|denied| match denied {
            ReadDenied::NotGranted => ReadError::NotGranted,
            ReadDenied::KindMissing => ReadError::KindMissing,
            ReadDenied::Unavailable => ReadError::Unavailable,
        })?;
        let objects = match &read.target {
            Target::Get(key) => Vec::from_iter(grant.cache.get(key)),
            Target::List(query) => {
                let Ok(objects) = grant.cache.search(query, user).finish(|| Ok::<_, Infallible>(()));
                objects
            }
        };
        if consulted.len() == 1 {
            return Ok(objects);
        }
        let is_full = holds_all(&grant.cache.resource, read);
        found.extend(objects.into_iter().map(|object| ((is_full, object.version_number()), object)));
    }
    found.sort_by(|(rank, a), (other_rank, b)| a.key().cmp(b.key()).then(other_rank.cmp(rank)));
    found.dedup_by(|(_, a), (_, b)| a.key() == b.key());
    Ok(found.into_iter().map(|(_, object)| object).collect())
}
