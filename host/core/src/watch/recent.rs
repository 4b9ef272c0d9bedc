//! A watch's latest live events, with their objects.
//!
//! Initial lists, sweeps and resyncs stay out: the cache still has their objects, and one sweep would push out every
//! event that a catch-up or `explain` needs.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::event::Event;

const MAX_EVENTS: usize = 1000;
const MAX_BYTES: usize = 16 << 20;
/// The limits on evicted events that wait for [`Recent::release`] to free them.
const MAX_EVICTED_EVENTS: usize = 256;
const MAX_EVICTED_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Recent(Mutex<Buffers>);

#[derive(Default)]
struct Buffers {
    kept: Events,
    evicted: Events,
}

/// Events, oldest first. Each is stored with its size, so that evicting it does not touch its objects.
#[derive(Default)]
struct Events {
    events: VecDeque<(Event, usize)>,
    bytes: usize,
}

impl Events {
    fn push(&mut self, (event, size): (Event, usize)) {
        self.bytes += size;
        self.events.push_back((event, size));
    }

    fn pop_beyond(&mut self, events: usize, bytes: usize) -> Option<(Event, usize)> {
        let is_beyond = self.events.len() > events || self.bytes > bytes;
        self.events.pop_front_if(|_| is_beyond).inspect(|(_, size)| self.bytes -= size)
    }
}

impl Recent {
    pub fn push(&self, event: Event) {
        let size = event.size();
        let Buffers { kept, evicted } = &mut *self.0.lock();
        kept.push((event, size));
        while let Some(oldest) = kept.pop_beyond(MAX_EVENTS, MAX_BYTES) {
            evicted.push(oldest);
        }
        while evicted.pop_beyond(MAX_EVICTED_EVENTS, MAX_EVICTED_BYTES).is_some() {}
    }

    /// Frees the evicted events. The informer calls this, because memory is cheapest to free on the thread that
    /// allocated it, and that thread is about to allocate more.
    pub fn release(&self) {
        let evicted = std::mem::take(&mut self.0.lock().evicted);
        // They are freed outside the lock, which the runner takes for each event.
        drop(evicted);
    }

    /// The kept events, oldest first.
    pub fn to_vec(&self) -> Vec<Event> {
        self.0.lock().kept.events.iter().map(|(event, _)| event.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Occasion;
    use crate::object::tests::widget;
    use crate::time::Moment;

    /// Pushes events with the ids from 0, whose objects have about `size` bytes.
    fn filled(count: u64, size: usize) -> Recent {
        let (recent, object) = (Recent::default(), widget("a/x", 1, serde_json::json!({"spec": "x".repeat(size)})));
        (0..count).for_each(|id| recent.push(Event::from_cache(id, Occasion::Live, object.clone(), 0, Moment::now())));
        recent
    }

    #[test]
    fn what_is_pushed_out_is_never_shown_and_is_bounded_while_it_waits_to_be_freed() {
        for (size, kept, evicted) in [(1, MAX_EVENTS, MAX_EVICTED_EVENTS), (1_000_000, 16, 2)] {
            let recent = filled(3000, size);
            let ids = || Vec::from_iter(recent.to_vec().iter().map(|event| event.id as usize));
            assert_eq!((ids(), recent.0.lock().evicted.events.len()), (Vec::from_iter(3000 - kept..3000), evicted));
            recent.release();
            assert_eq!((ids().len(), recent.0.lock().evicted.events.len()), (kept, 0));
        }
    }
}
