//! Limits the rate of notices. Waiting ones with the same reason and watch are merged, and the newest message is sent.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kube_rewire_core::time::RateLimit;

use super::{Notice, Reason};

/// Each reason has its own limit, so that a failing plugin does not crowd out a rejected reload.
const BURST: u32 = 10;
const EVERY: Duration = Duration::from_secs(60);
const MAX_WAITING: usize = 1000;

#[derive(Default)]
pub struct Outbox {
    /// Oldest first, with one for each reason and watch.
    waiting: Vec<Notice>,
    limits: HashMap<Reason, RateLimit>,
}

impl Outbox {
    pub fn add(&mut self, notice: Notice) {
        let has_room = self.waiting.len() < MAX_WAITING;
        match self.waiting.iter_mut().find(|other| (other.reason, &other.about) == (notice.reason, &notice.about)) {
            Some(other) => *other = Notice { count: other.count + notice.count, ..notice },
            None if has_room => self.waiting.push(notice),
            None => {}
        }
    }

    pub fn next(&mut self, now: Instant) -> Option<Notice> {
        let may_go = |notice: &Notice| {
            self.limits.entry(notice.reason).or_insert_with(|| RateLimit::new(BURST, EVERY)).admit(now).is_some()
        };
        self.waiting.iter().position(may_go).map(|first| self.waiting.remove(first))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_held_to_the_rate_loses_no_count_and_delays_no_other_reason() {
        let (start, mut outbox, mut sent) = (Instant::now(), Outbox::default(), Vec::new());
        let notice =
            |reason, second: u64| Notice { reason, about: String::new(), message: second.to_string(), count: 1 };
        for second in 0..=600 {
            outbox.add(notice(Reason::PluginFailed, second));
            sent.extend(outbox.next(start + Duration::from_secs(second)));
        }
        assert_eq!((sent.len(), sent.iter().map(|notice| notice.count).sum::<u64>()), (20, 601));
        assert_eq!(sent[19].message, "600");

        outbox.add(notice(Reason::PluginFailed, 601));
        outbox.add(notice(Reason::ReloadRejected, 601));
        let now = start + Duration::from_secs(601);
        assert_eq!([outbox.next(now), outbox.next(now)], [Some(notice(Reason::ReloadRejected, 601)), None]);
    }
}
