//! Plugins in Go: the scaffold, the guide, the SDK in the real host, and modules that are no plugin.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use rewire_harness::{Scratch, go, repository};
use rewire_tests::guest::succeed;
use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::objects::numbered;
use rewire_tests::plugins::bundled;
use rewire_tests::registry::Registry;
use rewire_tests::{Finished, Scene, assert_says, merged, rewire};
use serde_json::{Value, json};

use crate::swaps::under_traffic;

const BUILD: &str = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm .";

fn run(folder: &Path, arguments: &[&str]) -> Finished {
    Finished::run(rewire().current_dir(folder).args(arguments))
}

/// `go` with no network.
fn offline(folder: &Path) -> Command {
    let mut go = go(folder).unwrap();
    go.env("GOPROXY", "off");
    go
}

/// Runs a line of `go build`, with the variables ahead of it, and gives `plugin.wasm`.
fn build(folder: &Path, line: &str) -> PathBuf {
    let (variables, arguments) = line.split_once("go ").unwrap();
    let variables = variables.split_whitespace().map(|variable| variable.split_once('=').unwrap());
    succeed(offline(folder).envs(variables).args(arguments.split(' ')));
    folder.join("plugin.wasm")
}

/// Builds a folder of `tests/go/plugins`.
fn built(name: &str) -> PathBuf {
    let module = repository().join(format!("target/go/{name}.wasm"));
    let mut go = go(format!("tests/go/plugins/{name}")).unwrap();
    go.env("GOOS", "wasip1").env("GOARCH", "wasm");
    succeed(go.args(["build", "-buildmode=c-shared", "-buildvcs=false", "-o"]).arg(&module));
    module
}

/// It is built and compiled once for all tests.
static UNRULY: LazyLock<PathBuf> = LazyLock::new(|| {
    let module = built("unruly");
    succeed(rewire().arg("inspect").arg(&module));
    module
});

/// Makes a new plugin, and gives its folder.
fn new(scratch: &Scratch, flags: &[&str]) -> PathBuf {
    let made = run(scratch.path(), &[&["new", "--lang", "go", "mine", "-o", "json"], flags].concat()).json().remove(0);
    assert_eq!(made["next"], json!(["cd mine", BUILD, "rewire replay -c rewire.yaml events.yaml"]));
    scratch.path().join("mine")
}

fn pass_tests(folder: &Path) {
    assert_says(&succeed(offline(folder).args(["test", "-v"])), &["--- PASS"]);
    succeed(offline(folder).arg("vet"));
}

/// The names that each event requested, or its error.
fn outcomes(run: &Finished) -> Vec<String> {
    let outcome = |line: &Value| {
        let names = line["requests"].as_array().unwrap().iter().map(|request| request["name"].as_str().unwrap());
        names.chain(line["error"].as_str()).collect::<Vec<_>>().join(" ")
    };
    run.json().iter().map(outcome).collect()
}

fn config_map(name: &str, fields: Value) -> Value {
    merged(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "a", "name": name}}), fields)
}

/// Replays through the plugin in `tests/go/plugins/unruly`, whose watch may read its own kind.
fn replay(settings: Value, input: impl IntoIterator<Item = Value>) -> Finished {
    replay_from(json!(*UNRULY), &[], settings, input)
}

fn replay_from(source: Value, flags: &[&str], settings: Value, input: impl IntoIterator<Item = Value>) -> Finished {
    let kind = json!({"apiVersion": "v1", "kind": "ConfigMap"});
    let watch = merged(kind.clone(), json!({"reads": [kind], "mapper": {"plugin": "go", "settings": settings}}));
    let plugins = json!({"go": {"source": source, "limits": {"time": "10m"}}});
    let config = json!({"version": 1, "plugins": plugins, "controllers": [{"name": "test", "for": watch}]});
    let folder = Scratch::new().unwrap();
    folder.write("rewire.yaml", config.to_string()).unwrap();
    folder.write("input.jsonl", String::from_iter(input.into_iter().map(|line| format!("{line}\n")))).unwrap();
    let arguments = ["replay", "-c", "rewire.yaml", "-o", "json", "--now=2030-01-01T00:00:00Z", "input.jsonl"];
    run(folder.path(), &[&arguments, flags].concat())
}

fn map(does: &str, names: &[&str]) -> Finished {
    replay(json!({"does": does}), names.iter().map(|name| config_map(name, json!({}))))
}

