//! CEL that reads the cache.
