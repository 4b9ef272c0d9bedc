//! Plugins in Python: the scaffold, the guide's example, and the SDK in its test kit and in the real host.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use kube_rewire_sdk::testing::yaml;
use rewire_harness::{Scratch, python_tools, repository};
use rewire_tests::{Finished, assert_says, guest, merged, rewire};
use serde_json::{Value, json};

use crate::authors::{Section, assert_secret_users_works, replay_samples, run};

/// A folder that `rewire new` has made.
struct Folder {
    path: PathBuf,
    /// The printed command that builds it.
    build: String,
    _scratch: Scratch,
}

impl Folder {
    fn new(name: &str, flags: &[&str]) -> Self {
        let scratch = Scratch::new().unwrap();
        let made = run(scratch.path(), &[&["new", name, "--lang=python", "-ojson"], flags].concat()).json().remove(0);
        Self { path: scratch.path().join(name), build: made["next"][2].as_str().unwrap().into(), _scratch: scratch }
    }

    /// Runs Python with no package installed.
    fn python(&self, arguments: &[&str]) -> String {
        guest::succeed(Command::new("python3").current_dir(&self.path).arg("-S").args(arguments))
    }

    fn pass_its_tests(&self) {
        let said = self.python(&["-m", "unittest"]);
        assert!(!said.contains("Ran 0 tests"), "{said}");
    }

    fn build(&self) {
        symlink(python_tools().unwrap(), self.path.join(".venv")).unwrap();
        guest::succeed(Command::new("sh").current_dir(&self.path).args(["-c", &self.build]));
    }

    /// It also compiles the component, with no deadline, so that later commands need not.
    fn inspect(&self, component: &str) -> String {
        guest::succeed(rewire().current_dir(&self.path).args(["inspect", component]))
    }
}

#[test]
fn a_new_python_mapper_builds_by_its_printed_step_and_runs_in_the_host() {
    let folder = Folder::new("by-label", &[]);
    folder.build();
    assert_eq!(replay_samples(&folder.path), ["shop", "blog shop", "", "blog"]);
    let described = ["Wakes the Deployment", "label (required): The label that holds", "/metadata/labels"];
    assert_says(&folder.inspect("by_label.wasm"), &described);
}

#[test]
fn a_new_python_reconciler_builds_by_its_printed_step_and_is_planned() {
    let folder = Folder::new("mirror", &["--reconciler"]);
    folder.build();
    assert_says(&folder.inspect("mirror.wasm"), &["reconciler"]);
    assert_says(
        &run(&folder.path, &["plan", "-c", "rewire.yaml", "objects.yaml"]).stdout,
        &["2 to create", "0 errors"],
    );
}

#[test]
fn a_new_python_plugin_passes_its_own_tests() {
    Folder::new("a", &[]).pass_its_tests();
    Folder::new("a", &["--predicate"]).pass_its_tests();
    Folder::new("c", &["--reconciler"]).pass_its_tests();
}

#[test]
fn a_new_python_plugin_has_every_file_of_the_sdk() {
    let folder = Folder::new("a", &[]);
    let mut diff = Command::new("diff");
    diff.args(["-r", "-x", "__pycache__", "-x", "LICENSE"]);
    guest::succeed(diff.arg(repository().join("guest-sdk/python/rewire")).arg(folder.path.join("rewire")));
}

#[test]
fn the_python_guides_example_passes_its_tests_and_wakes_only_its_own_namespace() {
    let folder = Folder::new("secret-users", &[]);
    let example = Section::read("python-plugins.md", "A whole plugin");
    Section::read("writing-plugins.md", "Read the cache").write(&folder.path, &["events.yaml"]);
    example.write(&folder.path, &["plugin.py", "test_plugin.py", "rewire.yaml"]);
    folder.pass_its_tests();
    folder.build();
    assert_secret_users_works(&folder.path).assert_refused(&[example.block("the plugin reads").trim()]);
}

static CASES: LazyLock<Value> = LazyLock::new(|| yaml(include_str!("../contract/cases.yaml")));

/// `tests/contract/python`, built once, and what the kit says of the cases.
static PROBE: LazyLock<(Folder, Value)> = LazyLock::new(|| {
    let mut folder = Folder::new("probe", &[]);
    for name in ["plugin.py", "kit.py"] {
        fs::copy(repository().join("tests/contract/python").join(name), folder.path.join(name)).unwrap();
    }
    let by_kit = serde_json::from_str(&folder.python(&["kit.py", &CASES.to_string()])).unwrap();
    folder.build = folder.build.replace("described-mapper-plugin", "described-full-plugin");
    folder.build();
    folder.inspect("probe.wasm");
    (folder, by_kit)
});

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn probe(question: &Value) -> Value {
    json!({"plugin": "probe", "settings": {"ask": question}})
}

fn as_mapper(question: &Value) -> Value {
    json!({"mapper": probe(question)})
}

