//! Writes to standard output. A closed pipe, as with `| head`, is not an error.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use kube_rewire_core::text;
use serde::Serialize;

use crate::error::HostError;

/// Whether a command succeeded. If not, the command has said why, and exits with 1.
pub type Outcome = Result<bool, HostError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct OutputArgs {
    /// How to print
    #[arg(short, long = "output", value_name = "FORMAT", default_value = "text")]
    pub output: Format,
}

/// Buffered standard output. It keeps its first error, and writes nothing after that.
pub struct Output {
    out: BufWriter<StdoutLock<'static>>,
    error: Option<io::Error>,
}

impl Output {
    pub fn new() -> Self {
        Self { out: BufWriter::with_capacity(64 << 10, io::stdout().lock()), error: None }
    }

    /// Whether it is still worth producing more.
    pub fn is_open(&self) -> bool {
        self.error.is_none()
    }

    /// Writes without escaping: text that the caller has escaped, or data that is not for a terminal.
    pub fn raw(&mut self, bytes: impl AsRef<[u8]>) {
        self.attempt(|out| out.write_all(bytes.as_ref()));
    }

    /// Writes exactly one line, even if `line` holds line breaks or escape codes.
    pub fn line(&mut self, line: impl Display) {
        self.attempt(|out| writeln!(out, "{}", text::plain(line.to_string().trim_end())));
    }

    /// Writes `value` as one line of JSON.
    pub fn json(&mut self, value: &impl Serialize) {
        self.attempt(|out| {
            out.write_all(&text::plain_json(serde_json::to_vec(value)?))?;
            out.write_all(b"\n")
        });
    }

    pub fn flush(&mut self) {
        self.attempt(Write::flush);
    }

    pub fn finish(mut self) -> Result<(), HostError> {
        self.flush();
        match self.error {
            Some(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(HostError::failure(format!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        }
    }

    fn attempt(&mut self, write: impl FnOnce(&mut BufWriter<StdoutLock<'static>>) -> io::Result<()>) {
        if self.error.is_none() {
            self.error = write(&mut self.out).err();
        }
    }
}

impl OutputArgs {
    /// Prints a report as JSON, or has `show` print it.
    pub fn print<T: Serialize>(self, report: &T, show: impl FnOnce(&T, &mut Output)) -> Result<(), HostError> {
        let mut out = Output::new();
        match self.output {
            Format::Json => out.json(report),
            Format::Text => show(report, &mut out),
        }
        out.finish()
    }
}
