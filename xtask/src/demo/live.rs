//! The demo's story on a real API server, told from what the host's `log` reconciler prints.

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;

use anyhow::{Result, anyhow};
use rewire_harness::{ControlPlane, Scratch, example_crds};
use serde_json::{Value, json};

use super::host::Host;
use super::{Story, Woken, file, hold, swap, text};

/// The namespace of a second copy of the story's objects. Editing those sends an event through every watch, and each
/// watch keeps its events in order: when these markers have run, all that the edit before them woke has run too.
const MARKERS: &str = "markers";
const WATCHES: [&str; 4] = ["policy", "sets", "policyset", "decisions"];

pub(super) fn tell(story: &Story, rewire: &Path, plane: &ControlPlane) -> Result<()> {
    let mirror = thread::spawn(hold::build);
    let scratch = Scratch::new()?;
    plane.install_crds(&example_crds())?;
    let mut keys = 0;
    for namespace in ["team-a", MARKERS] {
        let mut items = story.objects.clone();
        items.iter_mut().for_each(|object| object["metadata"]["namespace"] = namespace.into());
        keys += items.iter().filter(|object| matches!(text(&object["kind"]), "Policy" | "PolicySet")).count();
        create(plane, &scratch, namespace, items)?;
    }

    story.introduce();
    let host = Host::start(rewire, &file("rewire.yaml"), plane, &scratch)?;
    let mut started = BTreeSet::new();
    while started.len() < keys {
        let line = host.next_reconcile()?;
        started.insert(["controller", "namespace", "name"].map(|field| line[field].to_string()));
    }
    println!("The host is running, and has reconciled each of them.");

    for (round, edit) in story.edits.iter().enumerate() {
        apply(plane, &edit["object"])?;
        send_markers(plane, round)?;
        woken_before_markers(&host, round)?.print(edit);
    }
    drop(host);
    swap::tell(rewire, plane, &scratch)?;
    println!("\nLast, a whole controller as one component: examples/secret-mirror.");
    if !mirror.is_finished() {
        println!("  It is still being built.");
    }
    match mirror.join().map_err(|_| anyhow!("the build of the Secret mirror panicked"))? {
        Ok(component) => hold::tell(rewire, &component, plane, &scratch)?,
        // The host needs no WebAssembly target, and a toolchain without rustup may have none.
        Err(error) => println!("  This act is left out, because it cannot be built: {error:#}"),
    }
    println!("\nTo try edits of your own, start with `cargo xtask cluster`.");
    Ok(())
}

/// Creates a namespace with these objects.
pub(super) fn create(plane: &ControlPlane, scratch: &Scratch, namespace: &str, items: Vec<Value>) -> Result<()> {
    plane.kubectl(["create", "namespace", namespace])?;
    let list = scratch.write("list.json", json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())?;
    plane.kubectl(["create", "--validate=false", &format!("--filename={}", list.display())]).map(drop)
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

pub(super) fn patch(plane: &ControlPlane, namespace: &str, target: &str, change: &Value) -> Result<()> {
    let body = change.to_string();
    let mut arguments = vec!["patch", target, "--namespace", namespace, "--type=merge", "--patch", &body];
    if change.get("status").is_some() {
        arguments.push("--subresource=status");
    }
    plane.kubectl(arguments).map(drop)
}

fn woken_before_markers(host: &Host, round: usize) -> Result<Woken> {
    let (mut woken, mut awaited) = (Woken::default(), BTreeSet::from(WATCHES));
    while !awaited.is_empty() {
        let line = host.next_reconcile()?;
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
