//! A candidate that sees a watch's events after the live version, queues nothing, and keeps count of how it differs.
//!
//! It has a thread and a backlog of its own. When that is full, events are skipped: nothing live waits for a shadow.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::LastFailure;
use super::turns::Seat;
use crate::cache::Grant;
use crate::event::{Event, KeyRequest};
use crate::policy::diff::{DiffTotals, RequestDiff};
use crate::policy::{Decision, Evaluator, Mode, Policy};
use crate::time::Moment;

/// The most memory that the waiting events and their live requests may hold.
const MAX_BYTES: usize = 64 << 20;
/// How often an idle shadow looks whether it is still wanted, and a new one whether its reads have synced.
const IDLE_POLL: Duration = Duration::from_millis(250);

pub struct Shadow {
    pub policy: Arc<Policy>,
    live: Arc<Policy>,
    pub since_ms: u64,
    backlog: Mutex<Backlog>,
    offered: Condvar,
    pub findings: Mutex<Findings>,
}

#[derive(Default)]
struct Backlog {
    cases: VecDeque<Case>,
    bytes: usize,
    skipped: u64,
}

/// An event, and what the live version made of it.
struct Case {
    event: Event,
    live: Decision,
    took: Duration,
}

#[derive(Clone, Default)]
pub struct Findings {
    /// In each pair, here and in `time`, the live version comes first and the shadow second.
    pub totals: DiffTotals,
    pub time: [Duration; 2],
    pub last_failure: Option<LastFailure>,
}

impl Shadow {
    pub fn start(policy: &Arc<Policy>, live: &Arc<Policy>) -> Arc<Self> {
        let shadow = Arc::new(Self {
            policy: policy.clone(),
            live: live.clone(),
            since_ms: Moment::now().unix_ms,
            backlog: Mutex::default(),
            offered: Condvar::new(),
            findings: Mutex::default(),
        });
        let weak = Arc::downgrade(&shadow);
        let evaluator = Evaluator::new(policy, Mode::Live);
        // Without a thread the backlog fills, and every event counts as skipped.
        _ = std::thread::Builder::new().name("shadow".into()).spawn(move || run(&weak, evaluator));
        shadow
    }

    pub fn compares(&self, policy: &Policy, live: &Policy) -> bool {
        self.policy.same_as(policy) && self.live.same_as(live)
    }

    /// How many events wait, and how many were skipped.
    pub fn backlog(&self) -> (usize, u64) {
        let backlog = self.backlog.lock();
        (backlog.cases.len(), backlog.skipped)
    }

    /// A read that has yet to sync.
    pub fn waiting_for(&self) -> Option<&Grant> {
        self.policy.reads.iter().find(|read| !read.is_settled())
    }

    pub(super) fn offer(&self, event: &Event, live: &Decision, took: Duration, max_backlog: usize) {
        let size = size(event, live);
        let mut backlog = self.backlog.lock();
        if backlog.cases.len() >= max_backlog || backlog.bytes + size > MAX_BYTES {
            backlog.skipped += 1;
            return;
        }
        backlog.bytes += size;
        backlog.cases.push_back(Case { event: event.clone(), live: live.clone(), took });
        self.offered.notify_one();
    }

    fn next(&self) -> Option<Case> {
        let mut backlog = self.backlog.lock();
        if backlog.cases.is_empty() {
            self.offered.wait_for(&mut backlog, IDLE_POLL);
        }
        backlog.cases.pop_front().inspect(|case| backlog.bytes -= size(&case.event, &case.live))
    }

    fn compare(&self, Case { event, live, took }: Case, evaluator: &mut Evaluator) {
        let started = Moment::now();
        let decision = evaluator.evaluate(&event);
        let time = [took, started.instant.elapsed()];
        let diff = RequestDiff::between(&live.requests, &decision.requests);

        let mut findings = self.findings.lock();
        findings.totals.add(&event, [&live, &decision], [&self.live.info, &self.policy.info], &diff);
        findings.time = [0, 1].map(|side| findings.time[side] + time[side]);
        if let Some(failure) = decision.failures.last() {
            findings.last_failure = Some(LastFailure::new(failure, event.object.key(), started.unix_ms));
        }
    }
}

fn size(event: &Event, live: &Decision) -> usize {
    event.size() + live.requests.len() * size_of::<KeyRequest>()
}

fn run(shadow: &Weak<Shadow>, mut evaluator: Evaluator) {
    // On Linux this lowers the calling thread alone, so that a shadow that loops yields its core to live work.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
    let mut seat = Seat::new();
    while let Some(shadow) = shadow.upgrade() {
        if shadow.waiting_for().is_some() {
            std::thread::sleep(IDLE_POLL);
        } else if let Some(case) = shadow.next() {
            seat.take_turn();
            shadow.compare(case, &mut evaluator);
            seat.end_turn();
        }
    }
}
