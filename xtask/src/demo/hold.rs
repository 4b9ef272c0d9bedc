//! Runs a reconciler that is a component, and offers a version that would delete all that it has made.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use rewire_harness::{ControlPlane, Scratch, repository};
use serde_json::{Value, json};

use super::host::{self, Host, PATIENCE};
use super::live::{create, patch};
use super::{file, text};
use crate::cargo;
use crate::toolchain::{self, WASM_TARGET};

const COMPONENT: &str = "secret_mirror.wasm";
const TEAMS: usize = 6;
/// The Secret's value at first, and after it is rotated, in base64.
const VALUES: [&str; 2] = ["Zmlyc3Q=", "c2Vjb25k"];

/// Builds the Secret mirror as its README does, and returns the component. It prints nothing, so it can run beside
/// the earlier acts.
pub(super) fn build() -> Result<PathBuf> {
    toolchain::ensure_wasm_target()?;
    let target = repository().join("target");
    let mut build = cargo::command(repository());
    build.args(["build", "--quiet", "--release", "--package=secret-mirror", "--target", WASM_TARGET]);
    cargo::run(build.arg("--target-dir").arg(&target))?;
    Ok(target.join(WASM_TARGET).join("release").join(COMPONENT))
}

pub(super) fn tell(rewire: &Path, component: &Path, plane: &ControlPlane, scratch: &Scratch) -> Result<()> {
    let team = |number: usize| {
        let metadata = json!({"name": format!("team-{number}"), "labels": {"team": number.to_string()}});
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    };
    let metadata = json!({"namespace": "platform", "name": "registry", "labels": {"secret-mirror/enabled": "true"}});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"token": VALUES[0]}});
    create(plane, scratch, "platform", (1..=TEAMS).map(team).chain([secret]).collect())?;
    fs::copy(component, scratch.path().join(COMPONENT))?;
    let good = fs::read_to_string(file("mirror.yaml"))?;
    let config = scratch.write("rewire.yaml", &good)?;
    let host = Host::start(rewire, &config, plane, scratch)?;
    let before = wait_for(&host, "make the copies", || copies(plane, VALUES[0]))?;
    println!("  examples/demo/mirror.yaml has copied a Secret into the {TEAMS} namespaces with the label `team`.");

    println!("\nThe next version has a slip: it selects the label `teams`. `rewire plan` says:");
    let next = scratch.write("next.yaml", good.replace("platform: team", "platform: teams"))?;
    let plan = host::command(rewire, "plan", &next, plane, scratch).output()?;
    ensure!(plan.status.code() == Some(1), "the plan shows no change: {}", String::from_utf8_lossy(&plan.stderr));
    String::from_utf8(plan.stdout)?.lines().filter(|line| !line.is_empty()).for_each(|line| println!("  {line}"));

    println!("\nIt is rolled out all the same. The host plans it too, and its deleteBudget is 3.");
    fs::rename(next, &config)?;
    println!("  the host logs: {}", wait_for(&host, "hold the version", || host.logged("that version is held"))?);

    println!("\nNobody approves it, and the Secret is rotated.");
    patch(plane, "platform", "Secret/registry", &json!({"data": {"token": VALUES[1]}}))?;
    let after = wait_for(&host, "update the copies", || copies(plane, VALUES[1]))?;
    ensure!(after == before, "a copy was deleted and made again");
    println!("  Nothing was deleted, and the good version still runs: the same {TEAMS} copies have the new value.");
    Ok(())
}

/// The uids of the copies, once every team has one with this value.
fn copies(plane: &ControlPlane, value: &str) -> Result<Option<Vec<String>>> {
    let list: Value = serde_json::from_str(&plane.kubectl(["get", "secrets", "--all-namespaces", "--output=json"])?)?;
    let secrets = list["items"].as_array().into_iter().flatten();
    let copies = secrets.filter(|it| it["metadata"]["namespace"] != "platform" && it["data"]["token"] == value);
    let uids: Vec<String> = copies.map(|copy| text(&copy["metadata"]["uid"]).to_owned()).collect();
    Ok((uids.len() == TEAMS).then_some(uids))
}

fn wait_for<T>(host: &Host, what: &str, check: impl Fn() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = check()? {
            return Ok(found);
        }
        ensure!(start.elapsed() < PATIENCE, "the host did not {what}. Its log:\n{}", host.log());
        thread::sleep(Duration::from_millis(100));
    }
}
