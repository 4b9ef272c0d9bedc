//! Checks the Go in the repository.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rewire_harness::{go, repository};

use crate::cargo::{folders_with, run};

/// The packages that are built as plugins too, by their module.
const GUESTS: [(&str, &[&str]); 3] = [
    ("guest-sdk/go", &["./..."]),
    ("guest-sdk/go/bridge", &["./..."]),
    ("tests/go", &["./plugins/...", "./conformance/plugin"]),
];

/// Runs the tests of the Go adapter, of the SDK and its bridge, and of the benchmark's driver.
pub fn test() -> Result<()> {
    for module in ["adapters/go", "guest-sdk/go", "guest-sdk/go/bridge"] {
        run(go(module)?.args(["test", "./..."]))?;
    }
    run(go("bench/go")?.args(["test", "./driver", "./report"]))
}

/// Runs gofmt, and go vet for this machine and for wasip1.
pub fn lint() -> Result<()> {
    let modules = folders_with("go.mod")?;
    let root = String::from_utf8(go(".")?.args(["env", "GOROOT"]).output()?.stdout)?;
    let mut gofmt = Command::new(Path::new(root.trim()).join("bin/gofmt"));
    let unformatted = gofmt.current_dir(repository()).arg("-l").args(&modules).arg("host/scaffold/go").output()?;
    let said = String::from_utf8([unformatted.stdout, unformatted.stderr].concat())?;
    ensure!(unformatted.status.success() && said.is_empty(), "gofmt is not content with:\n{said}");
    for module in &modules {
        run(go(module)?.args(["vet", "./..."]))?;
    }
    for (module, packages) in GUESTS {
        run(go(module)?.env("GOOS", "wasip1").env("GOARCH", "wasm").arg("vet").args(packages))?;
    }
    Ok(())
}
