//! Checks the Python in the repository.

use std::fs;
use std::process::Command;

use anyhow::Result;
use rewire_harness::{python_tools, repository};

use crate::cargo::run;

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
    for role in ["mapper", "predicate"] {
        let bindings = repository().join("target/python-bindings").join(role);
        if bindings.exists() {
            fs::remove_dir_all(&bindings)?;
        }
        run(tool("componentize-py")
            .args(["-q", "-d", "wit", "-w", &format!("described-{role}-plugin"), "bindings"])
            .arg(&bindings))?;
        let mut mypy = tool("mypy");
        mypy.env("MYPYPATH", &bindings).args(["--strict", "--follow-imports=silent", "--cache-dir=target/mypy"]);
        run(mypy
            .args(["app.py", "plugin.py"].map(|file| format!("host/scaffold/{role}/{file}")))
            .arg("host/scaffold/python/common.py"))?;
    }
    Ok(())
}
