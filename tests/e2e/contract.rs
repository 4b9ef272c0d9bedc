//! One set of cases, in `tests/contract`, through the SDK's test kit and through the real host.

#[path = "../contract/probe.rs"]
mod probe;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use kube_rewire_sdk::testing::{Host, TestEvent, yaml};
use probe::Probe;
use rewire_harness::{Scratch, repository};
use rewire_tests::{Finished, guest, merged, rewire};
use serde_json::{Value, json};

static CASES: LazyLock<Value> = LazyLock::new(|| yaml(include_str!("../contract/cases.yaml")));
const NOW: (&str, u64) = ("2026-01-01T00:00:00.123Z", 1_767_225_600_123);

/// The probe, built with today's SDK.
static PROBE: LazyLock<PathBuf> = LazyLock::new(|| {
    let scratch = Scratch::new().unwrap();
    let folder = scratch.path().join("probe");
    guest::succeed(rewire().arg("new").arg(&folder));
    fs::write(folder.join("src/lib.rs"), include_str!("../contract/probe.rs")).unwrap();
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest + "\n[dependencies.serde_json]\nversion = \"1\"\n").unwrap();
    guest::pin_dependencies(&folder);
    guest::build(&folder, "probe")
});

/// The probe as it was built for version 1.0.0 of the contract. It calls every function there. Never rebuild it.
pub fn first_probe() -> PathBuf {
    repository().join("tests/contract/probe-1.0.0.wasm")
}

fn cases(name: &str) -> &'static [Value] {
    CASES[name].as_array().unwrap()
}

/// Each event as replay input, as the kit has it, and with its own priority.
fn events() -> Vec<(Value, TestEvent, i32)> {
    let state = |(index, state): (usize, &Value)| {
        let metadata = json!({"namespace": "a", "name": "shop", "uid": "u", "resourceVersion": format!("1{index}")});
        merged(json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata}), state.clone())
    };
    let states: Vec<Value> = cases("states").iter().enumerate().map(state).collect();
    let line = |kind: &str, object: &Value| json!({"type": kind, "object": object});
    let mut events = vec![(states[0].clone(), TestEvent::initial_list(states[0].clone()), -100)];
    for pair in states.windows(2) {
        events.push((line("MODIFIED", &pair[1]), TestEvent::update(pair[0].clone(), pair[1].clone()), 0));
    }
    let last = states.last().unwrap();
    events.extend([
        (line("RESYNC", last), TestEvent::resync(last.clone()), -100),
        (line("GENERIC", last), TestEvent::generic(last.clone()), 0),
        (line("DELETED", last), TestEvent::delete(last.clone()), 0),
        (line("ADDED", &states[0]), TestEvent::create(states[0].clone()), 0),
    ]);
    let now = UNIX_EPOCH + Duration::from_millis(NOW.1);
    events.into_iter().map(|(line, event, priority)| (line, event.at(now), priority)).collect()
}

fn kit() -> Host {
    let grant = |host: Host, read: &Value| {
        let namespaces: Vec<&str> =
            read["namespaces"].as_array().into_iter().flatten().flat_map(Value::as_str).collect();
        host.grant_in("v1", read["kind"].as_str().unwrap(), &namespaces)
    };
    cases("cached").iter().cloned().fold(cases("reads").iter().fold(Host::new(), grant), Host::object)
}

