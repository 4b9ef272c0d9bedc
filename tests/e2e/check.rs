//! `check`, `graph` and `schema`.

use std::fs;

use rewire_harness::{Scratch, repository};
use rewire_tests::{Finished, assert_says, rewire};
use serde_json::{Value, json};

fn run(config: &str, arguments: &[&str]) -> Finished {
    let folder = Scratch::new().unwrap();
    folder.write("rewire.yaml", config).unwrap();
    Finished::run(rewire().current_dir(folder.path()).args(arguments).args(["-c", "rewire.yaml"]))
}

#[test]
fn check_gives_the_mistakes_of_the_text_and_of_the_plugins_at_once() {
    let config = "\
version: 1
plugins:
  absent: {source: ./absent.wasm}
  broken: {sorce: ./broken.wasm}
controllers:
  - name: maps
    wokers: 2
    for: {apiVersion: v1, kind: ConfigMap, resync: soon}
    watches:
      - {apiVersion: v1, kind: Secret, mapper: slef}
      - {apiVersion: v1, kind: Pod, mapper: {plugin: field-ref, settings: {paht: /a}}}
      - {apiVersion: v1, kind: Node, mapper: broken}
";
    let checked = run(config, &["check", "-o", "json"]);
    checked.assert_refused(&["absent.wasm", "sorce", "wokers", "soon", "slef", "paht"]);
    let [report] = checked.json().try_into().unwrap();
    let mut lines =
        Vec::from_iter(report["errors"].as_array().unwrap().iter().map(|error| error["line"].as_u64().unwrap()));
    lines.dedup();
    assert_eq!((lines, &report["valid"]), (vec![3, 4, 7, 8, 10, 11], &json!(false)));
}

#[test]
fn a_warning_fails_check_only_on_request() {
    let config = "{version: 1, controllers: [{name: c, for: {apiVersion: v1, kind: Pod, predicates: [{any: []}]}}]}";
    let checked = run(config, &["check", "-o", "json"]);
    assert_eq!((checked.code, &checked.json()[0]["warnings"][0]["code"]), (Some(0), &json!("never-passes")));
    assert_eq!(run(config, &["check", "--deny-warnings"]).code, Some(1));
    assert_eq!(run(&config.replace("any", "all"), &["check", "--deny-warnings"]).code, Some(0));
}

#[test]
fn graph_draws_each_informer_once_and_keeps_names_as_text() {
    let pods = json!({"apiVersion": "v1", "kind": "Pod"});
    let secrets = json!({"apiVersion": "v1", "kind": "Secret", "mapper": "not-here", "reads": [pods], "shadow": {"mapper": "self"}});
    let config =
        json!({"version": 1, "controllers": [{"name": "a\"]; <b>\\", "for": pods, "watches": [secrets]}]}).to_string();
    let [graph] = run(&config, &["graph", "-o", "json"]).json().try_into().unwrap();
    let types =
        |list: &str| Value::from_iter(graph[list].as_array().unwrap().iter().map(|entry| entry["type"].clone()));
    assert_eq!(types("nodes"), json!(["controller", "watch", "informer", "watch", "informer", "shadow"]));
    assert_eq!(types("edges"), json!(["for", "keys", "reads", "watches", "keys", "reads", "shadow"]));
    assert_says(
        &run(&config, &["graph"]).stdout,
        &["flowchart LR", "controller a#34;#93;#59; #60;b#62;#92;<br>", "n2 -.->|reads| n3"],
    );
    assert_says(
        &run(&config, &["graph", "-o", "dot"]).stdout,
        &["digraph", r#"label="controller a\"]; <b>\\\n"#, "map not-here"],
    );
}

#[test]
fn the_shipped_schemas_are_those_of_the_types() {
    for (file, flags) in [("rewire.schema.json", &[][..]), ("openapi.json", &["--openapi"])] {
        let made = Finished::run(rewire().arg("schema").args(flags)).stdout;
        let shipped = fs::read_to_string(repository().join("schema").join(file)).unwrap();
        assert!(made == shipped, "run: cargo run -- schema {} > schema/{file}", flags.join(" "));
    }
}
