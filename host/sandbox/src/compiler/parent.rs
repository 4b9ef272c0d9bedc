//! The host's side: starts a compiler, keeps its time, and leaves no process behind.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::time::{Duration, Instant};

use kube_rewire_core::text::{self, MAX_MESSAGE};

use super::child;
use super::codegen::Memories;
use super::protocol::{JOB_VARIABLE, Job, PROCESS_NAME, Reply};
use crate::error::LoadError;

/// How often the host looks at the clock, and at whether the code is still wanted.
const POLL: Duration = Duration::from_millis(20);
/// Each thread holds a function in memory. With a bound on them, a plugin that fits the limit does on any machine.
const MAX_THREADS: usize = 8;

/// A running compiler. Dropping this ends it.
pub struct Compilation {
    child: Child,
    socket: UnixStream,
    started: Instant,
    time_limit: Duration,
    memory_limit: u64,
}

/// Whether an error of [`Compilation::start`] says that this program can never start a compiler.
pub fn is_permanent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::NotFound | ErrorKind::PermissionDenied)
}

impl Compilation {
    pub fn start(memories: Memories, time_limit: Duration, memory_limit: u64) -> io::Result<Self> {
        if !child::is_in_executable()? {
            return Err(io::Error::new(ErrorKind::Unsupported, "the host is not part of a Linux executable"));
        }
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(POLL))?;
        socket.set_write_timeout(Some(POLL))?;
        let job = Job { host: process::id(), memories, memory_limit };
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
        // This link is to the file that runs, even after its name was given to another.
        let child = Command::new("/proc/self/exe")
            .arg0(PROCESS_NAME)
            .env(JOB_VARIABLE, serde_json::to_string(&job)?)
            .env("RAYON_NUM_THREADS", threads.to_string())
            .env("RUST_BACKTRACE", "0")
            // A terminal's Ctrl-C is for the host, which would else take the child's end for a fault of the plugin.
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        Ok(Self { child, socket, started: Instant::now(), time_limit, memory_limit })
    }

    /// Sends the component, and waits for its code.
    pub fn finish(mut self, mut bytes: &[u8], is_cancelled: &dyn Fn() -> bool) -> Result<Vec<u8>, LoadError> {
        self.persist(is_cancelled, |mut socket| {
            while !bytes.is_empty() {
                bytes = &bytes[socket.write(bytes)?..];
            }
            socket.shutdown(Shutdown::Write)
        })?;
        // The child held all that it sends, so its memory limit bounds this too.
        let mut sent = Vec::new();
        self.persist(is_cancelled, |mut socket| socket.read_to_end(&mut sent).map(drop))?;
        match Reply::parse(sent) {
            Some((Reply::Code(_), code)) => Ok(code),
            Some((Reply::Refused(refusal), _)) => Err(refusal.into()),
            Some((Reply::PassedMemoryLimit, _)) => Err(LoadError::CompileMemory(self.memory_limit)),
            None => Err(self.crash()),
        }
    }

    /// Repeats `step` for as long as it times out. Any other error means that the child has gone, as its reply shows.
    fn persist(
        &self,
        is_cancelled: &dyn Fn() -> bool,
        mut step: impl FnMut(&UnixStream) -> io::Result<()>,
    ) -> Result<(), LoadError> {
        let must_wait = |error: io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
        while step(&self.socket).is_err_and(must_wait) {
            if is_cancelled() {
                return Err(LoadError::Cancelled);
            } else if self.started.elapsed() > self.time_limit {
                return Err(LoadError::CompileTime(self.time_limit));
            }
        }
        Ok(())
    }

    /// Says how a child ended that gave no reply.
    fn crash(&mut self) -> LoadError {
        _ = self.child.kill();
        let status = self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let mut said = Vec::new();
        if let Some(stderr) = self.child.stderr.take() {
            _ = stderr.take(MAX_MESSAGE as u64).read_to_end(&mut said);
        }
        let said = Vec::from_iter(String::from_utf8_lossy(&said).split_whitespace().map(str::to_owned)).join(" ");
        LoadError::CompilerEnded(text::message(&if said.is_empty() { status } else { format!("{status}: {said}") }))
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