#[test]
fn a_new_mapper_passes_its_tests_builds_replays_and_describes_itself() {
    let scratch = Scratch::new().unwrap();
    let folder = new(&scratch, &[]);
    pass_tests(&folder);
    build(&folder, BUILD);
    let replayed = run(&folder, &["replay", "-c", "rewire.yaml", "events.yaml", "-o", "json"]);
    assert_eq!(outcomes(&replayed), ["shop", "blog shop", "", "blog"], "{replayed:#?}");
    assert_says(&run(&folder, &["check", "-c", "rewire.yaml"]).stdout, &["loads", "0 warnings"]);

    let report = run(&folder, &["inspect", "plugin.wasm", "-o", "json"]).json().remove(0);
    assert_eq!(
        [&report["roles"], &report["contract"], &report["problem"]],
        [&json!(["mapper"]), &json!("1.0.0"), &Value::Null]
    );
    assert!(!report["imports"].to_string().contains("readers"), "{report}");
    let shown = run(&folder, &["inspect", "plugin.wasm"]).stdout;
    assert_says(&shown, &["Wakes the Deployment", "label (required): The label", "/metadata/labels"]);

    let config = fs::read_to_string(folder.join("rewire.yaml")).unwrap();
    fs::write(folder.join("rewire.yaml"), config.replace("{label:", "{lable:")).unwrap();
    run(&folder, &["check", "-c", "rewire.yaml"]).assert_refused(&["rewire.yaml:12:", "unknown setting \"lable\""]);
}

#[test]
fn a_new_predicate_passes_its_tests_builds_and_replays() {
    let scratch = Scratch::new().unwrap();
    let folder = new(&scratch, &["--predicate"]);
    pass_tests(&folder);
    build(&folder, BUILD);
    let replayed = run(&folder, &["replay", "-c", "rewire.yaml", "events.yaml", "-o", "json"]);
    assert_eq!(outcomes(&replayed), ["shop", "", "shop"], "{replayed:#?}");
}

#[test]
fn a_new_reconciler_passes_its_tests_builds_and_is_planned() {
    let scratch = Scratch::new().unwrap();
    run(scratch.path(), &["new", "--lang", "go", "--reconciler", "mine"]);
    let folder = scratch.path().join("mine");
    pass_tests(&folder);
    build(&folder, BUILD);
    assert_says(&run(&folder, &["plan", "-c", "rewire.yaml", "objects.yaml"]).stdout, &["2 to create", "0 errors"]);
}

#[test]
fn the_guides_examples_compile_and_pass_its_test() {
    let guide = fs::read_to_string(repository().join("docs/go-plugins.md")).unwrap();
    let blocks = |language: &str| Vec::from_iter(guide.split("```").filter_map(|block| block.strip_prefix(language)));
    let [plain, test, bridged] = blocks("go\n").try_into().unwrap();
    assert!(guide.contains(BUILD));
    let scratch = Scratch::new().unwrap();
    let folder = new(&scratch, &[]);
    let write = |name: &str, content: &str| fs::write(folder.join(name), content).unwrap();
    write("plugin.go", plain);
    write("plugin_test.go", test);
    pass_tests(&folder);
    build(&folder, BUILD);
    write("rewire.yaml", blocks("yaml\n")[0]);
    assert_says(
        &succeed(rewire().current_dir(&folder).args(["rbac", "-c", "rewire.yaml"])),
        &["secrets", "deployments"],
    );

    // It is checked and not linked: `cargo xtask conformance` has the one large module that is built and run.
    write("plugin.go", bridged);
    fs::remove_file(folder.join("plugin_test.go")).unwrap();
    for step in ["get kube-rewire/sdk/bridge", "mod tidy"] {
        assert!(guide.contains(&format!("go {step}")));
        succeed(go(&folder).unwrap().args(step.split(' ')));
    }
    succeed(offline(&folder).env("GOOS", "wasip1").env("GOARCH", "wasm").arg("vet"));
}

