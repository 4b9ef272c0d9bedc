//! Swaps a mapper while edits go on, and then offers a broken one. Each count is of lines that the host printed.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rewire_harness::{ControlPlane, Scratch, repository};
use serde_json::{Value, json};

use super::host::{Host, PATIENCE};
use super::live::{create, patch};
use super::{file, text};

const NAMESPACE: &str = "busy";
const POLICIES: usize = 30;
/// Edits in each stretch in which nothing else happens.
const EDITS: usize = 5;

pub(super) fn tell(rewire: &Path, plane: &ControlPlane, scratch: &Scratch) -> Result<()> {
    let set = |name: &str, policies: Value| {
        let metadata = json!({"namespace": NAMESPACE, "name": name});
        let version = "policy.open-cluster-management.io/v1beta1";
        json!({"apiVersion": version, "kind": "PolicySet", "metadata": metadata, "spec": {"policies": policies}})
    };
    create(plane, scratch, NAMESPACE, vec![set("big", policies(0)), set("marker", json!([]))])?;
    let first = fs::read_to_string(file("swap.yaml"))?;
    let (wiring, _) = first.rsplit_once("mapper:").context("swap.yaml names no mapper")?;
    let config = scratch.write("rewire.yaml", &first)?;
    let replace = |text: String| anyhow::Ok(fs::rename(scratch.write("next.yaml", text)?, &config)?);
    let mut editor = Editor { plane, host: Host::start(rewire, &config, plane, scratch)?, edits: 0 };
    (0..POLICIES).try_for_each(|_| editor.host.next_reconcile().map(drop))?;

    println!("\nNow a PolicySet holds {POLICIES} policies, and edit after edit replaces one of them.");
    println!("\nexamples/demo/swap.yaml has a mapper that wakes every policy of the set.");
    let before = editor.edit_steadily()?;

    println!("\nThe configuration is changed to the mapper policyset-diff. The host runs on, and so do the edits.");
    replace(format!("{wiring}mapper: policyset-diff\n"))?;
    editor.edit_until("reloaded the configuration")?;
    let after = editor.edit_steadily()?;
    println!("  That is {after} reconciles in place of {before}.");

    println!("\nThe configuration is changed to a plugin whose file is cut short.");
    let whole = fs::read(repository().join("host/bundled/policyset-diff.wasm"))?;
    scratch.write("broken.wasm", &whole[..whole.len() / 2])?;
    replace(format!("{wiring}mapper: broken\nplugins:\n  broken: {{source: broken.wasm}}\n"))?;
    editor.edit_until("the reload is rejected")?;
    ensure!(editor.edit_steadily()? == after, "the rejected plugin changed what runs");
    println!("  Nothing stopped: each of the {} edits woke the policy that came and the one that went.", editor.edits);
    Ok(())
}

/// The set's policies after so many edits.
fn policies(edits: usize) -> Value {
    (edits..edits + POLICIES).map(|number| format!("policy-{number}")).collect()
}

struct Editor<'a> {
    plane: &'a ControlPlane,
    host: Host,
    edits: usize,
}

impl Editor<'_> {
    /// Gives the reconciles that the edits caused.
    fn edit_steadily(&mut self) -> Result<usize> {
        let counts = (0..EDITS).map(|_| self.edit()).collect::<Result<Vec<_>>>()?;
        print(&counts);
        Ok(counts.iter().sum())
    }

    fn edit_until(&mut self, words: &str) -> Result<()> {
        let (start, mut counts) = (Instant::now(), Vec::new());
        loop {
            counts.push(self.edit()?);
            if let Some(message) = self.host.logged(words)? {
                print(&counts);
                println!("  the host logs: {message}");
                return Ok(());
            }
            ensure!(start.elapsed() < PATIENCE, "the host did not log {words:?}");
        }
    }

    /// Replaces one policy, and counts the reconciles up to a marker that goes through the same watch afterwards.
    fn edit(&mut self) -> Result<usize> {
        self.edits += 1;
        let (marker, mut woken) = (format!("marker-{}", self.edits), Vec::new());
        patch(self.plane, NAMESPACE, "PolicySet/big", &json!({"spec": {"policies": policies(self.edits)}}))?;
        patch(self.plane, NAMESPACE, "PolicySet/marker", &json!({"spec": {"policies": [marker]}}))?;
        while woken.last() != Some(&marker) {
            woken.push(text(&self.host.next_reconcile()?["name"]).to_owned());
        }
        woken.retain(|name| name.starts_with("policy-"));
        for changed in [self.edits - 1, self.edits + POLICIES - 1].map(|number| format!("policy-{number}")) {
            ensure!(woken.contains(&changed), "edit {} did not wake {changed}", self.edits);
        }
        Ok(woken.len())
    }
}

fn print(counts: &[usize]) {
    println!("  reconciles for each edit: {}", counts.iter().map(usize::to_string).collect::<Vec<_>>().join(" "));
}
