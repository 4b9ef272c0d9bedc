//! What a plugin's author runs: `new`, `inspect` and `plugins`, and a rule in CEL.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rewire_harness::{Scratch, repository};
use rewire_tests::{Finished, guest, rewire};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::contract::first_probe;

pub fn run(folder: &Path, arguments: &[&str]) -> Finished {
    Finished::run(rewire().current_dir(folder).args(arguments))
}

/// The keys that each of a new plugin's sample events wakes.
pub fn replay_samples(folder: &Path) -> Vec<String> {
    let mut replay = rewire();
    replay.current_dir(folder).args(["replay", "-c", "rewire.yaml", "events.yaml", "-o", "json"]);
    // Not a run with a deadline: a debug host takes minutes to compile an interpreter.
    let output = replay.output().unwrap();
    let lines = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{lines}{}", String::from_utf8_lossy(&output.stderr));
    lines.lines().map(|line| woken(&serde_json::from_str(line).expect(line))).collect()
}

fn woken(line: &Value) -> String {
    let names = line["requests"].as_array().unwrap().iter().flat_map(|request| request["name"].as_str());
    names.collect::<Vec<_>>().join(" ")
}

fn new_rust_plugin(scratch: &Scratch, name: &str, flags: &[&str]) -> PathBuf {
    let made = run(scratch.path(), &[&["new", name], flags].concat());
    assert!(made.code == Some(0) && made.stdout.contains("rewire replay -c rewire.yaml events.yaml"), "{made:#?}");
    scratch.path().join(name)
}

pub fn test_and_build(folder: &Path, name: &str, max_bytes: u64) {
    guest::pin_dependencies(folder);
    let tests = guest::cargo(folder, &["test"]);
    assert!(tests.contains("... ok") && !tests.contains("warning"), "{tests}");

    let size = fs::metadata(guest::build(folder, name)).unwrap().len();
    assert!(size < max_bytes, "it has {size} bytes");
    symlink(guest::target(), folder.join("target")).unwrap();
}

fn try_new_rust_plugin(name: &str, flags: &[&str], wakes: &[&str]) {
    let scratch = Scratch::new().unwrap();
    let folder = new_rust_plugin(&scratch, name, flags);
    test_and_build(&folder, name, 200_000);
    assert_eq!(replay_samples(&folder), wakes);
}

#[test]
fn a_new_mapper_passes_its_tests_builds_and_replays() {
    try_new_rust_plugin("by-label", &[], &["shop", "blog shop", "", "blog"]);
}

#[test]
fn a_new_predicate_passes_its_tests_builds_and_replays() {
    try_new_rust_plugin("not_paused", &["--predicate"], &["shop", "", "shop"]);
}

/// The part of a page in `docs` that is under one heading.
pub struct Section(String);

impl Section {
    pub fn read(page: &str, heading: &str) -> Self {
        let page = fs::read_to_string(repository().join("docs").join(page)).unwrap();
        let section = page.split("\n## ").find(|section| section.lines().next() == Some(heading));
        Self(section.unwrap_or_else(|| panic!("no section is named {heading:?}")).to_owned())
    }

    /// The block of code that starts with `start`.
    pub fn block(&self, start: &str) -> &str {
        let mut blocks = self.0.split("```").skip(1).step_by(2).filter_map(|block| Some(block.split_once('\n')?.1));
        blocks.find(|block| block.starts_with(start)).unwrap_or_else(|| panic!("no block starts with {start:?}"))
    }

    /// Writes the blocks that name these files in a comment on their first line.
    pub fn write(&self, folder: &Path, files: &[&str]) {
        for file in files {
            let comment = if file.ends_with(".rs") { "//" } else { "#" };
            fs::write(folder.join(file), self.block(&format!("{comment} {file}\n"))).unwrap();
        }
    }
}