#[test]
fn a_go_plugin_is_swapped_in_under_load_and_no_event_is_lost() {
    const WATCH: &str = "/controllers/0/watches/0";
    let scene = Scene::shared();
    let version = |mapper: Value| {
        let watch = scene.watch_with(CONFIG_MAP, json!({"mapper": mapper, "onSwap": "none"}));
        let plugins = json!({"mine": {"source": "mine.wasm", "limits": {"time": "10m"}}});
        merged(scene.config([json!({"for": watch})]), json!({"plugins": plugins}))
    };
    let launch = scene.launch_with(&version(json!("self")));
    launch.folder().write("mine.wasm", bundled("self")).unwrap();
    let module = fs::read(&*UNRULY).unwrap();
    let host = launch.ready();

    let created = under_traffic(&scene, Duration::from_millis(10), || {
        host.wait_status(WATCH, |watch| watch["events"].as_u64().unwrap() > 20);
        host.offer("mine.wasm", module).unwrap();
        host.reload(&version(json!({"plugin": "mine", "settings": {"does": "prefix"}}))).unwrap();
        let events = host.wait_swapped(WATCH, 1)["events"].as_u64().unwrap();
        host.wait_status(WATCH, |watch| watch["events"].as_u64().unwrap() > events + 20);
    });
    scene.create(CONFIG_MAP, "last", json!({}));
    let calls = scene.reconciler.take_before("go-last");

    let (mut by_go, objects): (Vec<bool>, Vec<&str>) =
        calls.iter().map(|call| (call.name.starts_with("go-"), call.name.trim_start_matches("go-"))).unzip();
    assert_eq!(objects, created, "each create gives one reconcile, in order");
    by_go.dedup();
    assert_eq!(by_go, [false, true]);
    assert_eq!(host.status()["controllers"][0]["sweeps"], 0);
}

#[test]
fn a_module_is_pushed_to_a_registry_and_runs_from_there() {
    let registry = Registry::plain();
    registry.push(&UNRULY, ":go");
    let run = replay_from(
        json!(registry.source(":go")),
        &[&registry.flag()],
        json!({"does": "prefix"}),
        [config_map("a", json!({}))],
    );
    assert_eq!(outcomes(&run), ["go-a"], "{run:#?}");
}

#[test]
fn a_module_has_the_program_name_that_klog_needs_and_no_environment() {
    assert_eq!(outcomes(&map("arguments", &["a"])), ["[plugin] []"]);
}

#[test]
fn an_object_or_an_event_is_dead_after_its_call_also_in_a_goroutine() {
    for does in ["keep-object", "keep-event", "outlive"] {
        let outcomes = outcomes(&map(does, &["a", "b"]));
        assert_eq!(outcomes[0], "a");
        assert_says(&outcomes[1], &["mapper \"go\" failed", "after the call that gave it"]);
    }
    // A goroutine's panic ends the instance, and the next event gets a new one.
    assert_eq!(outcomes(&map("outlive", &["a", "b", "c"]))[2], "c");
}

#[test]
fn a_panic_names_its_line_and_a_log_line_reaches_the_host() {
    assert_says(&outcomes(&map("panic", &["a"]))[0], &["panicked at main.go:", "my own words"]);
    assert_says(&map("log", &["a"]).stderr, &["warning: my own words from=go name=a"]);
}

#[test]
fn every_part_of_an_event_and_of_a_request_arrives() {
    let metadata = json!({"uid": "u", "resourceVersion": "1", "generation": 1_u64 << 40, "labels": {"tier": ""}});
    let first = config_map("one", json!({"metadata": metadata, "data": {"k": "é"}}));
    let changes =
        json!({"resourceVersion": "2", "annotations": {"note": "n"}, "deletionTimestamp": "2030-01-01T00:00:00Z"});
    let second = merged(first.clone(), json!({"metadata": changes}));
    let events = ["MODIFIED", "RESYNC", "GENERIC", "DELETED"].map(|kind| json!({"type": kind, "object": second}));
    let later = r#"1893456000 v1 ConfigMap a u 2 1099511627776 true  true n true {"k":"é"} true"#;
    assert_eq!(
        outcomes(&replay(json!({"does": "probe"}), [first].into_iter().chain(events))),
        [
            r#"create true false false true 1893456000 v1 ConfigMap a u 1 1099511627776 false  true  false {"k":"é"} true"#.into(),
            format!("update false false true false {later}"),
            format!("update false true true false {later}"),
            format!("generic false false false true {later}"),
            format!("delete false false false true {later}"),
        ]
    );
    let request = json!({"namespace": "b", "name": "later", "afterMs": 2, "priority": -7});
    assert_eq!(map("schedule", &["a"]).json()[0]["requests"], json!([request]));
}

