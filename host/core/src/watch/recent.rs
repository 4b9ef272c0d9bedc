//! A watch's latest live events, whole.
//!
//! Initial lists, sweeps and resyncs stay out: the cache still has their objects, and one sweep would push out every
//! event that a catch-up or `explain` needs.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::event::Event;

const MAX_EVENTS: usize = 1000;
const MAX_BYTES: usize = 16 << 20;
/// What may have been pushed out, and still wait for [`Recent::release`].
const MAX_SPENT_EVENTS: usize = 256;
const MAX_SPENT_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Recent(Mutex<Both>);

#[derive(Default)]
struct Both {
    kept: Events,
    spent: Events,
}

/// Oldest first, each with its size, so that pushing one out does not touch its objects.
#[derive(Default)]
struct Events {
    events: VecDeque<(Event, usize)>,
    bytes: usize,
}

impl Events {
    fn push(&mut self, sized: (Event, usize)) {
        self.bytes += sized.1;
        self.events.push_back(sized);
    }

    fn pop_beyond(&mut self, events: usize, bytes: usize) -> Option<(Event, usize)> {
        let is_beyond = self.events.len() > events || self.bytes > bytes;
        self.events.pop_front_if(|_| is_beyond).inspect(|(_, size)| self.bytes -= size)
    }
}

impl Recent {
    pub fn push(&self, event: Event) {
        let (size, Both { kept, spent }) = (event.size(), &mut *self.0.lock());
        kept.push((event, size));
        while let Some(oldest) = kept.pop_beyond(MAX_EVENTS, MAX_BYTES) {
            spent.push(oldest);
        }
        while spent.pop_beyond(MAX_SPENT_EVENTS, MAX_SPENT_BYTES).is_some() {}
    }

    /// Frees what was pushed out. The informer calls it: memory is cheapest to free on the thread that took it, and
    /// that is about to take more.
    pub fn release(&self) {
        let spent = std::mem::take(&mut self.0.lock().spent);
        // Outside the lock, which the runner takes for each event.
        drop(spent);
    }

    /// Oldest first.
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
        for (size, kept, spent) in [(1, MAX_EVENTS, MAX_SPENT_EVENTS), (1_000_000, 16, 2)] {
            let recent = filled(3000, size);
            let ids = || Vec::from_iter(recent.to_vec().iter().map(|event| event.id as usize));
            assert_eq!((ids(), recent.0.lock().spent.events.len()), (Vec::from_iter(3000 - kept..3000), spent));
            recent.release();
            assert_eq!((ids().len(), recent.0.lock().spent.events.len()), (kept, 0));
        }
    }
}
