//! `test`, `soak` and `lint`.

use std::env;

use anyhow::Result;
use rewire_harness::{Binaries, Tool, repository};

use crate::{cargo, toolchain};

/// The end-to-end tests mostly wait, so more of them run at a time than a small machine has cores.
const TEST_THREADS: &str = "6";

/// Runs the tests of every workspace: all of them, or those whose names hold one of `filters`.
pub fn test(filters: &[&str]) -> Result<()> {
    Binaries::get()?;
    Tool::REGISTRY.get()?;
    toolchain::ensure_wasm_target()?;
    for workspace in cargo::workspaces()? {
        let mut test = cargo::command(&workspace);
        test.args(["test", "--workspace", "--locked", "--no-fail-fast", "--"]).args(filters);
        if env::var_os("RUST_TEST_THREADS").is_none() {
            test.env("RUST_TEST_THREADS", TEST_THREADS);
        }
        cargo::run(&mut test)?;
    }
    Ok(())
}

/// Runs the tests in modules named `soak` at their full size, one at a time.
pub fn soak() -> Result<()> {
    Binaries::get()?;
    toolchain::ensure_wasm_target()?;
    let mut test = cargo::command(repository());
    test.args(["test", "--workspace", "--locked", "--tests", "--", "soak::", "--test-threads=1", "--nocapture"]);
    cargo::run(test.env("REWIRE_TEST_SIZE", "full"))
}

/// Checks the formatting of every workspace, then runs clippy with warnings denied.
pub fn lint() -> Result<()> {
    toolchain::ensure_linters()?;
    let workspaces = cargo::workspaces()?;
    for workspace in &workspaces {
        cargo::run(cargo::command(workspace).args(["fmt", "--all", "--check"]))?;
    }
    for workspace in &workspaces {
        let clippy = ["clippy", "--workspace", "--all-targets", "--locked", "--", "--deny", "warnings"];
        cargo::run(cargo::command(workspace).args(clippy))?;
    }
    Ok(())
}
