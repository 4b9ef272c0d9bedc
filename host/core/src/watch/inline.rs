//! Lets the thread that caches an event also evaluate it. To wake the watch's own costs more than most plugins do.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// No step begins later than this in one [`Inline::run`]. More work than that is worth the other cores. A mapper's
/// whole batch must fit: on another thread, its objects are in no cache and its memory is another allocator's.
const SLICE: Duration = Duration::from_millis(3);

thread_local! {
    static OF_THIS_THREAD: OnceCell<Arc<Inline>> = const { OnceCell::new() };
}

/// A watch that has a thread of its own, and can also work on another.
pub(super) trait Offer: Send + Sync {
    /// Whether it waits for its inline turn.
    fn is_offered(&self) -> &AtomicBool;
    /// Works on the calling thread. What is left at `until`, or after a slow step, goes to its own.
    fn run_inline(&self, until: Instant);
    /// Leaves the work to its own thread.
    fn hand_over(&self);
}

/// The watches for which one thread has brought events.
#[derive(Default)]
pub struct Inline {
    /// A watch stands here at most once.
    offered: Mutex<VecDeque<Arc<dyn Offer>>>,
    has_offers: Notify,
    has_run: Notify,
}

impl Inline {
    /// From now on, the calling thread wakes no watch's thread by itself. It must [`Self::run`] when it is told to.
    pub fn adopt_this_thread(self: &Arc<Self>) {
        OF_THIS_THREAD.with(|inline| _ = inline.set(self.clone()));
    }

    /// Returns whether the calling thread takes the watch.
    pub(super) fn offer(watch: Arc<dyn Offer>) -> bool {
        OF_THIS_THREAD.with(|inline| {
            let Some(inline) = inline.get() else { return false };
            if !watch.is_offered().swap(true, Relaxed) {
                inline.offered.lock().push_back(watch);
                inline.has_offers.notify_one();
            }
            true
        })
    }

    /// Waits until the watches that the calling thread has taken have had their turn. A task that only yields may be
    /// run many times over before the thread gets to them.
    pub async fn turn() {
        let Some(inline) = OF_THIS_THREAD.with(|inline| inline.get().cloned()) else { return };
        let has_run = inline.has_run.notified();
        if !inline.offered.lock().is_empty() {
            has_run.await;
        }
    }

    /// Waits until there is something to run.
    pub async fn wanted(&self) {
        self.has_offers.notified().await;
    }

    /// It calls plugins, and one that was quick so far may now take up to its time limit.
    pub fn run(&self) {
        let until = Instant::now() + SLICE;
        while let Some(watch) = self.next() {
            watch.run_inline(until);
        }
        self.has_run.notify_waiters();
    }

    /// Leaves the watches that still wait to their own threads. It is for when [`Self::run`] is held up.
    pub fn hand_over(&self) {
        while let Some(watch) = self.next() {
            watch.hand_over();
        }
        self.has_run.notify_waiters();
    }

    fn next(&self) -> Option<Arc<dyn Offer>> {
        self.offered.lock().pop_front().inspect(|watch| watch.is_offered().store(false, Relaxed))
    }
}