/// Tries the guides' example that reads the cache. Gives what `check` says of it without its grant.
pub fn assert_secret_users_works(folder: &Path) -> Finished {
    assert_eq!(replay_samples(folder), ["shop", "blog", "shop"]);
    let checked = run(folder, &["check", "-c", "rewire.yaml"]);
    assert!(checked.code == Some(0) && !format!("{checked:?}").contains("warning:"), "{checked:#?}");

    let config = fs::read_to_string(folder.join("rewire.yaml")).unwrap();
    let ungranted: Vec<_> = config.lines().filter(|line| !line.contains("reads:")).collect();
    fs::write(folder.join("rewire.yaml"), ungranted.join("\n")).unwrap();
    let refused = run(folder, &["check", "-c", "rewire.yaml"]);
    refused.assert_refused(&["rewire.yaml:", "add {apiVersion: apps/v1, kind: Deployment} to the watch's `reads`"]);
    refused
}

#[test]
fn the_guides_example_passes_its_test_and_wakes_only_its_own_namespace() {
    let scratch = Scratch::new().unwrap();
    let folder = new_rust_plugin(&scratch, "secret-users", &[]);
    let example = Section::read("writing-plugins.md", "Read the cache");
    example.write(&folder, &["src/lib.rs", "rewire.yaml", "events.yaml"]);
    test_and_build(&folder, "secret-users", 200_000);
    assert_secret_users_works(&folder);
}

#[test]
fn new_writes_nothing_where_a_file_is_in_the_way_and_else_fills_the_folder() {
    let scratch = Scratch::new().unwrap();
    let folder = scratch.path().join("mine");
    fs::create_dir(&folder).unwrap();
    for name in ["README.md", "src"] {
        fs::write(folder.join(name), "mine").unwrap();
        run(scratch.path(), &["new", "mine"]).assert_refused(&[name, "exists"]);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), "mine");
        fs::remove_file(folder.join(name)).unwrap();
    }
    assert_eq!(run(&folder, &["new", ".", "-o", "json"]).json()[0]["name"], "mine");
    run(scratch.path(), &["new", "mine"]).assert_refused(&["exists"]);
}

