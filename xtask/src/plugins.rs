//! `cargo xtask plugins`: builds the bundled plugins into `host/bundled`.
//!
//! The components are committed, so that the host builds on a toolchain with no WebAssembly target.
//! `cargo xtask plugins --check` builds them again and compares the bytes, which proves that they match their sources.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use rewire_harness::repository;
use serde_json::Value;

use crate::cargo;
use crate::toolchain::{self, WASM_TARGET};

const BUNDLED: &str = "host/bundled";
/// The file in `BUNDLED` that names the compiler. Only the same compiler gives the same bytes.
const COMPILER: &str = "compiler";
/// Where the staged workspace has the SDK's workspace. Its manifest excludes `target` from its members.
const STAGED_REPOSITORY: &str = "target/rewire";

/// The content of a folder, by file name.
type Files = BTreeMap<String, Vec<u8>>;

/// Rebuilds the bundled plugins.
pub fn run() -> Result<()> {
    // A new plugin is not in the lock file yet.
    stdout(cargo::command(&repository().join("plugins")).args(["update", "--workspace", "--quiet"]))?;
    let files = build_bundled()?;
    for (name, bytes) in files.iter().filter_map(|(file, bytes)| Some((file.strip_suffix(".wasm")?, bytes))) {
        println!("{name:<26}{:>4} KB", bytes.len().div_ceil(1000));
    }
    write(&repository().join(BUNDLED), &files)
}

/// Fails unless `host/bundled` holds exactly what its sources build.
pub fn check() -> Result<()> {
    compare(&read(&repository().join(BUNDLED))?, &build_bundled()?)?;
    println!("{BUNDLED} is what its sources build");
    Ok(())
}

/// Builds the plugins that the end-to-end tests load.
pub fn for_tests() -> Result<()> {
    write(&repository().join("target/test-plugins"), &build(&repository().join("tests/plugins"))?)
}

fn compare(committed: &Files, built: &Files) -> Result<()> {
    let names: BTreeSet<&String> = committed.keys().chain(built.keys()).collect();
    let differing = names.into_iter().filter(|name| *name != COMPILER && committed.get(*name) != built.get(*name));
    let differing = differing.map(String::as_str).collect::<Vec<_>>().join(", ");
    if differing.is_empty() {
        return Ok(());
    }
    let [theirs, ours] = [committed, built].map(|files| {
        files.get(COMPILER).map_or("an unknown compiler".into(), |name| String::from_utf8_lossy(name.trim_ascii()))
    });
    ensure!(
        theirs == ours,
        "{BUNDLED} cannot be verified: it was built by {theirs}, and this is {ours}, which gives other bytes for \
         {differing}. Check with the first compiler, or run `cargo xtask plugins` with the one that CI uses"
    );
    bail!("{BUNDLED} is not what its sources build: {differing}. Run `cargo xtask plugins`, and commit the result")
}

/// All that belongs in `host/bundled`.
fn build_bundled() -> Result<Files> {
    let mut files = build(&stage()?)?;
    files.insert(COMPILER.into(), format!("Rust {} on {}\n", rustc("release")?, rustc("host")?).into());
    Ok(files)
}

/// Mirrors `plugins/` with links, as a workspace that has the SDK inside it, and returns its folder.
///
/// Cargo hashes the path of each dependency into symbol names: the relative path for one inside the workspace, and
/// the absolute path for one outside. In `plugins/` itself, the bytes would depend on where the checkout is.
fn stage() -> Result<PathBuf> {
    let plugins = repository().join("plugins");
    let stage = plugins.join("target/stage");
    if stage.exists() {
        fs::remove_dir_all(&stage).with_context(|| format!("removing {}", stage.display()))?;
    }
    fs::create_dir_all(stage.join(STAGED_REPOSITORY)).with_context(|| format!("creating {}", stage.display()))?;
    for name in ["Cargo.toml", "guest-sdk"] {
        symlink(repository().join(name), stage.join(STAGED_REPOSITORY).join(name))?;
    }
    for entry in fs::read_dir(&plugins)? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").is_file() {
            symlink(entry.path(), stage.join(entry.file_name()))?;
        }
    }
    let manifest = fs::read_to_string(plugins.join("Cargo.toml"))?;
    fs::write(stage.join("Cargo.toml"), manifest.replace("../guest-sdk", &format!("{STAGED_REPOSITORY}/guest-sdk")))?;
    fs::copy(plugins.join("Cargo.lock"), stage.join("Cargo.lock"))?;
    Ok(stage)
}

