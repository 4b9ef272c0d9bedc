//! `test`, `soak`, `simulate` and `lint`.

use std::process::Command;
use std::{env, fs};

use anyhow::{Result, ensure};
use rewire_harness::{Binaries, Tool, javascript_tools, repository};

use crate::{bench, cargo, plugins, toolchain};

/// The end-to-end tests mostly wait, so more of them run at a time than a small machine has cores.
const TEST_THREADS: &str = "6";

/// Runs the tests of every workspace: all of them, or those whose names hold one of `filters`.
pub fn test(filters: &[&str]) -> Result<()> {
    Binaries::get()?;
    Tool::REGISTRY.get()?;
    Tool::HELM.get()?;
    Tool::CHROMEDRIVER.get()?;
    Tool::PROMETHEUS.get()?;
    javascript_tools()?;
    Tool::COSIGN_2.cached()?;
    Tool::COSIGN_3.cached()?;
    plugins::for_tests()?;
    // The benchmark's peer has no tests, and each run of the benchmark checks it.
    for workspace in cargo::workspaces()?.into_iter().filter(|workspace| !workspace.ends_with(bench::PEER)) {
        let mut test = cargo::command(&workspace);
        test.args(["test", "--workspace", "--locked", "--no-fail-fast", "--"]).args(filters);
        if env::var_os("RUST_TEST_THREADS").is_none() {
            test.env("RUST_TEST_THREADS", TEST_THREADS);
        }
        cargo::run(&mut test)?;
    }
    if filters.is_empty() { crate::languages::test() } else { Ok(()) }
}

/// Runs the tests in modules named `soak` at their full size, one at a time.
pub fn soak() -> Result<()> {
    Binaries::get()?;
    plugins::for_tests()?;
    let mut test = cargo::command(repository());
    test.args(["test", "--workspace", "--locked", "--tests", "--", "soak::", "--test-threads=1", "--nocapture"]);
    cargo::run(test.env("REWIRE_TEST_SIZE", "full"))
}

/// Runs the simulation over a range of seeds such as `0..1000`, or narrates one seed.
pub fn simulate(seeds: &str) -> Result<()> {
    let numbers = seeds.splitn(2, "..").all(|number| number.parse::<u64>().is_ok());
    ensure!(numbers, "{seeds:?} is neither a seed nor a range such as 0..1000");
    let mut test = cargo::command(repository());
    test.args(["test", "--package=kube-rewire-core", "--locked", "--lib", "--quiet"]);
    if seeds.contains("..") {
        // The core alone, so that no dependency is built again.
        test.arg("--config=profile.dev.package.kube-rewire-core.opt-level=1");
    }
    let worlds = ["simulation::no_change", "simulation::reading::no_key", "simulation::applying::no_wanted_child"];
    test.arg("--").args(worlds).args(["--nocapture", "--test-threads=1"]);
    cargo::run(test.env("REWIRE_SEEDS", seeds))
}

/// Checks the formatting of every workspace, the workflows and the chart, then runs clippy and the other linters.
pub fn lint() -> Result<()> {
    toolchain::ensure_linters()?;
    let workspaces = cargo::workspaces()?;
    for workspace in &workspaces {
        cargo::run(cargo::command(workspace).args(["fmt", "--all", "--check"]))?;
    }
    let workflows = fs::read_dir(repository().join(".github/workflows"))?.map(|entry| Ok(entry?.path()));
    cargo::run(Command::new(Tool::ACTIONLINT.get()?).args(workflows.collect::<Result<Vec<_>>>()?))?;
    cargo::run(
        Command::new(Tool::HELM.get()?).args(["lint", "--strict", "--quiet"]).arg(repository().join("deploy/chart")),
    )?;
    for workspace in &workspaces {
        let clippy = ["clippy", "--workspace", "--all-targets", "--locked", "--", "--deny", "warnings"];
        cargo::run(cargo::command(workspace).args(clippy))?;
    }
    crate::languages::lint()
}