#[test]
fn new_refuses_a_name_that_would_not_build() {
    let scratch = Scratch::new().unwrap();
    for name in ["two words", "1st", "a\"b", "self", "serde"] {
        run(scratch.path(), &["new", name]).assert_refused(&["cannot name a plugin"]);
    }
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn inspect_describes_a_file_or_a_bundled_plugin() {
    let (scratch, bytes) = (Scratch::new().unwrap(), fs::read(first_probe()).unwrap());
    scratch.write("probe.wasm", &bytes).unwrap();
    let report = run(scratch.path(), &["inspect", "probe.wasm", "-o", "json"]).json().remove(0);
    let digest: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(report["digest"], format!("sha256:{digest}"));
    assert_eq!((&report["size"], &report["contract"]), (&json!(bytes.len()), &json!("1.0.0")));
    assert_eq!(report["roles"], json!(["predicate", "mapper"]));
    assert_eq!(report["exports"].as_array().unwrap().len(), 3);
    assert!(report["imports"].as_array().unwrap().contains(&json!("rewire:plugin/cache@1.0.0")), "{report}");

    for name in ["owner", "bundled:owner"] {
        let shown = run(scratch.path(), &["inspect", name]);
        assert!(
            shown.stdout.contains("rewire:plugin/mapper@1.0.0") && shown.stdout.contains("controllerOnly"),
            "{shown:#?}"
        );
    }
    run(scratch.path(), &["inspect", "ownr"]).assert_refused(&["did you mean \"owner\""]);
    run(scratch.path(), &["inspect", "none.wasm"]).assert_refused(&["cannot read none.wasm"]);
}

#[test]
fn inspect_names_another_contract_or_an_import_that_the_host_lacks() {
    let scratch = Scratch::new().unwrap();
    let inspect_with = |old: &str, new: &str| {
        let mut bytes = fs::read(first_probe()).unwrap();
        while let Some(at) = bytes.windows(old.len()).position(|window| window == old.as_bytes()) {
            bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
        }
        scratch.write("other.wasm", bytes).unwrap();
        run(scratch.path(), &["inspect", "other.wasm", "-o", "json"])
    };
    let newer = inspect_with("@1.0.0", "@2.0.0");
    newer.assert_refused(&["other.wasm", "2.0.0", "1.0.0"]);
    assert_eq!(newer.json()[0]["contract"], "2.0.0");
    inspect_with("rewire:plugin/log@", "vendor:things/dns@").assert_refused(&["lacks", "vendor:things/dns"]);
    inspect_with("\0asm", "text").assert_refused(&["not WebAssembly"]);
}

#[test]
fn plugins_lists_exactly_the_settings_that_each_plugin_knows() {
    let scratch = Scratch::new().unwrap();
    let listed = run(scratch.path(), &["plugins", "-o", "json"]).json().remove(0);
    let plugins = listed["plugins"].as_array().unwrap();
    // A plugin that is given an unknown setting names those that it has.
    let watch = |plugin: &Value| {
        let used = json!({"plugin": plugin["name"], "settings": {"?": 1}});
        let (predicates, mapper) =
            if plugin["roles"][0] == "mapper" { (json!([]), used) } else { (json!([used]), json!("self")) };
        json!({"name": plugin["name"], "for": {"apiVersion": "v1", "kind": "Pod", "predicates": predicates, "mapper": mapper}})
    };
    let config = json!({"version": 1, "controllers": plugins.iter().map(watch).collect::<Value>()});
    scratch.write("rewire.yaml", format!("{config:#}")).unwrap();
    let (said, text) = (run(scratch.path(), &["check", "-c", "rewire.yaml"]), run(scratch.path(), &["plugins"]).stdout);
    for plugin in plugins {
        let refusal = said.stderr.lines().find(|line| line.contains(&format!("plugin {} refuses", plugin["name"])));
        let known: Vec<&str> = refusal.expect(&said.stderr).split('`').skip(3).step_by(2).collect();
        let settings = plugin["settings"].as_array().unwrap();
        assert_eq!(Vec::from_iter(settings.iter().flat_map(|setting| setting["name"].as_str())), known);
        assert!(text.contains(plugin["purpose"].as_str().unwrap()), "{text}");
    }
}

#[test]
fn cel_filters_and_maps_in_the_host_and_a_bad_expression_rejects_the_configuration() {
    let scratch = Scratch::new().unwrap();
    let state = |replicas: u32| {
        let spec = json!({"replicas": replicas, "needs": ["db", "mq"], "since": "2026-01-01T00:00:00Z"});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "a", "name": "web"}, "spec": spec})
    };
    scratch.write("events", [1, 2, 1].map(|replicas| state(replicas).to_string()).join("\n")).unwrap();
    let replay = |predicate: &str| {
        let cel = |expression: &str| json!({"plugin": "cel", "settings": {"expression": expression}});
        let mapper = cel("object.spec.needs.filter(n, event.now - timestamp(object.spec.since) == duration('1h'))");
        let watch = json!({"apiVersion": "v1", "kind": "Pod", "predicates": [cel(predicate)], "mapper": mapper});
        let config = json!({"version": 1, "controllers": [{"name": "c", "for": watch}]});
        scratch.write("rewire.yaml", config.to_string()).unwrap();
        run(scratch.path(), &["replay", "-crewire.yaml", "-ojson", "--now=2026-01-01T01:00:00Z", "events"])
    };
    let scaled_up = replay("oldObject != null && object.spec.replicas > oldObject.spec.replicas");
    assert_eq!(Vec::from_iter(scaled_up.json().iter().map(woken)), ["", "db mq", ""], "{scaled_up:#?}");
    replay("object.spec.replicas > > 1").assert_refused(&["rewire.yaml:1:", "expression: at 1:24"]);
}
