//! Logs on standard error. A reader that does not keep up loses lines, and never holds up the host.

use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use kube_rewire_core::text;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// Lines that may wait for the reader.
const MAX_LINES: usize = 4096;

/// Lines that were dropped.
pub static DROPPED: AtomicU64 = AtomicU64::new(0);
static UNWRITTEN: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

/// Sets the process's subscriber, unless it has one.
pub fn install(format: Format) {
    let (lines, unwritten) = sync_channel::<Vec<u8>>(MAX_LINES);
    _ = std::thread::Builder::new().name("stderr".into()).spawn(move || {
        let mut reported = 0;
        for line in unwritten {
            _ = io::stderr().write_all(&line);
            let dropped = DROPPED.load(Relaxed);
            if UNWRITTEN.load(Relaxed) == 1 && dropped > reported {
                tracing::warn!(lines = dropped - reported, "log lines were dropped: standard error was not read");
                reported = dropped;
            }
            UNWRITTEN.fetch_sub(1, Relaxed);
        }
    });
    let builder = tracing_subscriber::fmt().with_env_filter(filter()).with_ansi(false).with_target(false);
    let builder = builder.with_writer(move || Sink { lines: lines.clone(), format });
    _ = match format {
        Format::Text => builder.try_init(),
        Format::Json => builder.json().flatten_event(true).with_current_span(false).with_span_list(false).try_init(),
    };
}

/// Sets the subscriber of a command other than `run`. It prints plain lines, and drops none.
pub fn install_for_command() {
    let builder = tracing_subscriber::fmt().with_env_filter(filter()).with_writer(io::stderr);
    _ = builder.event_format(Plain).try_init();
}

fn filter() -> EnvFilter {
    let directives = std::env::var("RUST_LOG").ok().filter(|filter| !filter.is_empty());
    EnvFilter::new(directives.as_deref().unwrap_or("info"))
}

struct Plain;

impl<S, N> FormatEvent<S, N> for Plain
where
    S: tracing::Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut out: Writer<'_>,
        event: &tracing::Event<'_>,
    ) -> std::fmt::Result {
        let mut fields = String::new();
        context.format_fields(Writer::new(&mut fields), event)?;
        let level = match *event.metadata().level() {
            tracing::Level::ERROR => "error: ",
            tracing::Level::WARN => "warning: ",
            _ => "",
        };
        writeln!(out, "{level}{}", text::plain(&fields))
    }
}

/// Prints why the process ends. Standard error may be a pipe that nobody reads, and that must not keep it from ending.
pub fn print_before_exit(text: String) {
    let (done, printed) = sync_channel(1);
    _ = std::thread::Builder::new().spawn(move || done.send(io::stderr().write_all(text.as_bytes())));
    _ = printed.recv_timeout(Duration::from_secs(2));
}

/// Gives the last lines a moment to get out.
pub fn flush() {
    let deadline = Instant::now() + Duration::from_millis(500);
    while UNWRITTEN.load(Relaxed) > 0 && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Queues lines for the thread that prints them. `tracing` hands it each event in one write.
struct Sink {
    lines: SyncSender<Vec<u8>>,
    format: Format,
}

impl Write for Sink {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = match self.format {
            Format::Text => format!("{}\n", text::plain(String::from_utf8_lossy(event).trim_end())).into_bytes(),
            Format::Json => text::plain_json(event.to_vec()),
        };
        UNWRITTEN.fetch_add(1, Relaxed);
        if self.lines.try_send(line).is_err() {
            UNWRITTEN.fetch_sub(1, Relaxed);
            DROPPED.fetch_add(1, Relaxed);
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
