//! Asks mappers about events that they never saw. A call cannot be cut short, so it runs on a thread that can be left.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use kube_rewire_core::controller::Controller;
use kube_rewire_core::event::Event;
use kube_rewire_core::object::Key;
use kube_rewire_core::policy::{Evaluator, Mode, Policy};
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, mpsc};
use tokio::time::{Instant, timeout, timeout_at};

/// The time that one request may spend on mappers, with the wait for its turn.
const BUDGET: Duration = Duration::from_secs(5);
/// How many requests may wait for one controller's turn. Further ones do without the mappers.
const MAX_WAITING: usize = 16;

type Lock = tokio::sync::Mutex<()>;

/// The events to put to one watch's mapper.
pub struct Questions {
    pub policy: Arc<Policy>,
    pub events: Vec<Event>,
}

/// Whether the mapper gives the key, by the watch's index and the event's id.
pub type Answers = HashMap<(usize, u64), bool>;

/// The right to ask one controller's mappers. One request has it at a time, which bounds their instances.
pub struct Turn {
    _held: OwnedMutexGuard<()>,
    budget: Duration,
}

impl Turn {
    pub async fn wait_for(controller: &Arc<Controller>) -> Option<Self> {
        let started = Instant::now();
        let lock = Some(lock_of(controller)).filter(|lock| Arc::strong_count(lock) <= MAX_WAITING)?;
        let held = timeout(BUDGET, lock.lock_owned()).await.ok()?;
        Some(Self { _held: held, budget: BUDGET.saturating_sub(started.elapsed()) })
    }

    /// Returns the answers that came in time. `watches` has an entry for each watch, in their order.
    pub async fn ask(&self, watches: Vec<Questions>, key: &Key) -> Answers {
        let deadline = Instant::now() + self.budget;
        let mut answers = Answers::new();
        for (index, questions) in watches.into_iter().enumerate().filter(|(_, it)| !it.events.is_empty()) {
            // A mapper that is still in a call for an earlier request is not asked.
            let Ok(busy) = lock_of(&questions.policy).try_lock_owned() else { continue };
            let (answered, mut received) = mpsc::channel(1024);
            let key = key.clone();
            // Without the thread the channel is closed, and the events count as unexamined.
            _ = std::thread::Builder::new().name("explain".into()).spawn(move || {
                answer(questions, &key, &answered);
                drop(busy);
            });
            while let Ok(Some((event, wakes))) = timeout_at(deadline, received.recv()).await {
                answers.insert((index, event), wakes);
            }
            if deadline <= Instant::now() {
                break;
            }
        }
        answers
    }
}

/// Ends when nobody waits for the answers any more, or the mapper has run out of time once.
fn answer(Questions { policy, events }: Questions, key: &Key, answered: &mpsc::Sender<(u64, bool)>) {
    let mut evaluator = Evaluator::new(&policy, Mode::DryRun);
    for event in events.iter().take_while(|_| !answered.is_closed()) {
        let decision = evaluator.map(event);
        if decision.timed_out() {
            return;
        } else if !decision.mapper_failed() {
            _ = answered.blocking_send((event.id, decision.request(key).is_some()));
        }
    }
}

/// The lock that stands for `owner`, for as long as anybody holds it or waits for it. They keep `owner` alive too.
fn lock_of<T>(owner: &Arc<T>) -> Arc<Lock> {
    static LOCKS: Mutex<BTreeMap<usize, Weak<Lock>>> = Mutex::new(BTreeMap::new());
    let mut locks = LOCKS.lock();
    locks.retain(|_, lock| lock.strong_count() > 0);
    let known = locks.entry(Arc::as_ptr(owner).addr()).or_default();
    let lock = known.upgrade().unwrap_or_default();
    *known = Arc::downgrade(&lock);
    lock
}
