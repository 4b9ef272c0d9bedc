//! What a store has in one slot: an object, and whether that is in use.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::Cached;
use crate::object::{Object, Packer};

/// There is nothing to compress: the slot is empty, or holds compressed bytes alone, or those would save nothing.
const COLD: u8 = 0;
/// It holds a plain object that nobody has changed or read since the last round of cooling.
const IDLE: u8 = 1;
const USED: u8 = 2;
/// So many gets in one round leave an object compressed. A first sync gets each object a few times, and then no more.
const PASSING_GETS: u8 = 8;

#[derive(Default)]
pub struct Entry {
    cached: Option<Cached>,
    warmth: AtomicU8,
    gets: AtomicU8,
    /// Set when a list begins, and cleared when the list brings the object.
    pub unconfirmed: bool,
}

impl Entry {
    /// What it holds. To look at that is no use of it.
    pub fn cached(&self) -> Option<&Cached> {
        self.cached.as_ref()
    }

    /// The object, which now counts as in use.
    pub fn read(&self) -> Option<&Object> {
        let cached = self.cached.as_ref()?;
        // Readers on several cores must not keep writing to one cache line.
        if self.warmth.load(Relaxed) != USED {
            self.warmth.store(USED, Relaxed);
        }
        Some(match cached {
            Cached::Plain(object) => object,
            Cached::Packed(packed) => packed.open(),
        })
    }

    /// As [`Self::read`], but a compressed object counts as in use only once it is got often.
    pub fn get(&self) -> Option<Object> {
        match &self.cached {
            Some(Cached::Packed(packed))
                if self.warmth.load(Relaxed) == COLD && self.gets.fetch_add(1, Relaxed) < PASSING_GETS =>
            {
                Some(packed.peek())
            }
            _ => self.read().cloned(),
        }
    }

    pub fn set(&mut self, object: Option<&Object>) {
        self.cached = object.cloned().map(Cached::Plain);
        *self.warmth.get_mut() = if object.is_some() { USED } else { COLD };
    }

    /// The size of the plain JSON that compressing may free, and whether that was used since the last call.
    pub fn take_use(&mut self) -> Option<(usize, bool)> {
        *self.gets.get_mut() = 0;
        let warmth = self.warmth.get_mut();
        let was = std::mem::replace(warmth, IDLE.min(*warmth));
        self.cached.as_ref().filter(|_| was != COLD).map(|cached| (cached.size(), was == USED))
    }

    pub fn compress(&mut self, packer: &mut Packer) {
        *self.warmth.get_mut() = COLD;
        let packed = match &self.cached {
            Some(Cached::Plain(object)) => packer.pack(object),
            Some(Cached::Packed(packed)) => Some(packed.closed()),
            None => None,
        };
        if let Some(packed) = packed {
            self.cached = Some(Cached::Packed(packed));
        }
    }
}
