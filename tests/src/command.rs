//! Finds the `rewire` binary and runs its short commands.

use std::env;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use rewire_harness::{Process, Scratch};
use serde_json::Value;

use crate::eventually;

/// The flags with which `rewire run` listens on no port.
pub const NO_SERVERS: [&str; 3] =
    ["--metrics-bind-address=0", "--health-probe-bind-address=0", "--admin-bind-address=0"];

/// The `rewire` of this build, cut off from the user's own clusters, proxies and settings.
pub fn rewire() -> Command {
    let profile = profile();
    let binary = profile.join("rewire");
    assert!(binary.is_file(), "{} is missing: run the tests with `cargo xtask test`", binary.display());

    let mut command = Command::new(binary);
    command.env_clear().env("HOME", profile.join("no-such-home")).env("RUST_BACKTRACE", "1");
    command.env("REWIRE_CACHE_DIR", plugin_cache());
    // Whether a compile is slow enough to be logged depends on the machine, and on which test comes first.
    command.env("RUST_LOG", "info,kube_rewire::compile=off");
    command.envs(["PATH", "TMPDIR", "LLVM_PROFILE_FILE"].iter().filter_map(|name| Some((name, env::var_os(name)?))));
    command
}

/// Where hosts keep compiled plugins. It is shared, so that each plugin is compiled once for all tests.
pub fn plugin_cache() -> PathBuf {
    profile().join("rewire-test-cache")
}

fn profile() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(2).expect("tests run from target/PROFILE/deps").to_owned()
}

/// What a command left when it ended.
#[derive(Debug)]
pub struct Finished {
    /// The exit code, or `None` after a signal.
    pub code: Option<i32>,
    /// The standard output.
    pub stdout: String,
    /// The standard error.
    pub stderr: String,
}

impl Finished {
    /// Runs a command to its end.
    #[track_caller]
    pub fn run(command: &mut Command) -> Self {
        let scratch = Scratch::new().unwrap();
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| scratch.path().join(name));
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let mut process = Process::spawn(command).unwrap();
        let status = eventually(|| {
            let said = || fs::read_to_string(&stderr).unwrap_or_default();
            process.exit_status().unwrap().ok_or_else(|| format!("the command runs. It said:\n{}", said()))
        });
        let [stdout, stderr] = [stdout, stderr].map(|path| fs::read_to_string(path).unwrap());
        Self { code: status.code(), stdout, stderr }
    }

    /// The JSON values on the standard output.
    #[track_caller]
    pub fn json(&self) -> Vec<Value> {
        let values = serde_json::Deserializer::from_str(&self.stdout).into_iter().collect::<Result<_, _>>();
        values.unwrap_or_else(|error| panic!("{error} in {self:#?}"))
    }

    /// Asserts that the command refused its input, in a message with all of `words`.
    #[track_caller]
    pub fn assert_refused(&self, words: &[&str]) {
        assert_eq!(self.code, Some(2), "{self:#?}");
        assert!(words.iter().all(|word| self.stderr.contains(word)), "not all of {words:?} are in: {}", self.stderr);
    }
}
