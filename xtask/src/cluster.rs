//! `cluster`: a control plane that stays up after the task has ended.
//!
//! A control plane ends with the process that started it, so a second copy of this program stays behind to keep it.
//! That keeper holds a file lock for as long as it lives, and ends when its kubeconfig is removed. So no process id is
//! stored, none can be stale, and `cargo clean` stops the cluster too.

use std::fs::{self, File, TryLockError};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail};
use rewire_harness::{Binaries, ControlPlane, example_crds, repository};

/// The argument that makes this program the keeper.
pub const KEEP: &str = "--keep";
const POLL: Duration = Duration::from_millis(200);

/// Starts the control plane unless it runs, and prints the path of its kubeconfig on standard output.
pub fn start() -> Result<()> {
    let binaries = Binaries::get()?;
    let _turn = take_turn()?;
    if !is_kept()? {
        remove_kubeconfig()?;
        let mut keeper = Command::new(env::current_exe()?)
            .args(["cluster", KEEP])
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(file("log"))?)
            .spawn()?;
        while !file("kubeconfig").exists() {
            if keeper.try_wait()?.is_some() {
                bail!("the control plane did not start:\n{}", fs::read_to_string(file("log"))?.trim());
            }
            thread::sleep(POLL);
        }
    }
    eprintln!("A control plane with the example CRDs is running. Stop it with `cargo xtask cluster stop`.");
    eprintln!("kubectl is {}", binaries.kubectl().display());
    println!("{}", file("kubeconfig").display());
    Ok(())
}

/// Stops the control plane and waits until it is gone.
pub fn stop() -> Result<()> {
    let _turn = take_turn()?;
    let was_running = is_kept()?;
    remove_kubeconfig()?;
    open("keeper.lock")?.lock()?;
    eprintln!("{}", if was_running { "The control plane has stopped." } else { "No control plane is running." });
    Ok(())
}

/// Runs the control plane until its kubeconfig is removed.
pub fn keep() -> Result<()> {
    let lock = open("keeper.lock")?;
    lock.try_lock().context("another control plane is running")?;
    let plane = ControlPlane::start(Binaries::get()?)?;
    plane.install_crds(&example_crds())?;
    std::os::unix::fs::symlink(plane.kubeconfig(), file("kubeconfig"))?;
    while file("kubeconfig").exists() {
        thread::sleep(POLL);
    }
    Ok(())
}

/// Keeps two starts, or a start and a stop, from running at a time.
fn take_turn() -> Result<File> {
    let turn = open("task.lock")?;
    turn.lock()?;
    Ok(turn)
}

fn is_kept() -> Result<bool> {
    match open("keeper.lock")?.try_lock() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}

fn remove_kubeconfig() -> Result<()> {
    if file("kubeconfig").is_symlink() {
        fs::remove_file(file("kubeconfig"))?;
    }
    Ok(())
}

fn open(name: &str) -> Result<File> {
    fs::create_dir_all(file(""))
        .and_then(|()| File::create(file(name)))
        .with_context(|| format!("cannot write {}", file(name).display()))
}

fn file(name: &str) -> PathBuf {
    repository().join("target/cluster").join(name)
}
