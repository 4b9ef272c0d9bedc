//! Finds the commit that `rewire --version` names, and lists the bundled plugins.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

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
