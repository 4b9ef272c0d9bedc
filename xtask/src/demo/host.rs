//! The demo's host: what its `log` reconciler prints, and what it logs.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rewire_harness::{ControlPlane, Process, Scratch};
use serde_json::Value;

use super::text;

pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// A command of `rewire` on the demo's cluster.
pub(super) fn command(rewire: &Path, name: &str, config: &Path, plane: &ControlPlane, scratch: &Scratch) -> Command {
    let mut command = Command::new(rewire);
    command.args([name, "-c"]).arg(config).arg("--kubeconfig").arg(plane.kubeconfig());
    command.env("REWIRE_CACHE_DIR", scratch.path().join("cache"));
    // A proxy for the outside world cannot reach a server on loopback.
    command.env_remove("RUST_LOG").env_remove("HTTPS_PROXY").env_remove("https_proxy");
    command
}

pub(super) struct Host {
    _process: Process,
    lines: Receiver<String>,
    log: PathBuf,
}

impl Host {
    pub(super) fn start(rewire: &Path, config: &Path, plane: &ControlPlane, scratch: &Scratch) -> Result<Self> {
        let log = scratch.path().join("host.log");
        let mut command = command(rewire, "run", config, plane, scratch);
        command.arg("--log-format=json");
        command.args(["metrics", "health-probe", "admin"].map(|server| format!("--{server}-bind-address=0")));
        let mut process = Process::spawn(command.stdout(Stdio::piped()).stderr(File::create(&log)?))?;

        let stdout = BufReader::new(process.take_stdout().context("the host has no standard output")?);
        let (sender, lines) = mpsc::sync_channel(64);
        thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { _process: process, lines, log })
    }

    pub(super) fn next_reconcile(&self) -> Result<Value> {
        let line = self
            .lines
            .recv_timeout(PATIENCE)
            .with_context(|| format!("the host reconciles nothing. Its log:\n{}", self.log()))?;
        Ok(serde_json::from_str(&line)?)
    }

    pub(super) fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    /// The first message of its log that holds `words`, without the path of the folder that it runs from.
    pub(super) fn logged(&self, words: &str) -> Result<Option<String>> {
        let (log, folder) = (fs::read_to_string(&self.log)?, self.log.with_file_name(""));
        let line =
            log.lines().filter(|line| line.contains(words)).find_map(|line| serde_json::from_str::<Value>(line).ok());
        Ok(line.map(|line| text(&line["message"]).replace(&*folder.to_string_lossy(), "")))
    }
}
