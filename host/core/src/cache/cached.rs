//! An object as a cache holds it: plain, or compressed while it is cold.

use crate::object::{Key, Object, Packed};

#[derive(Clone)]
pub enum Cached {
    Plain(Object),
    Packed(Packed),
}

impl Cached {
    pub fn key(&self) -> &Key {
        match self {
            Self::Plain(object) => object.key(),
            Self::Packed(packed) => packed.key(),
        }
    }

    /// The length of its JSON.
    pub fn size(&self) -> usize {
        match self {
            Self::Plain(object) => object.text().len(),
            Self::Packed(packed) => packed.size(),
        }
    }

    /// The object, for one use. A compressed one stays compressed.
    pub fn to_object(&self) -> Object {
        match self {
            Self::Plain(object) => object.clone(),
            Self::Packed(packed) => packed.peek(),
        }
    }

    /// Whether both are clones of one state.
    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Plain(mine), Self::Plain(theirs)) => mine.is(theirs),
            (Self::Packed(mine), Self::Packed(theirs)) => mine.is(theirs),
            _ => false,
        }
    }
}
