//! Adds missing parts of the Rust toolchain with rustup.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use rewire_harness::repository;

use crate::cargo;

/// What plugins are built for.
pub const WASM_TARGET: &str = "wasm32-wasip2";

/// Makes sure that `cargo fmt` and `cargo clippy` work.
pub fn ensure_linters() -> Result<()> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        let version = cargo::command(repository()).args([subcommand, "--version"]).output();
        if !version.is_ok_and(|output| output.status.success()) {
            add("component", component)?;
        }
    }
    Ok(())
}

/// Makes sure that plugins can be built.
pub fn ensure_wasm_target() -> Result<()> {
    let libraries = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", WASM_TARGET])
        .output()
        .context("cannot start rustc")?;
    if Path::new(String::from_utf8_lossy(&libraries.stdout).trim()).is_dir() {
        return Ok(());
    }
    add("target", WASM_TARGET)
}

fn add(kind: &str, name: &str) -> Result<()> {
    cargo::run(Command::new("rustup").args([kind, "add", name]))
        .with_context(|| format!("the {kind} {name} is missing; add it the way that you installed Rust"))
}
