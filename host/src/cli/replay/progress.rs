//! A line on standard error that shows how far a long replay has got.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use kube_rewire_input::Reader;

const FIRST_DELAY: Duration = Duration::from_millis(500);
const EVERY: Duration = Duration::from_millis(200);

pub struct Progress {
    /// When the line is next drawn. `None` if standard error is not a terminal.
    next: Option<Instant>,
    shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self { next: io::stderr().is_terminal().then(|| Instant::now() + FIRST_DELAY), shown: false }
    }

    pub fn update(&mut self, reader: &Reader, events: u64, now: Instant) {
        if self.next.is_some_and(|next| now >= next) {
            let read = reader.bytes_read();
            let share =
                reader.bytes_total().map(|total| format!("{}%, ", read * 100 / total.max(1))).unwrap_or_default();
            // The cursor goes back to the start, so that other output takes the line's place.
            _ = write!(io::stderr(), "\x1b[K{share}{} MB, {events} events\r", read / 1_000_000);
            self.next = Some(now + EVERY);
            self.shown = true;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown {
            _ = write!(io::stderr(), "\x1b[K");
        }
    }
}
