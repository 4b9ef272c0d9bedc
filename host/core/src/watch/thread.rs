//! Runs a watch on the real clock: on its own thread, or [inline](super::Inline) while its plugins are quick.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::inline::Offer;
use super::turns::Seat;
use super::{Runner, Step, Watch};
use crate::time::Moment;

/// A watch may run inline once this many of its steps in a row have each taken less than [`QUICK_STEP`].
const QUICK_STREAK: u32 = 8;
/// A debug build is about ten times slower, and its tests are to take the way that a release does.
const QUICK_STEP: Duration = Duration::from_micros(if cfg!(debug_assertions) { 5000 } else { 500 });

pub struct WatchThread {
    watch: Arc<Watch>,
    work: Mutex<Work>,
    is_offered: AtomicBool,
}

struct Work {
    runner: Runner,
    quick_steps: u32,
    /// When the watch's own thread wakes by itself.
    alarm: Option<Instant>,
    has_panicked: bool,
}

/// Why a watch has stopped working.
enum Pause {
    /// There is nothing to do until an event comes, or until this time.
    Idle(Option<Instant>),
    Interrupted,
    Closed,
}

impl WatchThread {
    pub fn new(runner: Runner) -> Arc<Self> {
        let watch = runner.watch.clone();
        let work = Work { runner, quick_steps: 0, alarm: None, has_panicked: false }.into();
        let thread = Arc::new(Self { watch, work, is_offered: false.into() });
        _ = thread.watch.thread.set(Arc::downgrade(&thread) as _);
        thread
    }

    /// The watch's own thread. It ends when the watch is closed.
    pub fn run(&self) {
        let mut seat = Seat::new();
        loop {
            let mut work = self.work.lock();
            assert!(!work.has_panicked, "the watch has panicked on the event loop");
            let Pause::Idle(alarm) = work.steps(|_, _| true, || seat.take_turn()) else { return };
            work.alarm = alarm;
            drop(work);
            seat.end_turn();
            self.watch.wait(alarm);
        }
    }
}

impl Offer for WatchThread {
    fn is_offered(&self) -> &AtomicBool {
        &self.is_offered
    }

    fn run_inline(&self, until: Instant) {
        let is_done = self.work.try_lock().is_some_and(|mut work| {
            let may_go_on = |quick_steps, now| quick_steps >= QUICK_STREAK && now < until;
            let pause = catch_unwind(AssertUnwindSafe(|| work.steps(may_go_on, || false)));
            if pause.is_err() {
                (work.has_panicked, work.quick_steps) = (true, 0);
            }
            matches!(pause, Ok(Pause::Idle(alarm)) if alarm == work.alarm)
        });
        if !is_done {
            self.watch.rouse();
        }
    }

    fn hand_over(&self) {
        self.watch.rouse();
    }
}

impl Work {
    /// `may_go_on` is given the number of quick steps in a row, and the time. `wait_for_turn` says whether it waited.
    fn steps(&mut self, may_go_on: impl Fn(u32, Instant) -> bool, mut wait_for_turn: impl FnMut() -> bool) -> Pause {
        let mut now = Moment::now();
        while may_go_on(self.quick_steps, now.instant) {
            if wait_for_turn() {
                now = Moment::now();
            }
            match self.runner.step(now) {
                Step::Worked => self.quick_steps = self.quick_steps.saturating_add(1),
                Step::Idle(alarm) => return Pause::Idle(alarm),
                Step::Swapped(catch_up) => {
                    // Nothing is known yet of the new version's speed.
                    self.quick_steps = 0;
                    catch_up.into_iter().for_each(|catch_up| catch_up.spawn());
                }
                Step::Closed => return Pause::Closed,
            }
            let began = std::mem::replace(&mut now, Moment::now());
            if now.instant - began.instant >= QUICK_STEP {
                self.quick_steps = 0;
            }
        }
        Pause::Interrupted
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread::{self, ThreadId};

    use serde_json::json;

    use super::*;
    use crate::cache::{Cache, Grant};
    use crate::object::Resource;
    use crate::object::tests::widget;
    use crate::policy::{Fault, FaultKind, native};
    use crate::queue::WorkQueue;
    use crate::watch::{Closing, Downstream, Inline, Role, WatchSettings, WatchSpec};

    /// A watch whose mapper says on which thread it is called, and acts as its object's name says.
    struct Fixture {
        watch: Arc<Watch>,
        inline: Arc<Inline>,
        calls: mpsc::Receiver<ThreadId>,
    }

    impl Fixture {
        fn start() -> Self {
            let cache = Cache::new(Resource::new("test/v1", "Widget"), Default::default());
            cache.write(Moment::now()).synced();
            let (called, calls) = mpsc::channel();
            let mapper = native::mapper(move |event| {
                _ = called.send(thread::current().id());
                match event.object.key().name() {
                    "slow" => thread::sleep(QUICK_STEP),
                    "failing" => return Err(Fault::new(FaultKind::Error, "no")),
                    _ => {}
                }
                Ok(Vec::new())
            });
            let settings = WatchSettings {
                role: Role::Watches,
                resync: None,
                backlog: 100,
                on_swap: <_>::default(),
                debounce: None,
            };
            let source = Grant { cache: cache.clone(), optional: false };
            let policy = native::policy("w", "1", Vec::new(), vec![mapper]);
            let spec = WatchSpec { name: "w".into(), source, policy, shadow: None, settings };
            let downstream = Downstream::new(WorkQueue::new(None), <_>::default(), <_>::default(), <_>::default());
            let watch = Watch::new(&spec, downstream.into(), None);
            cache.subscribe(watch.clone(), Moment::now());
            let own = WatchThread::new(Runner::new(watch.clone()));
            thread::spawn(move || own.run());
            let inline = Arc::<Inline>::default();
            inline.adopt_this_thread();
            Self { watch, inline, calls }
        }

        /// Whether the next call is on the test's thread.
        fn next_call_is_inline(&self) -> bool {
            self.calls.recv_timeout(Duration::from_secs(60)).unwrap() == thread::current().id()
        }

        fn is_inline(&self, name: &str) -> bool {
            self.watch.cache.write(Moment::now()).put(widget(name, fastrand::u64(1..), json!({})));
            self.inline.run();
            self.next_call_is_inline()
        }

        /// A busy machine makes any step slow now and then.
        fn until_inline(&self) {
            assert!((0..100_000).any(|_| self.is_inline("quick")));
        }
    }

    impl Drop for Fixture {
        fn drop(&mut self) {
            self.watch.close(Closing::Now);
        }
    }

    #[test]
    fn a_watch_runs_inline_only_after_a_streak_of_quick_steps() {
        let fixture = Fixture::start();
        assert!(!fixture.is_inline("quick"));
        for _ in 0..3 {
            fixture.until_inline();
            fixture.is_inline("slow");
            assert!((0..QUICK_STREAK - 1).all(|_| !fixture.is_inline("quick")));
        }
    }

    #[test]
    fn an_event_that_fails_inline_is_retried_by_the_watchs_own_thread() {
        let tried_inline = || {
            let fixture = Fixture::start();
            fixture.until_inline();
            let was_inline = fixture.is_inline("failing");
            assert!(!fixture.next_call_is_inline());
            was_inline
        };
        assert!((0..100).any(|_| thread::scope(|scope| scope.spawn(tried_inline).join().unwrap())));
    }
}
