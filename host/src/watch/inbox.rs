//! What waits for a watch's plugins, in order.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::cache::Listing;
use crate::config::OnSwap;
use crate::event::{Event, Occasion};
use crate::policy::Policy;

#[derive(Default)]
pub struct Inbox {
    items: VecDeque<Item>,
    /// How many of the items are live events.
    backlog: usize,
    /// Taken ahead of any item, so that the backlog goes to the new version.
    pub swap: Option<(Arc<Policy>, OnSwap)>,
}

enum Item {
    Live(Event),
    Listing { listing: Listing, begun: bool },
}

impl Inbox {
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.swap.is_none()
    }

    pub fn push(&mut self, event: Event) {
        self.backlog += 1;
        self.items.push_back(Item::Live(event));
    }

    /// A listing takes the place of one of its kind that has not begun, which bounds their number. One that has begun
    /// is finished, or a slow plugin would never get to the last objects.
    pub fn push_listing(&mut self, listing: Listing) {
        if listing.occasion != Occasion::Resync {
            let covered = |other: &Listing| other.occasion == listing.occasion;
            self.items.retain(|item| !matches!(item, Item::Listing { listing, begun: false } if covered(listing)));
        }
        self.items.push_back(Item::Listing { listing, begun: false });
    }

    pub fn holds(&self, occasion: Occasion) -> bool {
        self.items.len() > self.backlog
            && self
                .items
                .iter()
                .any(|item| matches!(item, Item::Listing { listing, .. } if listing.occasion == occasion))
    }

    /// Takes every live event out. Listings stay.
    pub fn discard(&mut self) -> Vec<Event> {
        let mut discarded = Vec::with_capacity(std::mem::take(&mut self.backlog));
        for item in std::mem::take(&mut self.items) {
            match item {
                Item::Live(event) => discarded.push(event),
                listing => self.items.push_back(listing),
            }
        }
        discarded
    }

    /// The next event, and whether a first list has ended since the last one was taken.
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
                    return (Some(event), listed);
                }
                None => return (None, listed),
            }
        }
    }
}
