//! The rules of replay input, its output, and `--against`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rewire_harness::{Process, Scratch, repository};
use rewire_tests::{Finished, assert_says, eventually, merged, rewire};
use serde_json::{Value, json};

fn map(name: &str, more: Value) -> Value {
    merged(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "a", "name": name}}), more)
}

fn event(kind: &str, object: Value) -> Value {
    json!({"type": kind, "object": object})
}

fn config(keys: Value) -> String {
    json!({"version": 1, "controllers": [{"name": "c", "for": merged(json!({"apiVersion": "v1", "kind": "ConfigMap"}), keys)}]}).to_string()
}

fn folder(keys: Value, input: &[Value]) -> Scratch {
    let folder = Scratch::new().unwrap();
    folder.write("rewire.yaml", config(keys)).unwrap();
    folder.write("input.jsonl", String::from_iter(input.iter().map(|item| format!("{item}\n")))).unwrap();
    folder
}

fn run(folder: &Scratch, more: &[&str]) -> Finished {
    Finished::run(rewire().current_dir(folder.path()).args(["replay", "-c", "rewire.yaml", "input.jsonl"]).args(more))
}

/// Each line as its event and its object's name, with a `*` for the initial list.
#[track_caller]
fn events(keys: Value, input: &[Value]) -> Vec<String> {
    let run = run(&folder(keys, input), &["-o", "json"]);
    assert_eq!(run.code, Some(0), "{run:#?}");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let brief = |line: &Value| {
        format!(
            "{} {}{}",
            text(&line["event"]),
            text(&line["object"]["name"]),
            if line["initialList"] == true { "*" } else { "" }
        )
    };
    run.json().iter().map(brief).collect()
}

#[test]
fn plain_objects_ahead_of_the_first_event_are_the_initial_list() {
    let [x, y, z] = ["x", "y", "z"].map(|name| map(name, json!({})));
    let input = [x.clone(), json!({"type": "BOOKMARK"}), x.clone(), y.clone(), event("DELETED", y), z, x];
    assert_eq!(events(json!({}), &input), ["create x*", "update x", "create y*", "delete y", "create z", "update x"]);
}

#[test]
fn events_come_from_a_comparison_with_the_cache() {
    let state = |uid: &str, version: &str| map("x", json!({"metadata": {"uid": uid, "resourceVersion": version}}));
    let input = [
        event("MODIFIED", state("1", "5")),
        event("ADDED", state("1", "5")),
        event("ADDED", state("1", "6")),
        event("MODIFIED", state("2", "7")),
        event("GENERIC", map("x", json!({}))),
        event("DELETED", map("unknown", json!({}))),
        json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}),
    ];
    assert_eq!(events(json!({}), &input), ["create x", "update x", "delete x", "create x", "generic x"]);
}

#[test]
fn namespaces_and_selectors_apply_as_on_the_server() {
    let tier = |name: &str, tier: &str| event("MODIFIED", map(name, json!({"metadata": {"labels": {"tier": tier}}})));
    let elsewhere = merged(tier("w", "gold"), json!({"object": {"metadata": {"namespace": "b"}}}));
    let input = [tier("x", "tin"), tier("x", "gold"), tier("x", "tin"), tier("y", "gold"), elsewhere];
    let keys = json!({"namespaces": ["a"], "labelSelector": "tier=gold", "fieldSelector": "metadata.name!=y"});
    assert_eq!(events(keys, &input), ["create x", "delete x"]);
}

#[test]
fn the_clock_is_now_until_the_input_sets_it() {
    let scanned = |name| map(name, json!({"data": {"at": "2026-03-01T12:00:00Z"}}));
    let input = [
        scanned("x"),
        json!({"type": "BOOKMARK", "time": "2026-03-01T12:30:00Z"}),
        scanned("y"),
        event("ADDED", scanned("z")),
    ];
    let folder = folder(
        json!({"mapper": {"plugin": "rescan-due", "settings": {"timestamp": "/data/at", "interval": "1h"}}}),
        &input,
    );
    let lines = run(&folder, &["-o", "json", "--now", "2026-03-01T12:59:00Z"]).json();
    assert_eq!(
        Value::from_iter(lines.iter().map(|line| line["requests"][0]["afterMs"].clone())),
        json!([60_000, 1_800_000, 1_800_000])
    );
}

