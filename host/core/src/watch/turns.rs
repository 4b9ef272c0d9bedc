//! Has the threads that call plugins take turns, once there are many of them.
//!
//! The kernel shares a core evenly. Among a thousand busy threads, the one that answers probes and renews the Lease
//! would get a thousandth of it, and would wait seconds for each lock whose holder was preempted. So a crowd runs at a
//! lower priority, and only about one of its threads for each core runs at a time.
//!
//! A turn ends by the clock, even in the middle of a call, so a plugin that loops keeps no other watch waiting.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, Thread, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

/// Up to this many threads are left to the kernel alone, and pay nothing.
const CROWD: usize = 32;
const TURN: Duration = Duration::from_millis(5);

static SEATS: AtomicUsize = AtomicUsize::new(0);
/// There is one for the process, as the cores are the process's.
static LINE: LazyLock<Mutex<Line>> =
    LazyLock::new(|| Mutex::new(Line::new(thread::available_parallelism().map_or(1, usize::from))));

/// The place of one thread that calls plugins. It must stay on that thread.
pub(super) struct Seat {
    /// When its present turn is over.
    turn_ends: Option<Instant>,
    /// Whether it used up its last turn.
    is_busy: bool,
    is_lowered: bool,
}

impl Seat {
    pub fn new() -> Self {
        SEATS.fetch_add(1, Relaxed);
        Self { turn_ends: None, is_busy: false, is_lowered: false }
    }

    /// Blocks until the thread may do its next piece of work. Returns whether it stood in line.
    pub fn take_turn(&mut self) -> bool {
        if SEATS.load(Relaxed) <= CROWD {
            self.end_turn();
            return false;
        } else if self.turn_ends.is_some_and(|end| Instant::now() < end) {
            return false;
        }
        self.end_turn();
        if !std::mem::replace(&mut self.is_lowered, true) {
            lower_priority();
        }
        let me = thread::current();
        let mut line = LINE.lock();
        line.waiting[usize::from(self.is_busy)].push_back(me.clone());
        loop {
            let now = Instant::now();
            match line.admit(me.id(), now) {
                Ok(()) => break,
                Err(Some(free_at)) => MutexGuard::unlocked(&mut line, || thread::park_timeout(free_at - now)),
                Err(None) => MutexGuard::unlocked(&mut line, thread::park),
            }
        }
        line.wake_next();
        self.turn_ends = Some(Instant::now() + TURN);
        true
    }

    /// Call it before the thread waits for work.
    pub fn end_turn(&mut self) {
        let Some(end) = self.turn_ends.take() else { return };
        self.is_busy = end <= Instant::now();
        let me = thread::current().id();
        let mut line = LINE.lock();
        line.running.retain(|(thread, _)| *thread != me);
        line.wake_next();
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.end_turn();
        SEATS.fetch_sub(1, Relaxed);
    }
}

struct Line {
    cores: usize,
    /// The threads that are at work, each with the time at which it stops holding a core.
    running: Vec<(ThreadId, Instant)>,
    /// The threads with little to do, and the busy ones. The two take turns, so an event waits for no long list.
    waiting: [VecDeque<Thread>; 2],
    /// Which of the two goes next.
    side: usize,
}

impl Line {
    fn new(cores: usize) -> Self {
        Self { cores, running: Vec::new(), waiting: Default::default(), side: 0 }
    }

    fn next_side(&self) -> usize {
        if self.waiting[self.side].is_empty() { 1 - self.side } else { self.side }
    }

    fn wake_next(&self) {
        self.waiting[self.next_side()].front().into_iter().for_each(Thread::unpark);
    }

    /// Starts the turn of `thread`. Otherwise, if it is next, says when a core is free at the latest.
    fn admit(&mut self, thread: ThreadId, now: Instant) -> Result<(), Option<Instant>> {
        let side = self.next_side();
        if self.waiting[side].front().is_none_or(|next| next.id() != thread) {
            return Err(None);
        }
        let holds = self.running.iter().map(|(_, until)| *until).filter(|until| now < *until);
        if holds.clone().count() >= self.cores {
            return Err(holds.min());
        }
        // It shares its core with the calls that have overrun their turns, so it needs longer for the same work.
        let sharers = u32::try_from(1 + self.running.len() / self.cores).unwrap_or(u32::MAX);
        self.running.push((thread, now + TURN * sharers));
        self.waiting[side].pop_front();
        self.side = 1 - side;
        Ok(())
    }
}

/// Puts the calling thread ten steps below the main one. Only Linux has a priority for each thread.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    if let Ok(main) = rustix::process::getpriority_process(Some(rustix::process::getpid())) {
        _ = rustix::process::setpriority_process(None, main + 10);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn threads<const N: usize>() -> [Thread; N] {
        std::array::from_fn(|_| thread::spawn(thread::current).join().unwrap())
    }

    #[test]
    fn one_thread_runs_on_each_core_and_a_call_that_never_ends_gives_its_core_up() {
        let [looping, second, third] = threads();
        let start = Instant::now();
        let mut line = Line::new(1);
        line.waiting[0].extend([looping.clone(), second.clone(), third.clone()]);
        assert_eq!(line.admit(looping.id(), start), Ok(()));
        assert_eq!(line.admit(second.id(), start), Err(Some(start + TURN)));
        assert_eq!(line.admit(third.id(), start + TURN), Err(None));
        assert_eq!(line.admit(second.id(), start + TURN), Ok(()));
        assert_eq!(line.admit(third.id(), start + TURN), Err(Some(start + 3 * TURN)));
    }

    #[test]
    fn a_thread_with_little_to_do_waits_for_one_busy_thread_at_most() {
        let [first, second, quiet] = threads();
        let now = Instant::now();
        let mut line = Line::new(8);
        line.waiting[1].extend([first.clone(), second.clone()]);
        assert_eq!(line.admit(first.id(), now), Ok(()));
        line.waiting[0].push_back(quiet.clone());
        assert_eq!(line.admit(second.id(), now), Err(None));
        assert_eq!(line.admit(quiet.id(), now), Ok(()));
        assert_eq!(line.admit(second.id(), now), Ok(()));
    }
}
