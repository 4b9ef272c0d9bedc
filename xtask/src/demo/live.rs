//! The demo's story on a real API server, told from what the host's `log` reconciler prints.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use rewire_harness::{ControlPlane, Process, Scratch, example_crds};
use serde_json::{Value, json};

use super::{Story, Woken, file, text};

/// The namespace of a second copy of the story's objects. Editing those sends an event through every watch, and each
/// watch keeps its events in order: when these markers have run, all that the edit before them woke has run too.
const MARKERS: &str = "markers";
const WATCHES: [&str; 4] = ["policy", "sets", "policyset", "decisions"];
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) fn tell(story: &Story, rewire: &Path, plane: &ControlPlane) -> Result<()> {
    let scratch = Scratch::new()?;
    plane.install_crds(&example_crds())?;
    let mut keys = 0;
    for namespace in ["team-a", MARKERS] {
        plane.kubectl(["create", "namespace", namespace])?;
        let mut items = story.objects.clone();
        items.iter_mut().for_each(|object| object["metadata"]["namespace"] = namespace.into());
        keys += items.iter().filter(|object| matches!(text(&object["kind"]), "Policy" | "PolicySet")).count();
        let list =
            scratch.write("list.json", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())?;
        plane.kubectl(["create", "--validate=false", &format!("--filename={}", list.display())])?;
    }

    story.introduce();
    let host = Host::start(rewire, plane, &scratch)?;
    let mut started = BTreeSet::new();
    while started.len() < keys {
        let line = host.next_reconcile()?;
        started.insert(["controller", "namespace", "name"].map(|field| line[field].to_string()));
    }
    println!("The host is running, and has reconciled each of them.");

    for (round, edit) in story.edits.iter().enumerate() {
        apply(plane, &edit["object"])?;
        send_markers(plane, round)?;
        host.woken_before_markers(round)?.print(edit);
    }
    println!("\nTo try edits of your own, start with `cargo xtask cluster`.");
    Ok(())
}

/// Writes the object's status if it has one, and else its spec.
fn apply(plane: &ControlPlane, object: &Value) -> Result<()> {
    let part = if object.get("status").is_some() { "status" } else { "spec" };
    let metadata = &object["metadata"];
    let target = format!("{}/{}", text(&object["kind"]), text(&metadata["name"]));
    patch(plane, text(&metadata["namespace"]), &target, &json!({part: object[part]}))
}

fn send_markers(plane: &ControlPlane, round: usize) -> Result<()> {
    let marker = format!("marker-{round}");
    patch(plane, MARKERS, "Policy/audit-logs", &json!({"spec": {"marker": marker}}))?;
    patch(plane, MARKERS, "PolicySet/extras", &json!({"spec": {"policies": [marker]}}))?;
    patch(plane, MARKERS, "PlacementDecision/europe-1", &json!({"status": {"marker": marker}}))
}

fn patch(plane: &ControlPlane, namespace: &str, target: &str, change: &Value) -> Result<()> {
    let body = change.to_string();
    let mut arguments = vec!["patch", target, "--namespace", namespace, "--type=merge", "--patch", &body];
    if change.get("status").is_some() {
        arguments.push("--subresource=status");
    }
    plane.kubectl(arguments).map(drop)
}

struct Host {
    _process: Process,
    lines: Receiver<String>,
    log: PathBuf,
}

impl Host {
    fn start(rewire: &Path, plane: &ControlPlane, scratch: &Scratch) -> Result<Self> {
        let log = scratch.path().join("host.log");
        let mut command = Command::new(rewire);
        command.args(["run", "-c"]).arg(file("rewire.yaml")).arg("--kubeconfig").arg(plane.kubeconfig());
        command.args(["metrics", "health-probe", "admin"].map(|server| format!("--{server}-bind-address=0")));
        command.env("REWIRE_CACHE_DIR", scratch.path().join("cache"));
        // A proxy for the outside world cannot reach a server on loopback.
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        let mut process = Process::spawn(command.stdout(Stdio::piped()).stderr(File::create(&log)?))?;

        let stdout = BufReader::new(process.take_stdout().context("the host has no standard output")?);
        let (sender, lines) = mpsc::sync_channel(64);
        thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { _process: process, lines, log })
    }

    fn next_reconcile(&self) -> Result<Value> {
        let line = self.lines.recv_timeout(PATIENCE).with_context(|| {
            format!("the host reconciles nothing. Its log:\n{}", fs::read_to_string(&self.log).unwrap_or_default())
        })?;
        Ok(serde_json::from_str(&line)?)
    }

    fn woken_before_markers(&self, round: usize) -> Result<Woken> {
        let (mut woken, mut awaited) = (Woken::default(), BTreeSet::from(WATCHES));
        while !awaited.is_empty() {
            let line = self.next_reconcile()?;
            for cause in line["causes"].as_array().into_iter().flatten() {
                // The set also wakes the marker that left it, which may run after its round is over.
                let is_stale = cause["watch"] == "sets" && line["name"] != format!("marker-{round}");
                if line["namespace"] != MARKERS {
                    woken.add(&line["controller"], &line["name"], &cause["watch"], &cause["event"], cause);
                } else if !is_stale {
                    awaited.remove(text(&cause["watch"]));
                }
            }
        }
        Ok(woken)
    }
}
