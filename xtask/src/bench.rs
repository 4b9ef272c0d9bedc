//! `bench`. The driver is a Go program in `bench/go`. It calls back for what takes cargo or the harness.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use rewire_harness::{Binaries, ControlPlane, example_crds, repository};
use serde_json::{Value, json};

use crate::cargo;

/// The workspace of the kube-rs peer.
pub const PEER: &str = "bench/kube-rs";

/// Builds the driver, and becomes it.
pub fn run(options: &[&str]) -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the benchmark reads /proc, so it needs Linux");
    let driver = repository().join("target/bench/driver");
    let mut build = Command::new("go");
    build.current_dir(repository().join("bench/go")).args(["build", "-o"]).arg(&driver).arg("./driver");
    cargo::run(&mut build).context("cannot build the benchmark's driver, which needs Go")?;
    let mut command = Command::new(&driver);
    command.arg("--repository").arg(repository()).arg("--xtask").arg(env::current_exe()?).args(options);
    Err(command.exec()).with_context(|| format!("cannot start {}", driver.display()))
}

/// Prints the path of a release build; or how to reach a control plane, which lasts until standard input ends.
pub fn provide(what: &str) -> Result<()> {
    match what {
        "rewire" => build_release("", "rewire"),
        "kube-rs" => build_release(PEER, "kube-rs-peer"),
        "control-plane" => {
            let plane = ControlPlane::start(Binaries::get()?)?;
            plane.install_crds(&example_crds())?;
            println!("{}", json!({"url": plane.url(), "authority": plane.authority(), "token": plane.admin().token}));
            _ = io::stdin().read(&mut [0])?;
            Ok(())
        }
        _ => bail!("the benchmark has no part named {what:?}"),
    }
}

/// Builds with the root workspace's release profile, so that the peer is optimised as the host is.
fn build_release(workspace: &str, binary: &str) -> Result<()> {
    let mut build = cargo::command(&repository().join(workspace));
    build.args(["build", "--release", "--locked", "--message-format=json-render-diagnostics", "--bin", binary]);
    let manifest = fs::read_to_string(repository().join("Cargo.toml"))?;
    let profile = manifest.lines().skip_while(|line| *line != "[profile.release]").skip(1);
    for setting in profile.take_while(|line| !line.starts_with('[')) {
        if !setting.is_empty() && !setting.starts_with('#') {
            build.arg("--config").arg(format!("profile.release.{setting}"));
        }
    }
    let built = build.stderr(Stdio::inherit()).output().context("cannot start cargo")?;
    ensure!(built.status.success(), "{binary} does not build");
    let path = serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok)
        .find_map(|message| message["executable"].as_str().map(str::to_owned))
        .with_context(|| format!("cargo did not say where {binary} is"))?;
    println!("{path}");
    Ok(())
}
