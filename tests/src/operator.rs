//! What an operator does with a running host: read its status, and change its files.

use rustix::process::Signal;
use serde_json::Value;

use crate::{Finished, Host, eventually, rewire};

impl Host {
    /// The answer to `GET /v1/status`.
    #[track_caller]
    pub fn status(&self) -> Value {
        let (code, body) = self.get("admin", "/v1/status");
        assert_eq!(code, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Waits until the part of the status at `pointer` is as `wanted`, and returns it.
    #[track_caller]
    pub fn wait_status(&self, pointer: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(|| {
            let part = self.status().pointer(pointer).cloned().unwrap_or_default();
            if wanted(&part) { Ok(part) } else { Err(format!("the status at {pointer} is {part:#}")) }
        })
    }

    /// Waits until the JSON of a command such as `explain` is as `wanted`, and returns it.
    #[track_caller]
    pub fn wait_answer(&self, arguments: &[&str], wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(|| match self.ask(arguments).json().pop() {
            Some(answer) if wanted(&answer) => Ok(answer),
            answer => Err(format!("{arguments:?} gives {:#}", answer.unwrap_or_default())),
        })
    }

    /// What a command such as `explain` prints for people.
    #[track_caller]
    pub fn tell(&self, arguments: &[&str]) -> String {
        let run = Finished::run(rewire().args(arguments).args(["--admin", &self.url("admin")]));
        assert_eq!(run.code, Some(0), "{run:#?}");
        run.stdout
    }

    /// Replaces a file beside the configuration in one step.
    pub fn replace(&self, name: &str, content: impl AsRef<[u8]>) {
        let written = self.folder().write("next", content).unwrap();
        std::fs::rename(written, self.folder().path().join(name)).unwrap();
    }

    /// Replaces a file and sends SIGHUP. Waits for the reload, and returns the reason if it is rejected.
    #[track_caller]
    pub fn offer(&self, name: &str, content: impl AsRef<[u8]>) -> Result<(), String> {
        let before = self.status()["config"].take();
        self.replace(name, content);
        self.signal(Signal::HUP);
        let after = self.wait_status("/config", |now| ["reloads", "rejections"].iter().any(|n| now[n] != before[n]));
        after["rejected"]["reason"].as_str().map_or(Ok(()), |reason| Err(reason.to_owned()))
    }

    /// [`Self::offer`]s a configuration.
    #[track_caller]
    pub fn reload(&self, config: &Value) -> Result<(), String> {
        self.offer("rewire.yaml", format!("{config:#}"))
    }

    /// Waits until the watch at `pointer` has been swapped `count` times, and has caught up.
    #[track_caller]
    pub fn wait_swapped(&self, pointer: &str, count: usize) -> Value {
        self.wait_status(pointer, |watch| watch["swaps"] == count && watch["catchingUp"] == false)
    }
}
