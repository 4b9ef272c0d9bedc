//! How large and how deep replay input may be.

/// The bounds of one object, as compact JSON.
pub(super) const MAX_OBJECT_BYTES: usize = 16 << 20;
pub(super) const MAX_OBJECT_DEPTH: usize = 256;
/// The bounds while a value is read, with room for the event and the lists around its object.
pub(super) const MAX_VALUE_BYTES: usize = MAX_OBJECT_BYTES + (64 << 10);
pub(super) const MAX_VALUE_DEPTH: usize = MAX_OBJECT_DEPTH + 8;
