//! A set of slot numbers. Most strings in an index are in one object or a few, and those sets take no allocation.

use hashbrown::HashSet;
use smallvec::SmallVec;

const FEW: usize = 4;

pub enum Slots {
    Few(SmallVec<[u32; FEW]>),
    Many(Box<HashSet<u32>>),
}

impl Default for Slots {
    fn default() -> Self {
        Self::Few(SmallVec::new())
    }
}

impl Slots {
    pub fn len(&self) -> usize {
        match self {
            Self::Few(few) => few.len(),
            Self::Many(many) => many.len(),
        }
    }

    pub fn contains(&self, slot: u32) -> bool {
        match self {
            Self::Few(few) => few.contains(&slot),
            Self::Many(many) => many.contains(&slot),
        }
    }

    /// Visits the slots in no particular order.
    pub fn for_each(&self, visit: impl FnMut(u32)) {
        match self {
            Self::Few(few) => few.iter().copied().for_each(visit),
            Self::Many(many) => many.iter().copied().for_each(visit),
        }
    }

    pub fn insert(&mut self, slot: u32) {
        match self {
            Self::Few(few) if few.contains(&slot) => {}
            Self::Few(few) if few.len() < FEW => few.push(slot),
            Self::Few(few) => *self = Self::Many(Box::new(few.iter().copied().chain([slot]).collect())),
            Self::Many(many) => _ = many.insert(slot),
        }
    }

    /// Returns whether the set held `slot`.
    pub fn remove(&mut self, slot: u32) -> bool {
        match self {
            Self::Few(few) => few.iter().position(|other| *other == slot).map(|at| few.swap_remove(at)).is_some(),
            Self::Many(many) => many.remove(&slot),
        }
    }
}
