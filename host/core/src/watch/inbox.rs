//! The events and listings that wait for a watch's plugins, in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cache::Listing;
use crate::event::{Event, Occasion};
use crate::policy::Policy;
use crate::watch::OnSwap;

/// The backlog from which the informer pauses to let a fast runner catch up. It is a batch and a half, which one pause
/// can clear. Only then does a watch that has moved to its own thread run inline again.
const PAUSE_BACKLOG: usize = 96;
/// A backlog may hold this many bytes for each event that it has room for, and at least [`MIN_BACKLOG_BYTES`].
const BYTES_PER_EVENT: usize = 8 << 10;
const MIN_BACKLOG_BYTES: usize = 64 << 20;
/// A runner that takes longer than this for each event is slow, and no informer waits for it.
const FAST_EVENT: Duration = Duration::from_micros(100);

#[derive(Default)]
pub struct Inbox {
    items: VecDeque<Item>,
    /// How many of the items are live events.
    backlog: usize,
    /// The [`Event::own_size`] of the live events, and the [`Event::size`] of those that lists found.
    backlog_bytes: usize,
    found_bytes: usize,
    /// When [`Self::is_outpaced`] was last called, and how many live events were taken since.
    last_check: Option<Instant>,
    taken_since_check: u32,
    /// A pending swap. The runner takes it before any item, so that the backlog goes to the new version.
    pub swap: Option<(Arc<Policy>, OnSwap)>,
}

enum Item {
    Live(Event),
    /// It does not count toward the backlog, since no sweep could stand in for the deletes among these.
    FoundByList(Event),
    Listing {
        listing: Listing,
        begun: bool,
    },
}

impl Inbox {
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.swap.is_none()
    }

    /// Whether the backlog is long although the runner has been fast since the last call.
    pub fn is_outpaced(&mut self, now: Instant) -> bool {
        let since = self.last_check.replace(now);
        let taken = std::mem::take(&mut self.taken_since_check);
        self.backlog >= PAUSE_BACKLOG
            && since.is_some_and(|since| now.saturating_duration_since(since) < FAST_EVENT * taken)
    }

    /// Whether the backlog has reached `limit` events, or the bytes that go with them.
    pub fn is_full(&self, limit: usize) -> bool {
        self.backlog >= limit || self.backlog_bytes >= MIN_BACKLOG_BYTES.max(limit.saturating_mul(BYTES_PER_EVENT))
    }

    /// Takes an event that a list found, unless `allowance` bytes of those are waiting.
    pub fn push_found(&mut self, event: &Event, allowance: usize) -> bool {
        let has_room = self.found_bytes < allowance;
        if has_room {
            self.found_bytes += event.size();
            self.items.push_back(Item::FoundByList(event.clone()));
        }
        has_room
    }

    pub fn push(&mut self, event: Event) {
        self.backlog += 1;
        self.backlog_bytes += event.own_size();
        self.items.push_back(Item::Live(event));
    }

    /// A listing replaces one of the same occasion that has not begun, which bounds their number. One that has begun
    /// is finished, or a slow plugin would never get to the last objects.
    pub fn push_listing(&mut self, listing: Listing) {
        if listing.occasion != Occasion::Resync {
            let covered = |other: &Listing| other.occasion == listing.occasion;
            self.items.retain(|item| !matches!(item, Item::Listing { listing, begun: false } if covered(listing)));
        }
        self.items.push_back(Item::Listing { listing, begun: false });
    }

    pub fn has_listing(&self, occasion: Occasion) -> bool {
        let is_match = |item: &Item| matches!(item, Item::Listing { listing, .. } if listing.occasion == occasion);
        self.items.len() > self.backlog && self.items.iter().any(is_match)
    }

    /// The id of the next live event, or 0 if a swap or a list is ahead of it. Resyncs do not count.
    pub fn next_id(&self) -> Option<u64> {
        let id = |item: &Item| match item {
            Item::Live(event) | Item::FoundByList(event) => Some(event.id),
            Item::Listing { listing, .. } => (listing.occasion != Occasion::Resync).then_some(0),
        };
        if self.swap.is_some() { Some(0) } else { self.items.iter().find_map(id) }
    }

    /// Takes the backlog out, and with `found_too` also what lists found. Listings stay.
    pub fn discard(&mut self, found_too: bool) -> Vec<Event> {
        self.backlog_bytes = 0;
        let mut discarded = Vec::with_capacity(std::mem::take(&mut self.backlog));
        for item in std::mem::take(&mut self.items) {
            match item {
                Item::Live(event) => discarded.push(event),
                Item::FoundByList(event) if found_too => {
                    self.found_bytes -= event.size();
                    discarded.push(event);
                }
                other => self.items.push_back(other),
            }
        }
        discarded
    }

    /// The next event, and whether an initial list has ended since the previous event was taken.
    pub fn pop(&mut self) -> (Option<Event>, bool) {
        let mut listed = false;
        loop {
            if let Some(Item::Listing { listing, begun }) = self.items.front_mut() {
                *begun = true;
                if let Some(event) = listing.next() {
                    return (Some(event), listed);
                }
            }
            match self.items.pop_front() {
                Some(Item::Listing { listing, .. }) => listed |= listing.occasion == Occasion::InitialList,
                Some(Item::Live(event)) => {
                    self.backlog -= 1;
                    self.backlog_bytes -= event.own_size();
                    self.taken_since_check = self.taken_since_check.saturating_add(1);
                    return (Some(event), listed);
                }
                Some(Item::FoundByList(event)) => {
                    self.found_bytes -= event.size();
                    return (Some(event), listed);
                }
                None => return (None, listed),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::tests::widget;
    use crate::time::Moment;

    #[test]
    fn the_backlog_and_what_lists_find_are_each_bounded_in_bytes() {
        let object = widget("a/x", 1, serde_json::json!({"spec": "x".repeat(1 << 20)}));
        let (mut inbox, update) = (Inbox::default(), Event::from_cache(1, Occasion::Resync, object, 0, Moment::now()));
        assert_eq!((0..1000).take_while(|_| inbox.push_found(&update, 20 << 20)).count(), 10);
        while !inbox.is_full(10_000) {
            inbox.push(update.clone());
        }
        assert_eq!((inbox.discard(false).len(), inbox.is_full(1)), (79, false));
        assert!(inbox.pop().0.is_some() && inbox.push_found(&update, 20 << 20));
        assert_eq!((inbox.discard(true).len(), inbox.is_empty()), (10, true));
    }

    #[test]
    fn only_a_long_backlog_in_front_of_a_fast_runner_holds_the_informer_back() {
        let event = Event::from_cache(1, Occasion::Live, widget("a/x", 1, serde_json::json!({})), 0, Moment::now());
        let (mut inbox, mut now) = (Inbox::default(), event.at.instant);
        let mut after_a_millisecond = |pushed: usize, taken: usize| {
            (0..pushed).for_each(|_| inbox.push(event.clone()));
            (0..taken).for_each(|_| _ = inbox.pop());
            now += Duration::from_millis(1);
            inbox.is_outpaced(now)
        };
        assert!(!after_a_millisecond(64, 40) && !after_a_millisecond(64, 40), "the backlog is short");
        assert!(after_a_millisecond(1000, 40));
        assert!(!after_a_millisecond(64, 0), "the plugin hangs");
        assert!(!after_a_millisecond(64, 9), "the plugin is slow");
        assert!(after_a_millisecond(64, 40));
    }
}
