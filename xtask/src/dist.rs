//! `dist`: the archive of a release.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rewire_harness::repository;
use sha2::{Digest, Sha256};

use crate::cargo;

/// What the binary prints for the archive.
const GENERATED: [(&str, &[&str]); 5] = [
    ("completions/rewire.bash", &["completions", "bash"]),
    ("completions/_rewire", &["completions", "zsh"]),
    ("completions/rewire.fish", &["completions", "fish"]),
    ("rewire.schema.json", &["schema"]),
    ("admin.openapi.json", &["schema", "--openapi"]),
];
const COPIED: [&str; 2] = ["LICENSE", "wit/plugin.wit"];

/// Builds a release, and packs it into `target/dist`.
pub fn run() -> Result<()> {
    pack(&cargo::build_release()?, &repository().join("target/dist"))
}

/// Writes an archive of `binary`, and its checksum, to `folder`.
pub fn pack(binary: &Path, folder: &Path) -> Result<()> {
    let (name, staging) = (format!("rewire-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION")), tempfile::tempdir()?);
    let root = staging.path().join(&name);
    ["completions", "wit"].iter().try_for_each(|part| fs::create_dir_all(root.join(part)))?;
    fs::copy(binary, root.join("rewire")).with_context(|| format!("cannot copy {}", binary.display()))?;
    for file in COPIED {
        fs::copy(repository().join(file), root.join(file)).with_context(|| format!("cannot copy {file}"))?;
    }
    for (file, arguments) in GENERATED {
        let printed = Command::new(binary).args(arguments).output()?;
        ensure!(printed.status.success(), "cannot make {file}: {}", String::from_utf8_lossy(&printed.stderr));
        fs::write(root.join(file), printed.stdout)?;
    }

    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let file = format!("{name}.tar.gz");
    let (archive, mut tar) = (std::path::absolute(folder.join(&file))?, Command::new("tar"));
    cargo::run(tar.args(["--owner=0", "--group=0", "-czf"]).arg(&archive).arg(&name).current_dir(staging.path()))?;
    let checksum = hex::encode(Sha256::digest(fs::read(&archive)?));
    fs::write(folder.join(format!("{file}.sha256")), format!("{checksum}  {file}\n"))?;
    println!("{}", archive.display());
    Ok(())
}
