//! What a controller's watches write to: its queue, the journal, and its wish for a sweep.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use opentelemetry::trace::SpanContext;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::event::{Event, Wake};
use crate::journal::Journal;
use crate::policy::{Fault, FaultKind, Origin, Outline};
use crate::queue::{Account, Cause, Queue, Source, Timer};
use crate::record::Recorder;

/// Keys and timers that one watch may have in the queue.
const MAX_OUTSTANDING: usize = 1_000_000;
/// Keys added under one hold of the queue's lock, so that a huge event does not hold up the workers.
const CHUNK: usize = 1024;

pub struct Outlet {
    pub queue: Mutex<Queue>,
    pub journal: Arc<Journal>,
    pub recorder: OnceLock<Arc<Recorder>>,
    /// Rung when the queue may have more to hand out.
    pub work: Notify,
    /// Rung when the controller has something to decide.
    pub attention: Notify,
    wanted_sweep: Mutex<Option<SweepReason>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SweepReason {
    Parked,
    Overflow,
    CatchUp,
    /// A kind that plugins read has come.
    Read,
    /// `onSwap: all`.
    Swap,
    Operator,
    /// A standby has won the Lease.
    Takeover,
}

impl SweepReason {
    pub const ALL: [Self; 7] =
        [Self::Parked, Self::Overflow, Self::CatchUp, Self::Read, Self::Swap, Self::Operator, Self::Takeover];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Parked => "parked",
            Self::Overflow => "overflow",
            Self::CatchUp => "catch-up",
            Self::Read => "read",
            Self::Swap => "swap",
            Self::Operator => "operator",
            Self::Takeover => "takeover",
        }
    }

    /// Whether the controller sweeps by itself, and so not too often.
    pub fn is_automatic(self) -> bool {
        !matches!(self, Self::Swap | Self::Operator | Self::Takeover)
    }
}

impl Outlet {
    pub fn new(journal: Arc<Journal>) -> Self {
        let (work, attention) = (Notify::new(), Notify::new());
        Self {
            queue: Mutex::default(),
            journal,
            recorder: OnceLock::new(),
            work,
            attention,
            wanted_sweep: Mutex::new(None),
        }
    }

    pub fn want_sweep(&self, reason: SweepReason) {
        let mut wanted = self.wanted_sweep.lock();
        if wanted.is_none() || !reason.is_automatic() {
            *wanted = Some(reason);
            self.attention.notify_one();
        }
    }

    pub fn wanted_sweep(&self) -> Option<SweepReason> {
        *self.wanted_sweep.lock()
    }

    /// The caller is about to sweep.
    pub fn take_wanted_sweep(&self) -> Option<SweepReason> {
        self.wanted_sweep.lock().take()
    }

    /// Queues all of an event's requests, or none if the watch would have too many outstanding.
    pub fn deliver(&self, account: Account, from: &Sender<'_>, requests: &[Wake], now: Instant) -> Result<(), Fault> {
        if requests.is_empty() {
            return Ok(());
        }
        let mut queue = self.queue.lock();
        let source = || Source::Object(account, from.event.object.key().clone());
        let room = MAX_OUTSTANDING.saturating_sub(queue.outstanding(account));
        let is_new = |wake: &&Wake| match wake.after.is_zero() {
            true => queue.waiting(&wake.key).is_none(),
            false => queue.timers().get(&wake.key, &source()).is_none(),
        };
        if requests.len() > room
            && requests.iter().filter(|wake| queue.takes(&wake.key)).filter(is_new).nth(room).is_some()
        {
            let message = format!("the watch would have more than {MAX_OUTSTANDING} keys and timers outstanding");
            return Err(Fault::new(FaultKind::Limit, message));
        }
        let cause = Cause::Event(Arc::new(Origin { span: from.span.cloned(), ..Origin::of(from.event, from.outline) }));
        for chunk in requests.chunks(CHUNK) {
            for Wake { key, after, priority } in chunk {
                let (priority, trail) = (*priority, cause.clone().into());
                if after.is_zero() {
                    queue.add(key, priority, trail, Some(account), now);
                } else {
                    let (due, event) =
                        (from.event.at.instant + *after, if from.catching_up { 0 } else { from.event.id });
                    queue.set_timer(Timer { key: key.clone(), source: source(), due, priority, trail, event });
                }
            }
            parking_lot::MutexGuard::bump(&mut queue);
        }
        drop(queue);
        self.work.notify_one();
        Ok(())
    }

    /// Queues the key of a `for` object whose event no mapper answered.
    pub fn deliver_own_key(&self, event: &Event, outline: &Arc<Outline>, now: Instant) {
        let trail = Cause::Event(Arc::new(Origin::of(event, outline))).into();
        self.queue.lock().add(event.object.key(), event.priority(), trail, None, now);
        self.work.notify_one();
    }
}

/// Where requests come from.
pub struct Sender<'a> {
    pub event: &'a Event,
    pub outline: &'a Arc<Outline>,
    /// A catch-up runs beside live events, so its timers never put off theirs.
    pub catching_up: bool,
    pub span: Option<&'a Arc<SpanContext>>,
}
