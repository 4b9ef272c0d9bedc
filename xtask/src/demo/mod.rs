//! `demo`: makes a few edits and shows what each one woke, and why.
//!
//! The story is a recording in `examples/demo`. [`live`] acts it out on a real API server; where there is none,
//! [`replayed`] gives the same file to `rewire replay`. The harness cleans up after both, on Ctrl-C too. On a
//! real server, [`swap`] and [`hold`] follow.

mod hold;
mod host;
mod live;
mod replayed;
mod swap;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rewire_harness::{Binaries, ControlPlane, repository};
use serde_json::Value;

use crate::cargo;

/// Runs the demo.
pub fn run() -> Result<()> {
    let story = Story::read()?;
    let rewire = cargo::build_host()?;
    println!("Starting etcd and kube-apiserver on loopback.");
    match Binaries::get().and_then(ControlPlane::start) {
        Ok(plane) => live::tell(&story, &rewire, &plane),
        Err(error) => {
            println!(
                "That failed: {error:#}\n\nHere is the story, up to the swap, from `rewire replay`, which needs no cluster."
            );
            replayed::tell(&story, &rewire)
        }
    }
}

fn file(name: &str) -> PathBuf {
    repository().join("examples/demo").join(name)
}

struct Story {
    /// What exists before the host starts.
    objects: Vec<Value>,
    /// Watch events, each with a whole object.
    edits: Vec<Value>,
}

impl Story {
    fn read() -> Result<Self> {
        let path = file("story.jsonl");
        let read = || -> Result<Vec<Value>> {
            Ok(fs::read_to_string(&path)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
        };
        let lines = read().with_context(|| format!("cannot read {}", path.display()))?;
        let (edits, objects) = lines.into_iter().partition(|line| line.get("type").is_some());
        Ok(Self { objects, edits })
    }

    fn introduce(&self) {
        let count = |kind: &str| self.objects.iter().filter(|object| object["kind"] == kind).count();
        println!("examples/demo/rewire.yaml wires {} Policies and {} PolicySets.", count("Policy"), count("PolicySet"));
    }
}

/// The names that one edit woke, by controller and reason.
#[derive(Default)]
struct Woken(BTreeMap<(String, String), BTreeSet<String>>);

impl Woken {
    /// Notes that `controller` runs `name` because its `watch` saw an `event` of an `object` with a kind and a name.
    fn add(&mut self, controller: &Value, name: &Value, watch: &Value, event: &Value, object: &Value) {
        let (kind, source) = (text(&object["kind"]), text(&object["name"]));
        let reason = format!("its watch \"{}\" saw the {} of {kind} {source}", text(watch), text(event));
        self.0.entry((text(controller).to_owned(), reason)).or_default().insert(text(name).to_owned());
    }

    fn print(self, edit: &Value) {
        println!("\n{}", text(&edit["object"]["metadata"]["annotations"]["example.com/edit"]));
        if self.0.is_empty() {
            println!("  nothing runs: no watch asked for a reconcile");
        }
        for ((controller, reason), names) in self.0 {
            println!("  {controller} runs for {}: {reason}", Vec::from_iter(names).join(" and "));
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
