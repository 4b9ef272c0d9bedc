//! Names a lack of file descriptors. By itself it shows only as failures of whatever next opens a file or a socket.

use std::fs::File;
use std::io;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};

const POLL: Duration = Duration::from_secs(1);
const REPEAT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Shortage {
    #[error(
        "the process has run out of file descriptors, at its limit of {0}, and each watched namespace of each kind \
         takes one: raise `ulimit -n`, or watch all namespaces in place of a long list"
    )]
    Process(u64),
    #[error("the machine has run out of file descriptors: raise fs.file-max")]
    Machine,
}

impl Shortage {
    /// The shortage that `error` stands for, if any.
    pub fn behind(error: &io::Error) -> Option<Self> {
        match Errno::from_io_error(error)? {
            Errno::MFILE => Some(Self::Process(getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX))),
            Errno::NFILE => Some(Self::Machine),
            _ => None,
        }
    }

    pub fn now() -> Option<Self> {
        Self::behind(&placeholder().err()?)
    }
}

/// A file that does nothing but hold a descriptor.
pub fn placeholder() -> io::Result<File> {
    File::open("/dev/null")
}

/// Logs a shortage once a minute while it lasts. It never returns.
pub async fn report() {
    loop {
        let shortage = Shortage::now().inspect(|shortage| tracing::error!("{shortage}"));
        tokio::time::sleep(if shortage.is_some() { REPEAT } else { POLL }).await;
    }
}
