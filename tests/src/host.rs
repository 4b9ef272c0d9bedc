//! Runs `rewire run`, and looks at it from outside: its probes, its output and its exit code.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;
use rewire_harness::{Process, Scratch};
use rustix::process::Signal;
use serde_json::Value;

use crate::wait::PATIENCE;
use crate::{Finished, RUNTIME, eventually, rewire};

/// One of a process's two outputs.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    /// Where the `log` reconciler prints.
    Stdout,
    /// Where logs go.
    Stderr,
}

/// A host that is yet to start.
pub struct Launch {
    command: Command,
    folder: Scratch,
    kubeconfig: PathBuf,
}

impl Launch {
    /// A host with this configuration, as YAML or JSON.
    pub fn new(config: &str, kubeconfig: &Path) -> Self {
        let folder = Scratch::new().unwrap();
        Self::with(folder.write("rewire.yaml", config).unwrap().as_os_str(), folder, kubeconfig)
    }

    /// A host whose configuration is elsewhere, as in a ConfigMap.
    pub fn from_source(source: &str, kubeconfig: &Path) -> Self {
        Self::with(source.as_ref(), Scratch::new().unwrap(), kubeconfig)
    }

    /// A host with these arguments and no others. They must make it log as JSON.
    pub fn exactly(arguments: impl IntoIterator<Item: AsRef<OsStr>>, kubeconfig: &Path) -> Self {
        Self { command: rewire(), folder: Scratch::new().unwrap(), kubeconfig: kubeconfig.to_owned() }.args(arguments)
    }

    fn with(config: &OsStr, folder: Scratch, kubeconfig: &Path) -> Self {
        let mut command = rewire();
        command.args(["run", "--log-format=json", "-c"]).arg(config);
        command.args(["metrics", "health-probe", "admin"].map(|server| format!("--{server}-bind-address=127.0.0.1:0")));
        Self { command, folder, kubeconfig: kubeconfig.to_owned() }
    }

    /// The folder of `rewire.yaml`.
    pub fn folder(&self) -> &Scratch {
        &self.folder
    }

