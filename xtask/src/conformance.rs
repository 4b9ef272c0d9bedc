//! `conformance`: compares `rewire replay` with controller-runtime's own predicates and handlers.

use std::process::Command;

use anyhow::Result;
use rewire_harness::{go, go_program, repository};

use crate::cargo;

/// Runs the program in `tests/go/conformance`, which takes `flags`.
pub fn run(flags: &[&str]) -> Result<()> {
    let rewire = cargo::build_host()?;
    let mut conformance = Command::new(go_program("tests/go/conformance")?);

    let plugin = repository().join("target/go/conformance.wasm");
    let mut build = go("tests/go/conformance/plugin")?;
    // With no commit in it, the module keeps its digest, and the host's cache has its code.
    build.args(["build", "-buildmode=c-shared", "-buildvcs=false", "-o"]).arg(&plugin);
    cargo::run(build.env("GOOS", "wasip1").env("GOARCH", "wasm"))?;

    conformance.env("REWIRE_CACHE_DIR", repository().join("target/debug/rewire-test-cache"));
    // A debug build compiles several times slower than a release does.
    conformance.env("REWIRE_COMPILE_TIME_LIMIT", "1h");
    cargo::run(conformance.arg("-rewire").arg(rewire).arg("-plugin").arg(plugin).args(flags))
}
