//! `conformance`: compares `rewire replay` with controller-runtime's own predicates and handlers.

use std::process::Command;

use anyhow::Result;
use rewire_harness::{go_program, repository};

use crate::cargo;

/// Runs the program in `tests/go/conformance`, which takes `flags`.
pub fn run(flags: &[&str]) -> Result<()> {
    let rewire = cargo::build_host()?;
    let mut conformance = Command::new(go_program("tests/go/conformance")?);
    conformance.env("REWIRE_CACHE_DIR", repository().join("target/debug/rewire-test-cache"));
    cargo::run(conformance.arg("-rewire").arg(rewire).args(flags))
}
