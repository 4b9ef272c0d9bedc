//! The mappers that find objects in the cache.
