//! Builds Rust plugins as their authors would.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rewire_harness::repository;

/// The output of a command that may take minutes, and has to succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{said}");
    said
}

/// Runs cargo in `folder`, and gives its output. All such builds share their dependencies.
#[track_caller]
pub fn cargo(folder: &Path, arguments: &[&str]) -> String {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(folder).args(arguments);
    succeed(cargo.env("CARGO_TARGET_DIR", target()).env("CARGO_PROFILE_DEV_DEBUG", "false"))
}

/// Gives a new plugin the versions that the bundled ones have, so that no release of a crate can fail a test.
pub fn pin_dependencies(folder: &Path) {
    fs::copy(repository().join("plugins/Cargo.lock"), folder.join("Cargo.lock")).unwrap();
}

/// Builds the plugin `name`, whose crate is in `folder`, and returns its component.
#[track_caller]
pub fn build(folder: &Path, name: &str) -> PathBuf {
    cargo(folder, &["build", "--release", "--target", "wasm32-wasip2"]);
    target().join(format!("wasm32-wasip2/release/{}.wasm", name.replace('-', "_")))
}

/// Where the tests of the bundled plugins are built, which need the same crates.
pub fn target() -> PathBuf {
    repository().join("plugins/target")
}