    /// Uses another kubeconfig.
    pub fn kubeconfig(self, path: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: path.into(), ..self }
    }

    /// Runs another program that takes the same arguments.
    pub fn program(self, path: &Path) -> Self {
        let mut command = Command::new(path);
        command.env_clear().envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.args(self.command.get_args());
        Self { command, ..self }
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Runs the host under a limit, such as `-Sn 64`.
    pub fn ulimit(self, limit: &str) -> Self {
        let mut command = Command::new("/bin/sh");
        command.env_clear().envs(self.command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.arg("-c").arg(format!(r#"ulimit {limit} && exec "$0" "$@""#));
        command.arg(self.command.get_program()).args(self.command.get_args());
        Self { command, ..self }
    }

    /// Starts the host and waits until it is ready.
    #[track_caller]
    pub fn ready(self) -> Host {
        let host = self.start();
        host.wait_ready();
        host
    }

    /// Starts the host.
    pub fn start(mut self) -> Host {
        let (stdout, stderr) = (Tap::new(), Tap::new());
        self.command.arg("--kubeconfig").arg(&self.kubeconfig).stdout(stdout.writer()).stderr(stderr.writer());
        let process = Mutex::new(Process::spawn(&mut self.command).unwrap());
        let _runtime = RUNTIME.enter();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        Host { process, stdout, stderr, client, folder: self.folder }
    }
}

/// A running host. It is killed when dropped, and a test that fails shows the end of its log.
pub struct Host {
    process: Mutex<Process>,
    stdout: Tap,
    stderr: Tap,
    client: reqwest::Client,
    folder: Scratch,
}

impl Host {
    /// The folder of `rewire.yaml`.
    pub fn folder(&self) -> &Scratch {
        &self.folder
    }

    /// The URL of the `health`, `metrics` or `admin` server.
    #[track_caller]
    pub fn url(&self, server: &str) -> String {
        let line = self.wait_log(&[r#""listening""#, &format!(r#""server":"{server}""#)]);
        format!("http://{}", serde_json::from_str::<Value>(&line).unwrap()["address"].as_str().unwrap())
    }

    /// The status and the body that one of the host's servers answers.
    #[track_caller]
    pub fn get(&self, server: &str, path: &str) -> (u16, String) {
        let request = self.client.get(self.url(server) + path);
        let answer = RUNTIME.block_on(async {
            let response = request.send().await?;
            Ok::<_, reqwest::Error>((response.status().as_u16(), response.text().await?))
        });
        answer.unwrap()
    }

    /// Runs a command such as `status` against this host, with `-o json`.
    #[track_caller]
    pub fn ask(&self, arguments: &[&str]) -> Finished {
        Finished::run(rewire().args(arguments).args(["--admin", &self.url("admin"), "-o", "json"]))
    }

    /// Waits until `/readyz` answers 200.
    #[track_caller]
    pub fn wait_ready(&self) {
        eventually(|| match self.get("health", "/readyz") {
            (200, _) => Ok(()),
            answer => Err(format!("the host is not ready: {answer:?}")),
        });
    }

    /// Waits until `/readyz` answers 503 with all of `words`, in any case, and returns its text.
    #[track_caller]
    pub fn wait_unready(&self, words: &[&str]) -> String {
        eventually(|| match self.get("health", "/readyz") {
            (503, text) if has_all(&text, words) => Ok(text),
            answer => Err(format!("/readyz is not 503 with {words:?}: {answer:?}")),
        })
    }

    /// Waits for a log line with all of `words`, in any case, and returns it.
    #[track_caller]
    pub fn wait_log(&self, words: &[&str]) -> String {
        eventually(|| {
            let found = self.stderr.state.lock().lines.iter().find(|line| has_all(line, words)).cloned();
            found.ok_or_else(|| {
                assert!(self.is_running(), "the host ended before it logged {words:?}");
                format!("no log line has {words:?}")
            })
        })
    }

    /// The lines that the host has written so far.
    pub fn lines(&self, stream: Stream) -> Vec<String> {
        self.tap(stream).state.lock().lines.clone()
    }

    /// Stops reading one of the outputs and fills its pipe, so that the host's writes to it block.
    pub fn clog(&self, stream: Stream) {
        self.tap(stream).clog();
    }

    /// Whether the process is still there.
    pub fn is_running(&self) -> bool {
        self.process.lock().exit_status().unwrap().is_none()
    }

    /// Sends a signal.
    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        self.process.lock().signal(signal).unwrap();
    }

    /// Waits for the process to end, and returns its exit code.
    #[track_caller]
    pub fn wait_exit(&self) -> Option<i32> {
        eventually(|| self.process.lock().exit_status().unwrap().ok_or_else(|| "the host runs".to_owned())).code()
    }

    /// A file of the process's folder in `/proc`.
    #[cfg(target_os = "linux")]
    pub fn proc(&self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.process.lock().id())).unwrap()
    }

    /// The clock ticks that the threads of this name have spent outside the kernel.
    #[cfg(target_os = "linux")]
    pub fn ticks(&self, thread: &str) -> u64 {
        const USER_TIME: usize = 11;
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.lock().id())).unwrap();
        let stats = threads.filter_map(|it| std::fs::read_to_string(it.ok()?.path().join("stat")).ok());
        let ticks =
            |stat: String| stat.split_once(&format!("({thread}) "))?.1.split(' ').nth(USER_TIME)?.parse::<u64>().ok();
        stats.filter_map(ticks).sum()
    }

    /// A number in the process's `status` file, such as `Threads`, or `VmRSS` in KiB.
    #[cfg(target_os = "linux")]
    pub fn usage(&self, name: &str) -> usize {
        let status = self.proc("status");
        let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).unwrap();
        value.trim_end_matches("kB").trim().parse().unwrap()
    }

    /// How many file descriptors the process has open.
    #[cfg(target_os = "linux")]
    pub fn descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.process.lock().id())).unwrap().count()
    }

    /// The most memory that the process has had resident, in bytes.
    #[cfg(target_os = "linux")]
    pub fn peak_memory(&self) -> usize {
        self.usage("VmHWM") * 1024
    }

    fn tap(&self, stream: Stream) -> &Tap {
        match stream {
            Stream::Stdout => &self.stdout,
            Stream::Stderr => &self.stderr,
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let log = self.lines(Stream::Stderr);
        if thread::panicking() {
            eprintln!("The host's log ends:\n{}", log[log.len().saturating_sub(30)..].join("\n"));
        } else if let Some(line) = log.iter().find(|line| line.starts_with("thread '") && line.contains("panicked")) {
            panic!("the host panicked: {line}");
        }
    }
}

fn has_all(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().all(|word| text.contains(&word.to_lowercase()))
}

/// A pipe whose lines a thread collects.
struct Tap {
    writer: PipeWriter,
    /// Keeps the pipe open once the thread has stopped reading.
    _reader: PipeReader,
    state: Arc<Mutex<TapState>>,
}

#[derive(Default)]
struct TapState {
    lines: Vec<String>,
    clogged: bool,
}

impl Tap {
    fn new() -> Self {
        let (reader, writer) = io::pipe().unwrap();
        let state = Arc::<Mutex<TapState>>::default();
        let (source, sink) = (BufReader::new(reader.try_clone().unwrap()), state.clone());
        thread::spawn(move || {
            for line in source.split(b'\n').map_while(Result::ok) {
                let mut state = sink.lock();
                if state.clogged {
                    break;
                }
                state.lines.push(String::from_utf8_lossy(&line).into_owned());
            }
        });
        Self { writer, _reader: reader, state }
    }

    fn writer(&self) -> PipeWriter {
        self.writer.try_clone().unwrap()
    }

    fn clog(&self) {
        self.state.lock().clogged = true;
        let mut writer = self.writer();
        // This blocks once the pipe is full, and fails when the tap is dropped.
        thread::spawn(move || while writer.write_all(&[b'\n'; 1 << 16]).is_ok() {});
    }
}
