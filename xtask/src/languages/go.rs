//! Checks the Go in the repository.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rewire_harness::{go, repository};

use crate::cargo::{folders_with, run};

/// Runs the tests of the Go adapter, and of the benchmark's driver.
pub fn test() -> Result<()> {
    run(go("adapters/go")?.args(["test", "./..."]))?;
    run(go("bench/go")?.args(["test", "./driver", "./report"]))
}

/// Runs gofmt and go vet.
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
    Ok(())
}
