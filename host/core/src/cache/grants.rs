//! The caches that one use of a plugin may read.

use std::sync::Arc;

use super::{Cache, Phase};
use crate::object::Scope;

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
    /// Whether whoever holds this grant can start. A forbidden namespace does not keep the others waiting.
    pub fn is_settled(&self) -> bool {
        self.check_phase() != Err(ReadDenied::Unavailable)
    }

    /// Checks that `namespace` can be read, or with `None` all of the cache. A partial cache gives no answer.
    pub fn check_readable(&self, namespace: Option<&str>) -> Result<(), ReadDenied> {
        self.check_phase()?;
        if self.cache.lacks(namespace) { Err(ReadDenied::Unavailable) } else { Ok(()) }
    }

    fn check_phase(&self) -> Result<(), ReadDenied> {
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
    let covers = |cache: &Cache| {
        cache.resource.is(api_version, kind)
            && (cache.resource.covers_namespace(namespace) || cache.scope() == Some(Scope::Cluster))
    };
    grants.iter().find(|grant| covers(&grant.cache)).ok_or(ReadDenied::NotGranted)
}