/// Replays the events through one watch for each of `uses`, named by its index.
fn replay(component: &Path, uses: impl IntoIterator<Item = Value>) -> Finished {
    let watch = |(index, keys): (usize, Value)| {
        let watch = json!({"name": index.to_string(), "apiVersion": "example.com/v1", "kind": "Widget"});
        merged(merged(watch, json!({"mapper": "self", "reads": CASES["reads"]})), keys)
    };
    let watches: Value = uses.into_iter().enumerate().map(watch).collect();
    let controller = json!({"name": "c", "for": {"apiVersion": "v1", "kind": "Unused"}, "watches": watches});
    let config = json!({"version": 1, "plugins": {"probe": {"source": component}}, "controllers": [controller]});
    let lines = cases("cached").iter().cloned().chain(events().into_iter().map(|(line, ..)| line));

    let scratch = Scratch::new().unwrap();
    scratch.write("rewire.yaml", config.to_string()).unwrap();
    scratch.write("events", lines.map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    Finished::run(rewire().current_dir(scratch.path()).args([
        "replay",
        "-crewire.yaml",
        "-ojson",
        "events",
        "--now",
        NOW.0,
    ]))
}

fn as_mapper(settings: &Value) -> Value {
    json!({"mapper": {"plugin": "probe", "settings": settings}})
}

fn lines_of(run: &Finished, watch: usize) -> Vec<Value> {
    let lines: Vec<_> = run.json().into_iter().filter(|line| line["watch"] == *watch.to_string()).collect();
    assert_eq!(lines.len(), events().len(), "{}", run.stderr);
    lines
}

fn assert_the_host_answers_as_the_kit_does(component: &Path, questions: &[Value]) {
    let run = replay(component, questions.iter().map(as_mapper));
    let (lines, events, mut differences) = (run.json(), events(), Vec::new());
    assert_eq!(lines.len(), events.len() * questions.len(), "{}", run.stderr);
    for ((input, event, own), lines) in events.iter().zip(lines.chunks(questions.len())) {
        for (question, line) in questions.iter().zip(lines) {
            let request = |it: &kube_rewire_sdk::Request| {
                let (priority, after) = (it.priority.unwrap_or(*own), it.after.as_millis());
                json!({"namespace": it.namespace, "name": it.name, "priority": priority, "afterMs": after})
            };
            let by_kit = kit().mapper::<Probe>(question.clone()).unwrap().requests(event);
            let by_kit = by_kit.ok().map(|requests| requests.iter().map(request).collect::<Value>());
            let by_host = line["error"].is_null().then(|| line["requests"].clone());
            if by_kit != by_host {
                differences.push(format!("{question} on {}\n  kit  {}\n  host {line}", input["type"], json!(by_kit)));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_kit_and_the_host_give_a_mapper_the_same_answers() {
    assert_the_host_answers_as_the_kit_does(&PROBE, &[cases("questions"), cases("later")].concat());
}

#[test]
fn a_plugin_built_for_the_first_contract_still_loads_and_answers() {
    let report = Finished::run(rewire().args(["inspect", "-ojson"]).arg(first_probe())).json().remove(0);
    assert_eq!(
        report["digest"], "sha256:f1cbb1e46abd81cf5d963a4feaf1d1c726a64c03ae0aee2d834a58a16594894f",
        "it must never be rebuilt"
    );
    assert_the_host_answers_as_the_kit_does(&first_probe(), cases("questions"));
}

#[test]
fn the_kit_and_the_host_pass_the_same_events() {
    let settings = json!({"changed": "/spec/list"});
    let run = replay(&PROBE, [json!({"predicates": [{"plugin": "probe", "settings": settings}]})]);
    let plugin = kit().predicate::<Probe>(settings).unwrap();
    let by_kit: Vec<_> = events().iter().map(|(_, event, _)| plugin.filter(event).unwrap()).collect();
    assert_eq!(by_kit, [true, false, true, false, true, true, true]);
    assert_eq!(Vec::from_iter(lines_of(&run, 0).iter().map(|line| line["passed"] == true)), by_kit);
}

#[test]
fn the_kit_and_the_host_refuse_the_same_settings_in_the_same_words() {
    let refusal = |settings: &Value| kit().mapper::<Probe>(settings.clone()).unwrap_err().to_string();
    let refusals: Vec<String> = cases("refused").iter().map(refusal).collect();
    let run = replay(&PROBE, cases("refused").iter().map(as_mapper));
    run.assert_refused(&Vec::from_iter(refusals.iter().map(String::as_str)));
}

#[test]
fn a_panic_shows_its_message_and_the_functions_that_led_to_it() {
    let run = replay(&PROBE, [as_mapper(&json!({"panic": "out of luck"}))]);
    assert_eq!(run.code, Some(1));
    let error = lines_of(&run, 0)[0]["error"].as_str().unwrap().to_owned();
    let (message, stack) = error.split_once(" (in ").unwrap_or_else(|| panic!("no stack in {error}"));
    assert!(message.contains("src/lib.rs") && message.contains("out of luck"), "{error}");
    assert!(stack.starts_with("probe::explode < ") && stack.contains("requests"), "{error}");
}