/// Builds each `cdylib` of a guest workspace, and names it as its folder with `.wasm`.
fn build(workspace: &Path) -> Result<Files> {
    toolchain::ensure_wasm_target()?;
    let metadata = ["metadata", "--locked", "--format-version=1", "--filter-platform", WASM_TARGET];
    let metadata = stdout(cargo::command(workspace).args(metadata))?;
    let messages = stdout(
        cargo::command(workspace)
            .args(["build", "--workspace", "--locked", "--release", "--target", WASM_TARGET])
            .arg("--message-format=json-render-diagnostics")
            .env("CARGO_TARGET_DIR", repository().join("plugins/target"))
            // An incremental build splits the code differently, and a shell may have turned it on.
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_ENCODED_RUSTFLAGS", rustflags(&serde_json::from_str(&metadata)?)?.join("\x1f")),
    )?;
    let mut components = Files::new();
    for line in messages.lines() {
        if let Some((name, built)) = component(&serde_json::from_str(line)?) {
            components.insert(format!("{name}.wasm"), fs::read(built)?);
        }
    }
    ensure!(!components.is_empty(), "{} has no crate of the type cdylib", workspace.display());
    Ok(components)
}

/// The plugin's name and its file, if this message of cargo's announces a component.
fn component(message: &Value) -> Option<(&str, &Path)> {
    let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str).map(Path::new);
    let name = Path::new(message["manifest_path"].as_str()?).parent()?.file_name()?.to_str()?;
    Some((name, files.find(|file| file.extension().is_some_and(|extension| extension == "wasm"))?))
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
    let mut flags = vec![
        "-Ctarget-feature=+simd128".to_owned(),
        remap(repository(), "rewire"),
        remap(Path::new(STAGED_REPOSITORY), "rewire"),
        // Where rust-src is installed, rustc names its files in place of the standard library's usual paths.
        remap(&sysroot.join("lib/rustlib/src/rust"), &format!("/rustc/{}", rustc("commit-hash")?)),
    ];
    flags.extend(downloads.into_iter().map(|folder| remap(folder, "crates")));
    Ok(flags)
}

/// One field of `rustc -vV`.
fn rustc(field: &str) -> Result<String> {
    let version = stdout(Command::new("rustc").arg("-vV"))?;
    let value = version.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(": "));
    Ok(value.with_context(|| format!("rustc does not tell its {field}"))?.to_owned())
}

fn stdout(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("starting {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}

fn read(folder: &Path) -> Result<Files> {
    let mut files = Files::new();
    for entry in fs::read_dir(folder).with_context(|| format!("listing {}", folder.display()))? {
        let entry = entry?;
        files.insert(entry.file_name().to_string_lossy().into_owned(), fs::read(entry.path())?);
    }
    Ok(files)
}

/// Makes `folder` hold exactly `files`. A file that is right already keeps its time, so that cargo rebuilds nothing.
fn write(folder: &Path, files: &Files) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("creating {}", folder.display()))?;
    let present = read(folder)?;
    for name in present.keys().filter(|name| !files.contains_key(*name)) {
        fs::remove_file(folder.join(name)).with_context(|| format!("removing {name}"))?;
    }
    for (name, bytes) in files.iter().filter(|(name, bytes)| present.get(*name) != Some(bytes)) {
        fs::write(folder.join(name), bytes).with_context(|| format!("writing {name}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_names_the_files_and_any_other_compiler() {
        let files = |pairs: &[(&str, &str)]| pairs.iter().map(|&(name, text)| (name.into(), text.into())).collect();
        let committed = files(&[(COMPILER, "Rust 1"), ("a.wasm", "a"), ("b.wasm", "b")]);
        let complaint = |built: &[(&str, &str)]| compare(&committed, &files(built)).err().map(|it| it.to_string());
        assert_eq!(complaint(&[(COMPILER, "Rust 2"), ("a.wasm", "a"), ("b.wasm", "b")]), None);
        let stale = complaint(&[(COMPILER, "Rust 1"), ("a.wasm", "edited"), ("c.wasm", "c")]).unwrap();
        assert!(stale.contains("not what its sources build: a.wasm, b.wasm, c.wasm."), "{stale}");
        let other = complaint(&[(COMPILER, "Rust 2"), ("a.wasm", "a"), ("b.wasm", "other")]).unwrap();
        assert!(other.contains("built by Rust 1, and this is Rust 2"), "{other}");
    }

    #[test]
    fn each_bundled_plugin_is_small_and_holds_no_path_of_the_machine_that_built_it() {
        let files = read(&repository().join(BUNDLED)).unwrap();
        assert!(!files.is_empty());
        for (file, bytes) in files {
            // An interpreter, Kubernetes' libraries, and the time zones that its language names.
            let limit = if file == "cel.wasm" { 2_400_000 } else { 200_000 };
            assert!(bytes.len() < limit, "{file} has {} bytes", bytes.len());
            let text = String::from_utf8_lossy(&bytes);
            for path in ["/registry/src/", "/toolchains/", &format!("{}/guest-sdk", repository().display())] {
                assert!(!text.contains(path), "{file} holds {path}");
            }
        }
    }
}
