//! Runs cargo in the repository's workspaces.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use rewire_harness::repository;
use serde_json::Value;

/// The cargo that started this task, to be run in `workspace`.
pub fn command(workspace: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(workspace);
    // `cargo run` describes this package in the environment. Build scripts that watch those variables, as ring's
    // does, would run again, and all that depends on them would be rebuilt.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Runs a command to its end, with its output on the terminal.
pub fn run(command: &mut Command) -> Result<()> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let status = command.status().with_context(|| format!("cannot start `{line}`"))?;
    let folder = command.get_current_dir().unwrap_or(Path::new("."));
    ensure!(status.success(), "`{line}` failed in {} ({status})", folder.display());
    Ok(())
}

/// Every folder of the repository that has a lock file, the root first.
pub fn workspaces() -> Result<Vec<PathBuf>> {
    folders_with("Cargo.lock")
}

/// Every folder of the repository that has a file of this name.
pub fn folders_with(file: &str) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![repository().to_owned()]);
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            let name = entry.file_name();
            if name == file {
                found.push(folder.clone());
            } else if entry.file_type()?.is_dir() && name != "target" && !name.as_encoded_bytes().starts_with(b".") {
                pending.push(entry.path());
            }
        }
    }
    found.sort();
    Ok(found)
}

/// Builds the `rewire` binary and returns its path.
pub fn build_host() -> Result<PathBuf> {
    // With the whole workspace and any one test, cargo picks the features that `cargo test --workspace` does, so the
    // two builds share their dependencies. The harness's test is the cheapest.
    build(&["--workspace", "--test", "lifetime"])
}

/// Builds the `rewire` binary as `cargo install` would, and returns its path.
pub fn build_release() -> Result<PathBuf> {
    build(&["--release", "--locked"])
}

fn build(flags: &[&str]) -> Result<PathBuf> {
    let build = command(repository())
        .args(["build", "--bin", "rewire"])
        .args(flags)
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    ensure!(build.status.success(), "the host does not build");
    serde_json::Deserializer::from_slice(&build.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok)
        .filter(|message| message["target"]["name"] == "rewire")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo did not say where the rewire binary is")
}
