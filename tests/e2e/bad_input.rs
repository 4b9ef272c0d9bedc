//! Bad configurations and recordings give exit code 2, with the file, the line and the cause.

use rewire_harness::Scratch;
use rewire_tests::{Cluster, Finished, NO_SERVERS, rewire};
use serde_json::json;

const GOOD: &str = "\
version: 1
controllers:
  - name: maps
    for:
      apiVersion: v1
      kind: ConfigMap
";

fn config_map(name: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "a", "name": name}}).to_string()
}

fn replay(config: &str, input: &str) -> Finished {
    let folder = Scratch::new().unwrap();
    folder.write("rewire.yaml", config).unwrap();
    folder.write("input.jsonl", input).unwrap();
    Finished::run(rewire().current_dir(folder.path()).args([
        "replay",
        "-c",
        "rewire.yaml",
        "-o",
        "json",
        "input.jsonl",
    ]))
}

#[test]
fn a_misspelt_key_is_named_with_the_right_one() {
    replay(&format!("{GOOD}      predicats: []\n"), "").assert_refused(&["rewire.yaml:7:", "predicats", "predicates"]);
}

#[test]
fn a_misspelt_plugin_is_named_with_the_right_one() {
    let run = replay(&format!("{GOOD}      mapper: placment-decision\n"), "");
    run.assert_refused(&["rewire.yaml:7:", "placment-decision", "did you mean", "placement-decision"]);
}

#[test]
fn a_bad_duration_is_named() {
    replay(&format!("{GOOD}      resync: soon\n"), "").assert_refused(&["rewire.yaml:7:", "soon"]);
}

#[test]
fn a_setting_that_the_plugin_does_not_know_is_named() {
    let config = format!("{GOOD}      predicates: [{{plugin: generation-changed, settings: {{stricked: true}}}}]\n");
    replay(&config, "").assert_refused(&["rewire.yaml:7:", "generation-changed", "stricked"]);
}

#[test]
fn a_predicate_in_the_place_of_a_mapper_is_refused() {
    let run = replay(&format!("{GOOD}      mapper: labels-changed\n"), "");
    run.assert_refused(&["rewire.yaml:7:", "labels-changed", "mapper"]);
}

#[test]
fn a_missing_configuration_is_named() {
    Finished::run(rewire().args(["replay", "-c", "absent.yaml", "-"])).assert_refused(&["absent.yaml"]);
}

#[test]
fn run_refuses_a_bad_configuration() {
    let folder = Scratch::new().unwrap();
    let config = folder.write("rewire.yaml", format!("{GOOD}      mapper: slef\n")).unwrap();
    let mut run = rewire();
    run.args(["run", "-c"]).arg(config).arg("--kubeconfig").arg(Cluster::shared().plane.kubeconfig());
    Finished::run(run.args(NO_SERVERS)).assert_refused(&["rewire.yaml:7:", "slef", "self"]);
}

#[test]
fn broken_json_in_a_recording_is_named_by_its_line() {
    let input = format!("{}\n{}\n{{\"type\": \"ADDED\", oops}}\n", config_map("one"), config_map("two"));
    replay(GOOD, &input).assert_refused(&["input.jsonl:3"]);
}

#[test]
fn an_unknown_event_type_is_named_by_its_line() {
    let input = format!("{}\n{{\"type\": \"MODIFED\", \"object\": {}}}\n", config_map("one"), config_map("one"));
    replay(GOOD, &input).assert_refused(&["input.jsonl:2", "MODIFED", "MODIFIED"]);
}

#[test]
fn a_kind_with_a_stray_space_is_refused_and_not_skipped() {
    replay(GOOD, &config_map("one").replace("ConfigMap", "ConfigMap ")).assert_refused(&["input.jsonl:1", "a space"]);
}

#[test]
fn an_object_without_a_name_is_named_by_its_line() {
    let input =
        format!("{}\n{}\n", config_map("one"), json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {}}));
    replay(GOOD, &input).assert_refused(&["input.jsonl:2", "name"]);
}

#[test]
fn an_object_that_a_plugin_cannot_read_fails_the_replay_but_not_the_others() {
    let set = |name: &str, policies| {
        let metadata = json!({"namespace": "a", "name": name});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "spec": {"policies": policies}})
    };
    let input = format!("{}\n{}\n", set("bad", json!(7)), set("good", json!(["p"])));
    let run = replay(&format!("{GOOD}      mapper: policyset-diff\n"), &input);
    assert_eq!(run.code, Some(1), "{run:#?}");
    let lines = run.json();
    assert!(lines[0]["error"].is_string(), "{}", lines[0]);
    assert_eq!(lines[1]["requests"][0]["name"], "p");
}
