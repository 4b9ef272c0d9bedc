//! Turns what a plugin logs or prints into bounded, rate-limited log lines.

use std::time::{Duration, Instant};

use kube_rewire_core::text;
use kube_rewire_core::text::MAX_MESSAGE;
use kube_rewire_core::time::RateLimit;
use parking_lot::Mutex;

use crate::bindings::rewire::plugin::log::Level;

/// The log of one use of a plugin. All its instances share the rate limit, so that a restart does not reset it.
pub struct PluginLog {
    pub controller: String,
    pub watch: String,
    pub plugin: String,
    allowance: Mutex<RateLimit>,
}

impl PluginLog {
    pub fn new(controller: &str, watch: &str, plugin: &str) -> Self {
        let allowance = Mutex::new(RateLimit::new(100, Duration::from_millis(100)));
        Self { controller: controller.into(), watch: watch.into(), plugin: plugin.into(), allowance }
    }

    fn say(&self, level: Level, line: &str) {
        let Self { controller, watch, plugin, allowance } = self;
        macro_rules! say {
            ($level:ident) => {
                if tracing::enabled!(target: "kube_rewire::plugin", tracing::Level::$level)
                    && let Some(dropped) = allowance.lock().admit(Instant::now())
                {
                    let line = text::message(line);
                    let dropped = Some(dropped).filter(|count| *count > 0);
                    tracing::event!(target: "kube_rewire::plugin", tracing::Level::$level, controller, watch, plugin, dropped, "{line}");
                }
            };
        }
        match level {
            Level::Trace => say!(TRACE),
            Level::Debug => say!(DEBUG),
            Level::Info => say!(INFO),
            Level::Warn => say!(WARN),
            Level::Error => say!(ERROR),
        }
    }
}

/// One instance's output.
pub struct Output {
    /// None in a dry run and in `describe`, which log nothing.
    log: Option<std::sync::Arc<PluginLog>>,
    /// The unfinished line of standard output, and of standard error.
    partial: [Vec<u8>; 2],
    /// The start of this call's error log and standard error. A trap has no message, so its fault quotes this.
    complaint: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Output {
    pub fn new(log: Option<std::sync::Arc<PluginLog>>) -> Self {
        Self { log, partial: Default::default(), complaint: String::new() }
    }

    pub fn log(&mut self, level: Level, line: &str) {
        if level == Level::Error {
            self.complaint = line[..line.floor_char_boundary(MAX_MESSAGE)].to_owned();
        }
        self.log.iter().for_each(|log| log.say(level, line));
    }

    pub fn write(&mut self, stream: Stream, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let partial = &mut self.partial[stream as usize];
            partial.extend(piece.iter().take((MAX_MESSAGE + 1).saturating_sub(partial.len())));
            if piece.ends_with(b"\n") {
                self.end_line(stream);
            }
        }
    }

    /// Flushes the unfinished lines, and returns the call's error text.
    pub fn end_call(&mut self) -> String {
        self.end_line(Stream::Stdout);
        self.end_line(Stream::Stderr);
        std::mem::take(&mut self.complaint)
    }

    fn end_line(&mut self, stream: Stream) {
        let bytes = std::mem::take(&mut self.partial[stream as usize]);
        if bytes.trim_ascii().is_empty() {
            return;
        }
        let line = String::from_utf8_lossy(bytes.trim_ascii_end());
        // The SDK logs a panic, and Rust's own handler may then print it again.
        if stream == Stream::Stderr && self.complaint.len() < MAX_MESSAGE / 4 && !self.complaint.contains(&*line) {
            self.complaint = format!("{} {line}", self.complaint).trim_start().to_owned();
        }
        let level = if stream == Stream::Stderr { Level::Warn } else { Level::Info };
        self.log.iter().for_each(|log| log.say(level, &line));
    }
}
