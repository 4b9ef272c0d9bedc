//! Builds Go programs, and installs the pinned tools for Python and JavaScript in `target`.

use std::env;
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
    installed("python", &pins, |prefix| {
        output(Command::new("python3").args(["-m", "venv", "--clear"]).arg(prefix))?;
        let mut install = Command::new(prefix.join("bin/pip"));
        output(install.args(["install", "--quiet"]).args(pins.split_whitespace())).map(drop)
    })
}

/// The `node_modules` that has the packages of `tests/javascript`.
pub fn javascript_tools() -> Result<PathBuf> {
    let source = repository().join("tests/javascript");
    let pins = fs::read_to_string(source.join("package-lock.json"))?;
    let prefix = installed("javascript", &pins, |prefix| {
        fs::create_dir_all(prefix)?;
        for file in ["package.json", "package-lock.json"] {
            fs::copy(source.join(file), prefix.join(file))?;
        }
        output(node_shell("npm ci --ignore-scripts --no-audit --no-fund")?.current_dir(prefix)).map(drop)
    })?;
    Ok(prefix.join("node_modules"))
}

/// A shell that runs `line`, and finds `node`, `npm` and `npx`.
pub fn node_shell(line: &str) -> Result<Command> {
    let folder = Tool::NPM.get()?.parent().context("npm is in no folder")?.to_owned();
    let path = env::var_os("PATH").unwrap_or_default();
    let mut shell = Command::new("sh");
    shell.args(["-c", line]).env("PATH", env::join_paths([folder].into_iter().chain(env::split_paths(&path)))?);
    Ok(shell)
}

/// The folder `target/tools/NAME`, which `install` fills unless it has done so for these `pins`.
fn installed(name: &str, pins: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let _turn = turn(name)?;
    let prefix = repository().join("target/tools").join(name);
    // Written last, so an install that was cut short is done again.
    let stamp = prefix.join("installed");
    if fs::read_to_string(&stamp).ok().as_deref() != Some(pins) {
        install(&prefix)?;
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
