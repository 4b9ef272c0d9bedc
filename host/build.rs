//! Finds the commit that `rewire --version` names, and lists the bundled plugins and the files of the Go SDK.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// A link to `guest-sdk/go`. `cargo package` follows it, and would leave out a path that is outside the crate.
const GO_SDK: &str = "scaffold/go/sdk";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=REWIRE_COMMIT");
    let stated = env::var("REWIRE_COMMIT").ok().filter(|commit| !commit.is_empty());
    let commit = stated.or_else(packaged).or_else(checked_out).unwrap_or_else(|| "unknown".into());
    println!("cargo::rustc-env=REWIRE_COMMIT={}", commit.chars().take(12).collect::<String>());

    println!("cargo::rerun-if-changed=bundled");
    let files = fs::read_dir("bundled").unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names = BTreeSet::from_iter(files.filter_map(|file| Some(file.strip_suffix(".wasm")?.to_owned())));
    let entry =
        |name| format!(r#"("{name}", include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/bundled/{name}.wasm"))),"#);
    fs::write(
        env::var("OUT_DIR").unwrap() + "/bundled.rs",
        format!("&[{}]", String::from_iter(names.iter().map(entry))),
    )
    .unwrap();

    println!("cargo::rerun-if-changed={GO_SDK}");
    let entry = |name| format!(r#"("{name}", include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/{GO_SDK}/{name}"))),"#);
    let entries = String::from_iter(go_sdk_files("").iter().map(entry));
    fs::write(env::var("OUT_DIR").unwrap() + "/go_sdk.rs", format!("&[{entries}]")).unwrap();
}

/// The files that a new plugin gets, by their paths in the SDK. `folder` is empty, or ends with a slash.
fn go_sdk_files(folder: &str) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(Path::new(GO_SDK).join(folder)).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let is_source = name.ends_with(".go") && !name.ends_with("_test.go") && !name.starts_with('.');
        if entry.path().is_dir() {
            files.extend(go_sdk_files(&format!("{folder}{name}/")));
        } else if is_source || ["go.mod", "go.sum", "LICENSE"].contains(&&*name) {
            files.insert(format!("{folder}{name}"));
        }
    }
    files
}

/// `cargo package` notes it in the crate.
fn packaged() -> Option<String> {
    let note = fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(note.split_once("\"sha1\"")?.1.split('"').nth(1)?.to_owned())
}

fn checked_out() -> Option<String> {
    // A copy of the sources may lie inside somebody else's repository.
    git(&["rev-parse", "--show-prefix"]).filter(|prefix| prefix == "host/")?;
    // A commit alone is no reason to compile a development build again.
    println!("cargo::rerun-if-changed=src");
    for name in ["HEAD", "logs/HEAD"].into_iter().filter(|_| env::var("PROFILE").as_deref() == Ok("release")) {
        // A path that does not exist would count as changed in every build.
        if let Some(path) = git(&["rev-parse", "--git-path", name]).filter(|path| Path::new(path).exists()) {
            println!("cargo::rerun-if-changed={path}");
        }
    }
    git(&["rev-parse", "HEAD"])
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
}
