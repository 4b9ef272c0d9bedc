//! The guide's plugin in JavaScript.

use std::fs;
use std::os::unix::fs::symlink;

use rewire_harness::{Scratch, javascript_tools, node_shell};
use rewire_tests::{assert_says, guest};
use serde_json::{Value, json};

use crate::authors::{Section, replay_samples, run};

/// Added to the guide's text, because a second component would double this test's time. An event whose object has
/// the annotation `use` asks for the name of the event or object that the call before it has kept.
const KEEPER: &str = r#"
const { requests } = mapper;
let kept;
mapper.requests = (event) => {
  const earlier = kept;
  kept = { event, object: event.object() };
  const use = kept.object.annotation("use");
  if (!use) return requests(event);
  const object = use === "event" ? earlier.event.object() : earlier.object;
  return [{ namespace: "team-a", name: object.name(), after: 0n }];
};
"#;

#[test]
fn the_guides_javascript_builds_and_replays_and_a_kept_handle_fails_the_call() {
    let scratch = Scratch::new().unwrap();
    assert_eq!(run(scratch.path(), &["new", "by-label", "--lang", "python"]).code, Some(0));
    let folder = scratch.path().join("by-label");
    let guide = Section::read("writing-plugins.md", "In JavaScript");
    fs::write(folder.join("plugin.js"), guide.block("// plugin.js").to_owned() + KEEPER).unwrap();

    let step = |start: &str| guide.block("rewire new").lines().find(|line| line.starts_with(start)).unwrap();
    let pins: Value = serde_json::from_str(include_str!("../javascript/package.json")).unwrap();
    let version = pins["dependencies"]["@bytecodealliance/jco"].as_str().unwrap();
    assert_eq!(step("npm"), format!("npm install @bytecodealliance/jco@{version}"));
    symlink(javascript_tools().unwrap(), folder.join("node_modules")).unwrap();
    guest::succeed(node_shell(step("npx")).unwrap().current_dir(&folder));
    assert_eq!(replay_samples(&folder), ["shop", "blog shop", "", "blog"]);

    let added = |name: &str, annotations: Value| {
        let metadata = json!({"namespace": "team-a", "name": name, "annotations": annotations});
        json!({"type": "ADDED", "object": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}})
    };
    for (kept, cause) in [("event", "unknown handle index"), ("object", "it used an object after the call")] {
        let events = format!("{}\n{}", added("first", json!({})), added("second", json!({"use": kept})));
        fs::write(folder.join("kept.jsonl"), events).unwrap();
        let lines = run(&folder, &["replay", "-crewire.yaml", "-ojson", "kept.jsonl"]).json();
        assert!(lines[0]["error"].is_null() && lines[1]["requests"] == json!([]), "{lines:#?}");
        assert_says(lines[1]["error"].as_str().unwrap(), &[cause]);
    }

    let config = fs::read_to_string(folder.join("rewire.yaml")).unwrap();
    fs::write(folder.join("rewire.yaml"), config.replace("label: app", "label: 5")).unwrap();
    run(&folder, &["check", "-crewire.yaml"]).assert_refused(&["setting label: expected a string"]);
}
