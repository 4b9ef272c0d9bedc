//! The thread on which `rewire run` does its I/O, and calls the plugins that are quick.
//!
//! So a lone event wakes one thread on its way from the socket to the reconciler. The loop leaves the runtime before it
//! calls a plugin. If it stays away too long, an alarm wakes a stand-in, which drives the runtime until it is back.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use kube_rewire_core::watch::Inline;
use parking_lot::RwLock;
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use tokio::runtime::{Handle, Runtime};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

/// The longest that a plugin holds up anything but its own watch.
const MAX_ABSENCE: Duration = Duration::from_millis(5);

pub struct EventLoop {
    pub handle: Handle,
    /// Whoever drives it holds a read lock.
    runtime: RwLock<Option<Runtime>>,
    inline: Arc<Inline>,
    alarm: OwnedFd,
    is_away: AtomicBool,
    is_back: Notify,
    stopping: CancellationToken,
}

impl EventLoop {
    pub fn start() -> io::Result<Arc<Self>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let alarm = rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let (inline, is_away, is_back, stopping) = Default::default();
        let handle = runtime.handle().clone();
        let this = Arc::new(Self { handle, runtime: Some(runtime).into(), inline, alarm, is_away, is_back, stopping });
        for (name, run) in [("event-loop", Self::lead as fn(&Self)), ("stand-in", Self::stand_in)] {
            let this = this.clone();
            std::thread::Builder::new().name(name.into()).spawn(move || run(&this))?;
        }
        Ok(this)
    }

    /// Takes the runtime back. It does not wait for a plugin.
    pub fn stop(&self) -> Option<Runtime> {
        self.stopping.cancel();
        self.runtime.write().take()
    }

    fn lead(&self) {
        self.inline.adopt_this_thread();
        while self.drive_until(self.inline.wanted()) {
            self.is_away.store(true, SeqCst);
            match self.set_alarm(MAX_ABSENCE) {
                Ok(()) => self.inline.run(),
                Err(_) => self.inline.hand_over(),
            }
            _ = self.set_alarm(Duration::ZERO);
            self.is_away.store(false, SeqCst);
            self.is_back.notify_waiters();
        }
    }

    /// It calls no plugin itself, so nothing holds it up in turn.
    fn stand_in(&self) {
        while !self.stopping.is_cancelled() {
            _ = rustix::io::read(&self.alarm, &mut [0; 8]);
            // This comes first, so that a return just after the check is not missed.
            let is_back = self.is_back.notified();
            if self.is_away.load(SeqCst) {
                self.inline.hand_over();
                self.drive_until(is_back);
            }
        }
    }

    /// Returns whether the loop goes on.
    fn drive_until(&self, end: impl Future) -> bool {
        let runtime = self.runtime.read();
        runtime.as_ref().is_some_and(|runtime| runtime.block_on(self.stopping.run_until_cancelled(end)).is_some())
    }

    /// Zero turns it off.
    fn set_alarm(&self, after: Duration) -> rustix::io::Result<()> {
        let it_value = Timespec { tv_sec: 0, tv_nsec: after.subsec_nanos() as _ };
        let setting = Itimerspec { it_interval: Timespec::default(), it_value };
        rustix::time::timerfd_settime(&self.alarm, TimerfdTimerFlags::empty(), &setting).map(drop)
    }
}