#[test]
fn a_near_miss_of_a_watched_kind_is_warned_of() {
    let run = run(&folder(json!({}), &[map("x", json!({"apiVersion": "v2"}))]), &["-o", "json"]);
    assert_eq!((run.code, &*run.stdout), (Some(0), ""));
    assert_says(&run.stderr, &["input.jsonl:1", "did you mean ConfigMap (v1)", "no watch saw an event"]);
}

#[test]
fn against_prints_only_what_would_be_lost_or_added_and_exits_with_1() {
    let edit = |label: &str, data: &str| {
        event("MODIFIED", map("x", json!({"metadata": {"labels": {"l": label}}, "data": {"d": data}})))
    };
    let folder = folder(
        json!({"predicates": ["labels-changed"]}),
        &[edit("1", "1"), edit("2", "1"), edit("2", "2"), edit("2", "2")],
    );
    let against = |keys: Value, more: &[&str]| {
        folder.write("live.yaml", config(keys)).unwrap();
        run(&folder, &[&["--against", "live.yaml"], more].concat())
    };
    let data = json!({"predicates": [{"plugin": "field-changed", "settings": {"paths": ["/data"]}}]});
    let differing = against(data.clone(), &["-o", "json"]);
    let brief = |line: &Value| {
        json!([
            line["lost"][0]["name"],
            line["added"][0]["name"],
            line["against"]["droppedBy"],
            line["config"]["droppedBy"]
        ])
    };
    assert_eq!(
        Value::from_iter(differing.json().iter().map(brief)),
        json!([[null, "x", "field-changed", null], ["x", null, null, "labels-changed"]])
    );
    assert_eq!(differing.code, Some(1));
    assert_says(
        &against(data, &[]).stdout,
        &["LOSES a/x", "against live.yaml, rewire.yaml would lose 1 request, add 1"],
    );

    let same = against(json!({"name": "renamed", "predicates": [{"any": ["labels-changed"]}]}), &["-o", "json"]);
    assert_eq!((same.code, &*same.stdout), (Some(0), ""));
}

#[test]
fn a_recording_replays_under_a_configuration_that_did_not_make_it() {
    let (sample, folder) = (repository().join("tests/recordings/v1"), Scratch::new().unwrap());
    let live = std::fs::read_to_string(sample.join("rewire.yaml")).unwrap();
    let against = |config: String| {
        let mut replay = rewire();
        replay.current_dir(&sample).args(["replay", "recording.jsonl", "-o", "json", "--against", "rewire.yaml", "-c"]);
        Finished::run(replay.arg(folder.write("next.yaml", config).unwrap()))
    };
    let renamed = against(live.replace("name: maps", "name: other"));
    assert_eq!((renamed.code, &*renamed.stdout), (Some(0), ""), "{renamed:#?}");
    let narrowed = against(live.replace("name: maps", "name: maps\n        fieldSelector: metadata.name!=shared"));
    let lines = narrowed.json();
    assert!(
        lines.len() > 1 && lines.iter().all(|line| line["object"]["name"] == "shared" && line["config"].is_null()),
        "{narrowed:#?}"
    );
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    let folder =
        folder(json!({}), &Vec::from_iter((0..5000).map(|n| event("ADDED", map(&format!("m{n}"), json!({}))))));
    let stderr = folder.path().join("stderr");
    let mut replay = rewire();
    replay.current_dir(folder.path()).args(["replay", "-c", "rewire.yaml", "-o", "json", "input.jsonl"]);
    let mut process =
        Process::spawn(replay.stdout(Stdio::piped()).stderr(std::fs::File::create(&stderr).unwrap())).unwrap();
    assert!(BufReader::new(process.take_stdout().unwrap()).lines().next().unwrap().unwrap().contains("m0"));
    let status = eventually(|| process.exit_status().unwrap().ok_or("it runs".to_owned()));
    assert_eq!((status.code(), std::fs::read_to_string(stderr).unwrap()), (Some(0), String::new()));
}

#[test]
fn escape_codes_in_a_name_stay_text_in_the_table() {
    let table = run(&folder(json!({}), &[map("x\u{1b}[2J\ny", json!({}))]), &[]).stdout;
    assert!(table.contains(r"x\u{1b}[2J\ny") && !table.contains('\u{1b}'), "{table:?}");
}
