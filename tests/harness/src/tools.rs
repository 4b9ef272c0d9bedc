//! Builds Go programs, and installs the pinned Python tools in `target`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::output;
use crate::{Tool, repository};

/// `go`, to be run in the module at `folder` of the repository.
pub fn go(folder: impl AsRef<Path>) -> Result<Command> {
    let mut go = Command::new(Tool::GO.get()?);
    go.current_dir(repository().join(folder));
    Ok(go)
}

/// Builds the Go program in `folder` of the repository, such as `tests/go/conformance`, and returns its path.
pub fn go_program(folder: &str) -> Result<PathBuf> {
    let program = repository().join("target/go").join(folder.replace('/', "-"));
    // One at a time: programs share most of their packages, and each build would compile those for itself.
    let _turn = turn("go-build")?;
    output(go(folder)?.args(["build", "-buildvcs=false", "-o"]).arg(&program))?;
    Ok(program)
}

/// The virtual environment that has the tools of `tests/requirements.txt` and of a new Python plugin.
pub fn python_tools() -> Result<PathBuf> {
    let files = ["tests/requirements.txt", "host/scaffold/python/requirements.txt"].map(|file| repository().join(file));
    let pins = files.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    let _turn = turn("python")?;
    let prefix = repository().join("target/tools/python");
    // Written last, so an install that was cut short is done again.
    let stamp = prefix.join("installed");
    if fs::read_to_string(&stamp).ok().as_ref() != Some(&pins) {
        output(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&prefix))?;
        let mut install = Command::new(prefix.join("bin/pip"));
        output(install.args(["install", "--quiet"]).args(pins.split_whitespace()))?;
        fs::write(stamp, pins)?;
    }
    Ok(prefix)
}

fn turn(name: &str) -> Result<File> {
    let folder = repository().join("target/tools");
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let lock = File::create(folder.join(format!("{name}.lock")))?;
    lock.lock()?;
    Ok(lock)
}
