//! The process's resource limits, as `ulimit` sets them.

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Makes the most of the limits, and keeps them from killing the process. A tokio runtime must be entered.
pub fn adapt() {
    // Each watched namespace takes a connection. The usual soft limit of 1,024 exists only for `select`.
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "cannot raise the limit on file descriptors");
    }
    // With a handler, which stays for good, a write beyond `ulimit -f` fails like one to a full disk.
    if let Err(error) = signal(SignalKind::from_raw(Signal::XFSZ.as_raw())) {
        tracing::debug!(%error, "cannot handle SIGXFSZ");
    }
}
