//! Checks the Python in the repository.

use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use rewire_harness::{python_tools, repository};

use crate::cargo::run;

const SDK: &str = "guest-sdk/python";

/// What mypy checks together. Several have a module named `plugin`.
const PROGRAMS: [&[&str]; 5] = [
    &[SDK, "bench/languages.py"],
    &["host/scaffold/mapper", "host/scaffold/python/app.py"],
    &["host/scaffold/predicate"],
    &["host/scaffold/reconciler"],
    &["tests/contract/python"],
];

/// Runs the unit tests of the SDK.
pub fn test() -> Result<()> {
    run(Command::new("python3").current_dir(repository().join(SDK)).args(["-B", "-m", "unittest", "discover", "tests"]))
}

/// Runs ruff and mypy.
pub fn lint() -> Result<()> {
    let tools = python_tools()?.join("bin");
    let tool = |name: &str| {
        let mut command = Command::new(tools.join(name));
        command.current_dir(repository());
        command
    };
    run(tool("ruff").args(["format", "--check", "--quiet"]))?;
    run(tool("ruff").args(["check", "--quiet"]))?;
    let bindings = repository().join("target/python-bindings");
    if bindings.exists() {
        fs::remove_dir_all(&bindings)?;
    }
    run(tool("componentize-py").args(["-q", "-d", "wit", "-w", "readers-mapper-plugin", "bindings"]).arg(&bindings))?;
    let path = env::join_paths([bindings, repository().join(SDK)])?;
    for program in PROGRAMS {
        let flags = ["--strict", "--follow-imports=silent", "--cache-dir=target/mypy"];
        run(tool("mypy").env("MYPYPATH", &path).args(flags).args(program))?;
    }
    Ok(())
}
