//! A watch's latest live events, whole.
//!
//! Initial lists, sweeps and resyncs stay out: the cache still has their objects, and one sweep would push out every
//! event that a catch-up or `explain` needs.

use std::collections::VecDeque;

use crate::event::Event;

const MAX_EVENTS: usize = 1000;
const MAX_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct Recent {
    events: VecDeque<Event>,
    bytes: usize,
}

impl Recent {
    pub fn push(&mut self, event: Event) {
        self.bytes += event.size();
        self.events.push_back(event);
        while self.events.len() > MAX_EVENTS || self.bytes > MAX_BYTES {
            self.bytes -= self.events.pop_front().map_or(0, |oldest| oldest.size());
        }
    }

    /// Oldest first.
    pub fn to_vec(&self) -> Vec<Event> {
        self.events.iter().cloned().collect()
    }
}
