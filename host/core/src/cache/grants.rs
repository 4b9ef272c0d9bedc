//! The caches that one use of a plugin may read.

use std::sync::Arc;

use super::{Cache, Phase};

#[derive(Clone)]
pub struct Grant {
    pub cache: Arc<Cache>,
    pub optional: bool,
}

/// Why a read has no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadDenied {
    NotGranted,
    KindMissing,
    Unavailable,
}

impl Grant {
    /// Whether whoever holds this grant can start.
    pub fn is_settled(&self) -> bool {
        self.open() != Err(ReadDenied::Unavailable)
    }

    /// Checks that the cache can be read. It fails until the cache has synced, since a partial one gives wrong answers.
    pub fn open(&self) -> Result<(), ReadDenied> {
        match self.cache.phase() {
            Phase::Synced => Ok(()),
            Phase::Missing if self.optional => Err(ReadDenied::KindMissing),
            Phase::Missing | Phase::Listing => Err(ReadDenied::Unavailable),
        }
    }
}

impl PartialEq for Grant {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.cache, &other.cache) && self.optional == other.optional
    }
}

/// The grant that covers a kind in a namespace.
pub fn granted<'a>(
    grants: &'a [Grant],
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
) -> Result<&'a Grant, ReadDenied> {
    let covers = |cache: &Cache| cache.resource.is(api_version, kind) && cache.resource.covers_namespace(namespace);
    grants.iter().find(|grant| covers(&grant.cache)).ok_or(ReadDenied::NotGranted)
}