#[test]
fn the_cache_gives_its_objects_and_its_refusals() {
    let object = |name, value| config_map(name, json!({"metadata": {"labels": {"tier": "web"}}, "data": {"k": value}}));
    let run = replay(json!({"does": "read"}), [object("one", "x"), object("other", "y"), object("two", "x")]);
    assert_eq!(outcomes(&run), ["2 true true true true true"; 3], "{run:#?}");
}

#[test]
fn large_answers_arrive_whole_while_the_collector_and_other_goroutines_run() {
    let words = Vec::from_iter((0..2000).map(|number| format!("{number:0100}")));
    let input = numbered("object", 40).into_iter().map(|name| config_map(&name, json!({"words": words})));
    let run = replay(json!({"does": "churn", "padding": "x".repeat(200_000)}), input);
    assert_eq!(outcomes(&run), ["8000"; 40], "{}", run.stderr);
}

#[test]
fn the_monotonic_clock_does_not_go_back_after_a_sleep() {
    assert_eq!(outcomes(&map("sleep", &["a", "b", "c"])), ["slept-1"; 3]);
}

#[test]
fn a_go_module_that_is_no_plugin_gets_advice_for_go() {
    let folder = Scratch::new().unwrap();
    folder.write("go.mod", "module plain\n\ngo 1.26.0\n").unwrap();
    folder.write("main.go", "package main\n\nfunc main() {}\n").unwrap();
    for (line, words) in [
        (BUILD.replace("-buildmode=c-shared ", ""), ["a Go command", BUILD]),
        ("GOOS=js GOARCH=wasm go build -o plugin.wasm .".into(), ["GOOS=js", BUILD]),
        ("go build -o plugin.wasm .".into(), ["not WebAssembly", BUILD]),
        (BUILD.into(), ["registers no plugin", "mapperplugin.Register"]),
    ] {
        build(folder.path(), &line);
        let refused = run(folder.path(), &["inspect", "plugin.wasm"]);
        refused.assert_refused(&words);
        assert!(!refused.stderr.contains("cargo"), "{}", refused.stderr);
    }
}

#[test]
fn a_mapper_that_is_registered_in_main_is_refused_with_the_remedy() {
    let module = built("late");
    let words = ["late.wasm", "cannot start", "no mapper is registered", "in init"];
    let inspected = Finished::run(rewire().arg("inspect").arg(&module));
    inspected.assert_refused(&words);
    assert_says(&inspected.stdout, &["rewire:plugin/readers@1.0.0"]);
    Finished::run(rewire().arg("push").arg(&module).arg("oci://127.0.0.1:1/late:1")).assert_refused(&words);
}

#[test]
fn a_module_in_another_language_gets_advice_for_that_one() {
    let folder = Scratch::new().unwrap();
    let refused = |words: &[&str]| run(folder.path(), &["inspect", "main.wasm"]).assert_refused(words);
    folder.write("main.rs", "fn main() {}").unwrap();
    succeed(Command::new("rustc").current_dir(folder.path()).args(["main.rs", "--target=wasm32-wasip2", "-O"]));
    refused(&["not a rewire plugin", "kube_rewire_sdk::export!", "cargo build"]);
    for (compiler, advice) in [("rustc", "kube_rewire_sdk::export!"), ("clang", "wit-bindgen c")] {
        // An empty core module, with the section in which a compiler names itself.
        let module = format!("\0asm\x01\0\0\0\0\x21\x09producers\x01\x0cprocessed-by\x01\x05{compiler}\x011");
        folder.write("main.wasm", module).unwrap();
        refused(&["core module", advice]);
    }
}

#[test]
fn a_module_for_another_contract_or_a_later_host_is_told_so() {
    let folder = Scratch::new().unwrap();
    let inspect_with = |old: &str, new: &str| {
        let mut bytes = fs::read(&*UNRULY).unwrap();
        let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
        folder.write("other.wasm", bytes).unwrap();
        run(folder.path(), &["inspect", "other.wasm"])
    };
    inspect_with("plugin/types@1", "plugin/types@2").assert_refused(&["version 2 of the contract", "1.0.0"]);
    inspect_with("plugin/log@1", "plugin/dns@1").assert_refused(&["lacks", "rewire:plugin/dns"]);
    inspect_with("[method]object.name\0", "[method]object.nome\0").assert_refused(&["object.nome"]);
}