/// Replays the cases' events through one watch for each of `uses`.
fn replay(uses: impl IntoIterator<Item = Value>) -> Finished {
    let (folder, by_kit) = &*PROBE;
    let watch = |(index, keys): (usize, Value)| {
        let watch = json!({"name": index.to_string(), "apiVersion": "example.com/v1", "kind": "Widget"});
        merged(merged(watch, json!({"mapper": "self", "reads": CASES["reads"]})), keys)
    };
    let watches: Value = uses.into_iter().enumerate().map(watch).collect();
    let controller = json!({"name": "c", "for": {"apiVersion": "v1", "kind": "Unused"}, "watches": watches});
    // Dozens of interpreters start, perhaps on a busy machine.
    let plugins = json!({"probe": {"source": folder.path.join("probe.wasm"), "limits": {"time": "1m"}}});
    let scratch = Scratch::new().unwrap();
    let config = json!({"version": 1, "plugins": plugins, "controllers": [controller]});
    scratch.write("rewire.yaml", config.to_string()).unwrap();
    scratch.write("events", String::from_iter(list(&by_kit["input"]).iter().map(|line| format!("{line}\n")))).unwrap();
    run(scratch.path(), &["replay", "-crewire.yaml", "-ojson", "events", "--now", by_kit["now"].as_str().unwrap()])
}

/// Has the probe evaluate `expression` on each event.
fn evaluate(expression: &str) -> Finished {
    replay([as_mapper(&json!({"run": expression}))])
}

#[test]
fn the_python_kit_and_the_host_give_a_mapper_the_same_answers() {
    let questions = list(&CASES["questions"]);
    let answers: Vec<&Value> = list(&PROBE.1["answers"]).iter().flat_map(list).collect();
    let run = replay(questions.iter().map(as_mapper));
    let lines = run.json();
    assert_eq!(lines.len(), answers.len(), "{}", run.stderr);
    let mut differences = Vec::new();
    for ((line, by_kit), question) in lines.iter().zip(answers).zip(questions.iter().cycle()) {
        let by_host = if line["error"].is_null() { &line["requests"] } else { &Value::Null };
        if by_host != by_kit {
            differences.push(format!("{question}\n  kit  {by_kit}\n  host {line}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_python_kit_and_the_host_refuse_the_same_settings_in_the_same_words() {
    let run = replay(list(&CASES["refused"]).iter().map(as_mapper));
    run.assert_refused(&Vec::from_iter(list(&PROBE.1["refusals"]).iter().flat_map(Value::as_str)));
    run.assert_refused(&["add {apiVersion: v1, kind: Secret}", "setting ask/label: expected", "setting ask/guess: "]);
}

#[test]
fn a_python_predicate_decides_in_the_host() {
    let lines = replay([json!({"predicates": [probe(&json!({"changed": "/spec/list"}))]})]).json();
    let passed = Vec::from_iter(lines.iter().map(|line| line["passed"] == true));
    assert_eq!(passed, [true, false, true, false, true, true, true]);
}

#[test]
fn what_a_python_plugin_keeps_from_a_call_fails_each_later_one_that_uses_it() {
    for (expression, what) in [
        ("first.object.name", "an event"),
        ("first.changed('')", "an event"),
        ("first_object.name", "an object"),
        ("first_cache.find('v1', 'Pod', None)", "the cache"),
    ] {
        let lines = evaluate(expression).json();
        assert!(lines.len() > 2 && lines[0]["error"].is_null(), "{lines:#?}");
        for line in &lines[1..] {
            assert_eq!(line["requests"], json!([]));
            assert_says(line["error"].as_str().unwrap(), &[&format!("it used {what} after the call"), "plugin.py:"]);
        }
    }
}

#[test]
fn a_python_plugins_mistake_fails_the_call_with_its_cause_and_line() {
    let not_granted = "failed: cannot read v1 Secret in the namespace a: it is not granted; add {apiVersion: v1, kind";
    let mistakes = [
        ("event.cache.get('v1', 'Secret', 'a', 'key')", not_granted),
        ("event.cache.find('v1', 'Pod', None, labels='tier in')", "failed: cannot read v1 Pod: bad label selector"),
        ("event.object.label(None)", "TypeError: a label's key must be a string, not None"),
        ("event.object.field('spec')", "ValueError: 'spec' is not a path"),
        ("event.readers()", "-w readers-mapper-plugin"),
        ("1 / 0", "ZeroDivisionError"),
    ];
    // As predicates, because the probe's mapper answers with a read's error.
    let lines =
        replay(mistakes.map(|(expression, _)| json!({"predicates": [probe(&json!({"run": expression}))]}))).json();
    assert!(lines.len() >= mistakes.len());
    for (line, (_, cause)) in lines.iter().zip(mistakes) {
        assert_says(line["error"].as_str().unwrap(), &[cause, " (in <string>:1 < plugin.py:"]);
    }
}

#[test]
fn what_a_python_plugin_logs_reaches_the_hosts_log() {
    let run = evaluate(
        "[logging.warning('saw %s', event.object), logging.error('no luck', exc_info=ValueError('why')), \
          logging.debug('a detail')]",
    );
    assert_says(&run.stderr, &["warning: saw Widget a/shop", "error: no luck", "ValueError: why"]);
    assert!(!run.stderr.contains("a detail") && run.code == Some(0), "{run:#?}");
}
