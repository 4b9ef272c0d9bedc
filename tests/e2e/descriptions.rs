//! Plugins describe themselves, and `inspect` and `check` serve everyone's plugins alike.

use std::fs;
use std::path::Path;

use rewire_harness::Scratch;
use rewire_tests::plugins::{bundled, unruly, with_unruly};
use rewire_tests::{Finished, assert_says, guest, rewire};
use serde_json::{Value, json};

use crate::contract::first_probe;

fn run(folder: &Path, arguments: &[&str]) -> Finished {
    Finished::run(rewire().current_dir(folder).args(arguments))
}

fn inspect(folder: &Path, plugin: &str) -> Value {
    let inspected = run(folder, &["inspect", plugin, "-ojson"]);
    assert_eq!(inspected.code, Some(0), "{inspected:#?}");
    inspected.json().remove(0)
}

/// The warnings of a configuration that has to load, each as `code: message`.
fn warnings(scratch: &Scratch, config: &Value) -> Vec<String> {
    scratch.write("rewire.yaml", config.to_string()).unwrap();
    let checked = run(scratch.path(), &["check", "-crewire.yaml", "-ojson"]);
    assert_eq!(checked.code, Some(0), "{checked:#?}");
    let line = |it: &Value| format!("{}: {}", it["code"].as_str().unwrap(), it["message"].as_str().unwrap());
    checked.json()[0]["warnings"].as_array().unwrap().iter().map(line).collect()
}

/// A configuration that maps Pods, with their labels dropped.
fn mapping_pods(mapper: Value) -> Value {
    let watch = json!({"apiVersion": "v1", "kind": "Pod", "drop": ["/metadata/labels"], "mapper": mapper});
    json!({"version": 1, "controllers": [{"name": "c", "for": watch}]})
}

/// Asserts that the mapper of the configuration that was checked last requests a Pod's own key.
fn assert_it_maps(scratch: &Scratch) {
    scratch.write("events", "{apiVersion: v1, kind: Pod, metadata: {namespace: a, name: web}}").unwrap();
    let replayed = run(scratch.path(), &["replay", "-crewire.yaml", "-ojson", "events"]);
    assert_eq!(replayed.json()[0]["requests"][0]["name"], "web", "{replayed:#?}");
}

#[test]
fn a_new_plugin_shows_its_purpose_and_settings_and_is_warned_of_a_removed_path() {
    let scratch = Scratch::new().unwrap();
    let folder = scratch.path().join("third-party");
    guest::succeed(rewire().arg("new").arg(&folder));
    guest::pin_dependencies(&folder);
    fs::copy(guest::build(&folder, "third-party"), scratch.path().join("mine.wasm")).unwrap();

    let report = inspect(scratch.path(), "mine.wasm");
    assert_eq!(report["purpose"], "Wakes the Deployment that a ConfigMap's label names");
    let description = "The label that holds the Deployment's name";
    assert_eq!(report["settings"], json!([{"name": "label", "required": true, "description": description}]));
    assert_eq!(report["settingsSchema"]["properties"]["label"]["type"], "string");
    assert_eq!(report["bundled"], Value::Null);
    let shown = run(scratch.path(), &["inspect", "mine.wasm"]).stdout;
    assert_says(&shown, &["Wakes the Deployment", "label (required): The label", "Looks at  /metadata/labels"]);

    let mut config = mapping_pods(json!({"plugin": "mine", "settings": {"label": "app"}}));
    config["plugins"] = json!({"mine": {"source": "./mine.wasm"}});
    let [warning] = warnings(&scratch, &config).try_into().unwrap();
    assert_says(&warning, &["removed-path", "mine looks at /metadata/labels of Pod"]);
}

