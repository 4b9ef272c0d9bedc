//! The demo's story with no cluster.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use rewire_harness::Scratch;
use serde_json::Value;

use super::{Story, Woken, file};

pub(super) fn tell(story: &Story, rewire: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    // Replay's output has no input positions, so an edit's lines are those that it adds to the story so far.
    let replay = |edits: &[Value]| -> Result<Vec<Value>> {
        let input: String = story.objects.iter().chain(edits).map(|line| format!("{line}\n")).collect();
        let output = Command::new(rewire)
            .args(["replay", "-o", "json", "-c"])
            .arg(file("rewire.yaml"))
            .arg(scratch.write("story.jsonl", input)?)
            .env("REWIRE_CACHE_DIR", scratch.path().join("cache"))
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "rewire replay failed ({})", output.status);
        Ok(serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?)
    };

    story.introduce();
    let mut told = replay(&[])?.len();
    for (index, edit) in story.edits.iter().enumerate() {
        let lines = replay(&story.edits[..=index])?;
        let mut woken = Woken::default();
        for line in lines.iter().skip(told) {
            for request in line["requests"].as_array().into_iter().flatten() {
                woken.add(&line["controller"], &request["name"], &line["watch"], &line["event"], &line["object"]);
            }
        }
        woken.print(edit);
        told = lines.len();
    }
    Ok(())
}
