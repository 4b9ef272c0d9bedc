//! One read, as a reconciler asks for it.

use std::hash::BuildHasher;

use crate::cache::Query;
use crate::object::{Key, Path, kinds};

#[derive(Clone, Debug)]
pub struct Read {
    pub api_version: String,
    pub kind: String,
    pub target: Target,
    /// The only paths that the reader gets. `None` is the whole object.
    pub paths: Option<Vec<Path>>,
    /// Whether a cache will do that keeps nothing of what is asked for, such as one of metadata alone.
    pub takes_any_cache: bool,
}

#[derive(Clone, Debug)]
pub enum Target {
    Get(Key),
    List(Query),
}

/// Why a read has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadError {
    /// No cache has the kind in that namespace.
    NotGranted,
    /// The caches of the kind lack a path that the read needs.
    Partial,
    KindMissing,
    Unavailable,
    RunIsOver,
}

/// Stands for a group and a kind, in any version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct KindId(u64);

impl KindId {
    pub fn of(api_version: &str, kind: &str) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one((kinds::group(api_version), kind)))
    }
}

impl Read {
    /// A read of whole objects.
    pub fn new(api_version: &str, kind: &str, target: Target) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), target, paths: None, takes_any_cache: false }
    }

    pub fn namespace(&self) -> Option<&str> {
        match &self.target {
            Target::Get(key) => key.namespace(),
            Target::List(query) => query.namespace.as_deref(),
        }
    }

    /// The paths that its conditions look at, but for those of labels.
    pub fn condition_paths(&self) -> impl Iterator<Item = &Path> {
        let query = if let Target::List(query) = &self.target { Some(query) } else { None };
        query.into_iter().flat_map(Query::paths)
    }

    pub(super) fn remove_namespace(&mut self) {
        match &mut self.target {
            Target::Get(key) => *key = key.without_namespace(),
            Target::List(query) => query.namespace = None,
        }
    }
}
