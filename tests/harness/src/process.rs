//! Processes and folders that do not outlive their owner.
//!
//! `Drop` is not enough: it runs neither for a static nor in a process that is killed. So each one has a watchdog, a
//! shell that blocks on a pipe from the owner. The kernel closes the pipe when the owner ends, and the shell cleans up.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, ChildStdout, Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

struct Watchdog(Child);

impl Watchdog {
    /// Runs `script` when this process ends. It leads a process group, which keeps a terminal's Ctrl-C from it.
    fn arm(script: &str, argument: &OsStr) -> Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", &format!("read -r line; {script}"), "watchdog"])
            .arg(argument)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Self(shell))
    }

    fn group(&self) -> Pid {
        Pid::from_child(&self.0)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // The leader is not reaped yet, so the group's id cannot belong to anyone else.
        let _ = kill_process_group(self.group(), Signal::KILL);
        let _ = self.0.wait();
    }
}

/// A child process. It is killed, with its own children, when this is dropped or this process ends.
pub struct Process {
    child: Child,
    _watchdog: Watchdog,
}

impl Process {
    /// Starts `command` with no standard input.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // The child is born into the watchdog's group, so there is no moment at which it could be orphaned.
        let watchdog = Watchdog::arm("kill -s KILL 0", OsStr::new(""))?;
        let child = command
            .process_group(watchdog.group().as_raw_nonzero().get())
            .stdin(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { child, _watchdog: watchdog })
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Takes the standard output, if it was piped.
    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout.take()
    }

    /// Takes the standard error, if it was piped.
    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr.take()
    }

    /// How the process ended, or `None` while it runs.
    pub fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// Sends a signal. It is an error if the process has ended.
    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        ensure!(self.exit_status()?.is_none(), "process {} has already ended", self.id());
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A private temporary folder. It is removed when this is dropped or this process ends.
pub struct Scratch {
    folder: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    /// Makes an empty folder.
    pub fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("rewire-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context("cannot make a temporary folder")?;
        // Twice, because a child that is being killed at the same moment may still write a file.
        let watchdog = Watchdog::arm(r#"rm -rf -- "$1"; sleep 1; rm -rf -- "$1""#, folder.path().as_os_str())?;
        Ok(Self { folder, _watchdog: watchdog })
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file in the folder, by rename so that no reader sees half of it, and returns its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let (staged, path) = (self.path().join(format!(".{name}.new")), self.path().join(name));
        fs::write(&staged, content)
            .and_then(|()| fs::rename(&staged, &path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }
}

/// Runs `command` to its end and returns its standard output. A failure is an error that quotes its standard error.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {program}"))?;
    ensure!(
        output.status.success(),
        "{program} failed ({}): {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
