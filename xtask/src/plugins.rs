//! `cargo xtask plugins`: builds the bundled plugins into `host/bundled`.
//!
//! The components are committed, so that the host builds on a toolchain with no WebAssembly target.
//! A fingerprint beside them lets a test notice when they fall behind their sources.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rewire_harness::repository;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::cargo;
use crate::toolchain::{self, WASM_TARGET};

const BUNDLED: &str = "host/bundled";
const FINGERPRINT: &str = "host/bundled/fingerprint";

/// What the fingerprint covers: all that goes into the components, and the components themselves.
const COVERED: [&str; 5] = ["plugins", "guest-sdk/Cargo.toml", "guest-sdk/src", "wit", BUNDLED];
const COVERED_EXTENSIONS: [&str; 5] = ["lock", "rs", "toml", "wasm", "wit"];

/// Rebuilds the bundled plugins and records their fingerprint.
pub fn run() -> Result<()> {
    let root = repository();
    for (name, component) in build(&root.join("plugins"), &root.join(BUNDLED))? {
        println!("{name:<26}{:>4} KB", fs::metadata(component)?.len().div_ceil(1000));
    }
    fs::write(root.join(FINGERPRINT), fingerprint(root)? + "\n").with_context(|| format!("writing {FINGERPRINT}"))
}

/// Builds the plugins that the end-to-end tests load.
pub fn for_tests() -> Result<()> {
    build(&repository().join("tests/plugins"), &repository().join("target/test-plugins")).map(drop)
}

/// Builds each `cdylib` of a guest workspace into `output`, as its folder's name with `.wasm`, and removes
/// any other component there. Returns the components by name.
pub fn build(workspace: &Path, output: &Path) -> Result<BTreeMap<String, PathBuf>> {
    toolchain::ensure_wasm_target()?;
    let metadata =
        stdout(cargo::command(workspace).args(["metadata", "--format-version=1", "--filter-platform", WASM_TARGET]))?;
    let messages = stdout(
        cargo::command(workspace)
            .args(["build", "--workspace", "--release", "--target", WASM_TARGET])
            .arg("--message-format=json-render-diagnostics")
            .env("CARGO_ENCODED_RUSTFLAGS", rustflags(&serde_json::from_str(&metadata)?)?.join("\x1f")),
    )?;
    fs::create_dir_all(output).with_context(|| format!("creating {}", output.display()))?;
    let mut components = BTreeMap::new();
    for line in messages.lines() {
        if let Some((name, built)) = component(&serde_json::from_str(line)?) {
            let copy = output.join(format!("{name}.wasm"));
            fs::write(&copy, fs::read(built)?).with_context(|| format!("writing {}", copy.display()))?;
            components.insert(name.to_owned(), copy);
        }
    }
    ensure!(!components.is_empty(), "{} has no crate of the type cdylib", workspace.display());
    for entry in fs::read_dir(output)? {
        let path = entry?.path();
        if has_extension(&path, &["wasm"]) && !components.values().any(|component| *component == path) {
            fs::remove_file(&path).with_context(|| format!("removing {}", path.display()))?;
        }
    }
    Ok(components)
}

/// The plugin's name and its file, if this message of cargo's announces a component.
fn component(message: &Value) -> Option<(&str, &Path)> {
    let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str).map(Path::new);
    let name = Path::new(message["manifest_path"].as_str()?).parent()?.file_name()?.to_str()?;
    Some((name, files.find(|file| has_extension(file, &["wasm"]))?))
}

/// Turns on SIMD, and keeps this machine's paths out of panic messages.
fn rustflags(metadata: &Value) -> Result<Vec<String>> {
    let packages = metadata["packages"].as_array().context("cargo metadata lists no packages")?;
    let downloads: BTreeSet<&Path> = packages
        .iter()
        .filter(|package| !package["source"].is_null())
        .filter_map(|package| Path::new(package["manifest_path"].as_str()?).parent()?.parent())
        .collect();
    let sysroot = PathBuf::from(stdout(Command::new("rustc").args(["--print", "sysroot"]))?.trim_end());
    let remap = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
    let mut flags =
        vec!["-Ctarget-feature=+simd128".to_owned(), remap(repository(), "rewire"), remap(&sysroot, "rust")];
    flags.extend(downloads.into_iter().map(|folder| remap(folder, "crates")));
    Ok(flags)
}

fn stdout(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("starting {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

fn fingerprint(root: &Path) -> Result<String> {
    let mut files = BTreeSet::new();
    for covered in COVERED {
        collect(root, covered.to_owned(), &mut files)?;
    }
    let mut hash = Sha256::new();
    for file in files {
        let content = fs::read(root.join(&file)).with_context(|| format!("reading {file}"))?;
        hash.update(format!("{file}\0{}\0", content.len()));
        hash.update(content);
    }
    Ok(hex::encode(hash.finalize()))
}

/// Adds the covered files at or under `relative`. Build output and hidden files are not sources.
fn collect(root: &Path, relative: String, files: &mut BTreeSet<String>) -> Result<()> {
    let path = root.join(&relative);
    if path.is_dir() {
        for entry in fs::read_dir(&path).with_context(|| format!("listing {relative}"))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name != "target" && !name.starts_with('.') {
                collect(root, format!("{relative}/{name}"), files)?;
            }
        }
    } else if has_extension(&path, &COVERED_EXTENSIONS) {
        files.insert(relative);
    }
    Ok(())
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|wanted| extension == *wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bundled_plugins_match_their_sources() {
        let recorded = fs::read_to_string(repository().join(FINGERPRINT)).unwrap();
        assert_eq!(
            recorded.trim(),
            fingerprint(repository()).unwrap(),
            "{BUNDLED} is stale: run `cargo xtask plugins`"
        );
    }

    #[test]
    fn the_fingerprint_follows_sources_and_components_but_not_build_output() {
        let root = tempfile::tempdir().unwrap();
        let after_writing = |file: &str, content: &str| {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
            fingerprint(root.path()).unwrap()
        };
        let mut last = after_writing("guest-sdk/Cargo.toml", "");
        for file in
            ["plugins/a/src/lib.rs", "plugins/Cargo.lock", "guest-sdk/src/a.rs", "wit/a.wit", "host/bundled/a.wasm"]
        {
            let before = after_writing(file, "1");
            last = after_writing(file, "2");
            assert_ne!(before, last, "{file}");
        }
        assert_eq!(after_writing("plugins/target/a.wasm", ""), last);
    }

    #[test]
    fn each_bundled_plugin_is_small_and_holds_no_path_of_the_machine_that_built_it() {
        let mut files = BTreeSet::new();
        collect(repository(), BUNDLED.to_owned(), &mut files).unwrap();
        assert!(!files.is_empty());
        for file in files {
            let bytes = fs::read(repository().join(&file)).unwrap();
            // An interpreter, and the time zones that its language names.
            let limit = if file.ends_with("/cel.wasm") { 2_000_000 } else { 200_000 };
            assert!(bytes.len() < limit, "{file} has {} bytes", bytes.len());
            let text = String::from_utf8_lossy(&bytes);
            for path in ["/registry/src/", "/toolchains/", &format!("{}/guest-sdk", repository().display())] {
                assert!(!text.contains(path), "{file} holds {path}");
            }
        }
    }
}