#[test]
fn a_copy_of_a_bundled_plugin_gets_the_same_warnings_under_another_name() {
    let scratch = Scratch::new().unwrap();
    let names = ["generation-changed", "event-kind", "label-selector", "namespace", "owner", "referenced-by"];
    let config = |prefix: &str| {
        let used = |name: &str, settings: Value| json!({"plugin": format!("{prefix}{name}"), "settings": settings});
        let strict = used("generation-changed", json!({"strict": true}));
        let impossible = json!({"any": [
            {"all": [used("event-kind", json!({"kinds": ["create"]})), used("event-kind", json!({"kinds": ["delete"]}))]},
            used("label-selector", json!({"selector": "a=1,a=2"})),
            used("namespace", json!({"exclude": ".*"})),
            {"all": []},
        ]});
        let owner = used("owner", json!({"apiVersion": "v1", "kind": "Node"}));
        let referrers =
            used("referenced-by", json!({"apiVersion": "apps/v1", "kind": "Deployment", "path": "/spec/a"}));
        let reads = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "metadataOnly": true}]);
        let watches = json!([
            {"apiVersion": "v1", "kind": "Pod", "predicates": [impossible], "mapper": owner},
            {"apiVersion": "v1", "kind": "Secret", "mapper": referrers, "reads": reads},
        ]);
        let main = json!({"apiVersion": "apps/v1", "kind": "Deployment"});
        json!({"version": 1, "controllers": [{"name": "c", "predicates": [strict], "for": main, "watches": watches}]})
    };
    let expected = warnings(&scratch, &config(""));
    let codes =
        "controller-wide-generation strict-with-resync strict-without-generation never-passes owner-scope removed-path";
    assert_says(&expected.join("\n"), &Vec::from_iter(codes.split(' ')));

    let mut copied = config("copy-of-");
    for (index, name) in names.iter().enumerate() {
        scratch.write(&format!("{index}.wasm"), bundled(name)).unwrap();
        copied["plugins"][format!("copy-of-{name}")] = json!({"source": format!("./{index}.wasm")});
    }
    assert_eq!(Vec::from_iter(warnings(&scratch, &copied).iter().map(|it| it.replace("copy-of-", ""))), expected);
}

#[test]
fn a_plugin_without_the_export_has_no_description_and_no_warning() {
    let scratch = Scratch::new().unwrap();
    let report = inspect(scratch.path(), first_probe().to_str().unwrap());
    for member in ["purpose", "settings", "settingsSchema", "descriptionProblem", "problem"] {
        assert_eq!(report.get(member), Some(&Value::Null), "{member}");
    }
    let mut config = mapping_pods(json!({"plugin": "probe", "settings": {"changed": "/spec"}}));
    config["plugins"] = json!({"probe": {"source": first_probe()}});
    assert_eq!(warnings(&scratch, &config), [""; 0]);
}

#[test]
fn a_plugin_whose_describe_fails_is_named_in_a_warning_and_still_works() {
    let scratch = Scratch::new().unwrap();
    let cases = [
        (json!({"describing": "panic"}), "panicked at"),
        (json!({"describing": "loop"}), "time limit of 2s"),
        (json!({"describing": {"allocate": 200}}), "memory limit"),
        (json!({"looksAt": "/a".repeat(40_000)}), "more than the limit of 64 KiB"),
        (json!({"looksAt": "no slash\u{1b}[2J"}), "its description is malformed"),
    ];
    for (settings, said) in cases {
        let config = with_unruly(mapping_pods(unruly(settings)), json!({"limits": {"time": "2s"}}));
        let [warning] = warnings(&scratch, &config).try_into().unwrap();
        assert_says(&warning, &["bad-description", "\"unruly\"", said]);
        assert!(!warning.contains('\u{1b}'), "{warning:?}");
        assert_it_maps(&scratch);
    }
}

#[test]
fn a_description_that_is_garbage_or_holds_control_characters_does_no_harm() {
    let scratch = Scratch::new().unwrap();
    let write_with = |plugin: &str, old: &str, new: &[u8]| {
        let mut bytes = bundled(plugin);
        let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        bytes[at..at + new.len()].copy_from_slice(new);
        scratch.write("mine.wasm", bytes).unwrap();
    };
    write_with("field-ref", "Where the names are", br"\u001b[2J\n");
    assert_says(&run(scratch.path(), &["inspect", "mine.wasm"]).stdout, &[r"path (required): \u{1b}[2J\names are"]);

    write_with("self", r#""type":"object""#, b"\xff\0]");
    let report = inspect(scratch.path(), "mine.wasm");
    assert_says(report["descriptionProblem"].as_str().unwrap(), &["its description is malformed"]);
    let mut config = mapping_pods(json!("mine"));
    config["plugins"] = json!({"mine": {"source": "./mine.wasm"}});
    assert_says(&warnings(&scratch, &config).concat(), &["bad-description"]);
    assert_it_maps(&scratch);
}
