//! Checks the Go and the Python in the repository.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rewire_harness::{go, python_tools, repository};

use crate::cargo::{folders_with, run};

/// Runs the tests of the Go adapter, and of the benchmark's driver.
pub fn test() -> Result<()> {
    run(go("adapters/go")?.args(["test", "./..."]))?;
    run(go("bench/go")?.args(["test", "./driver", "./report"]))
}

/// Runs gofmt and go vet, then ruff and mypy.
pub fn lint() -> Result<()> {
    let modules = folders_with("go.mod")?;
    let root = String::from_utf8(go(".")?.args(["env", "GOROOT"]).output()?.stdout)?;
    let mut gofmt = Command::new(Path::new(root.trim()).join("bin/gofmt"));
    let unformatted = gofmt.current_dir(repository()).arg("-l").args(&modules).output()?;
    let said = String::from_utf8([unformatted.stdout, unformatted.stderr].concat())?;
    ensure!(unformatted.status.success() && said.is_empty(), "gofmt is not content with:\n{said}");
    for module in &modules {
        run(go(module)?.args(["vet", "./..."]))?;
    }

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
