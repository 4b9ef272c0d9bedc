//! CEL that reads the cache, in the bundled component. Its finer points are in the plugin's own tests.

use std::fs;
use std::process::Command;

use rewire_harness::{Binaries, Scratch, repository};
use rewire_tests::kinds::{CONFIG_MAP, CRD, SECRET, WIDGET};
use rewire_tests::objects::labelled;
use rewire_tests::{Cluster, Finished, Scene, assert_says, eventually, names, rewire};
use serde_json::{Value, json};

const POD: &str = "{apiVersion: v1, kind: Pod, metadata: {namespace: a, name: web}}";

fn cel(expression: &str) -> Value {
    json!({"plugin": "cel", "settings": {"expression": expression}})
}

/// Runs a command on a configuration with one controller. The file `events` has one Pod.
fn run(controller: Value, arguments: &[&str]) -> Finished {
    let scratch = Scratch::new().unwrap();
    let controller = rewire_tests::merged(json!({"name": "c", "for": {"apiVersion": "v1", "kind": "Pod"}}), controller);
    scratch.write("rewire.yaml", json!({"version": 1, "controllers": [controller]}).to_string()).unwrap();
    scratch.write("events", POD).unwrap();
    Finished::run(rewire().current_dir(scratch.path()).args(arguments).args(["-crewire.yaml", "-ojson"]))
}

#[test]
fn a_live_host_filters_and_maps_by_what_is_in_its_cache() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "switch", json!({"data": {"ignore": "muted"}}));
    scene.create(WIDGET, "web", json!({"spec": {"selector": {"matchLabels": {"tier": "web"}}}}));
    scene.create(WIDGET, "db", json!({"spec": {"selector": {"tier": "db"}}}));
    scene.create(WIDGET, "no-selector", json!({}));
    let predicate =
        "cache.get('v1', 'ConfigMap', object.metadata.namespace, 'switch').data.ignore != object.metadata.name";
    let mapper = "cache.find('example.com/v1', 'Widget', object.metadata.namespace)
        .filter(w, selects(w.spec.selector, object.metadata.labels)).map(w, w.metadata.name)";
    let reads = [scene.watch(CONFIG_MAP), scene.watch(WIDGET)];
    let secrets =
        scene.watch_with(SECRET, json!({"predicates": [cel(predicate)], "mapper": cel(mapper), "reads": reads}));
    let _host = scene.run(json!({"for": scene.watch(WIDGET), "watches": [secrets]}));
    scene.reconciler.take(3);

    scene.create(SECRET, "muted", labelled("tier", "db"));
    scene.create(SECRET, "unlabelled", json!({}));
    scene.create(SECRET, "heard", labelled("tier", "web"));
    let mut calls = scene.reconciler.take(1);
    calls.extend(scene.settle(WIDGET));
    assert_eq!(names(&calls), ["web"]);
}

#[test]
fn a_kind_that_is_written_out_needs_its_grant_at_once_and_a_computed_one_as_it_runs() {
    let written = "true ||\n  cache.get('v1', 'Node', '', 'n') == null";
    for (key, plugins) in [("predicates", json!([cel(written)])), ("mapper", cel(written))] {
        let refused = run(json!({"for": {key: plugins}}), &["check"]);
        assert_eq!(refused.code, Some(2), "{refused:#?}");
        assert_says(
            &(refused.stdout + &refused.stderr),
            &["rewire.yaml", "at 2:9", "add {apiVersion: v1, kind: Node}"],
        );
    }

    let computed = cel("cache.get('v1', object.kind, 'a', 'web') == null || true");
    let replayed = run(json!({"for": {"predicates": [computed]}}), &["replay", "events"]);
    assert_eq!(replayed.code, Some(1), "{replayed:#?}");
    assert_says(&replayed.json()[0]["error"].to_string(), &["cannot read v1 Pod", "not granted"]);
}

#[test]
fn check_warns_of_a_field_that_an_expression_names_and_the_cache_drops() {
    let mapper =
        cel("cel.bind(nodes, cache.find('v1', 'Node', '', {'fields': {'/spec/podCIDR': object.status.podIP}}),
            nodes.filter(node, has(node.status.phase)).map(node, node.metadata.name))");
    let reads = json!([{"apiVersion": "v1", "kind": "Node", "metadataOnly": true}]);
    let checked = run(json!({"for": {"mapper": mapper, "reads": reads, "drop": ["/status"]}}), &["check"]);
    assert_eq!(checked.code, Some(0), "{checked:#?}");
    let warnings = checked.json()[0]["warnings"].to_string();
    assert_says(&warnings, &["/status/podIP of Pod", "/spec/podCIDR of Node", "/status/phase of Node"]);
    assert_eq!(warnings.matches("removed-path").count(), 3, "{warnings}");
}

#[test]
fn check_knows_that_a_request_with_after_is_delayed() {
    let warns = |request: &str| {
        let readers = json!({"apiVersion": "v1", "kind": "Secret", "mapper": "readers"});
        let checked = run(json!({"for": {"mapper": cel(&format!("[{request}]"))}, "watches": [readers]}), &["check"]);
        assert_eq!(checked.code, Some(0), "{checked:#?}");
        checked.stdout.contains("readers-at-start")
    };
    assert!(warns("{'name': object.metadata.name, 'after': duration('1h')}"));
    assert!(!warns("{'name': object.metadata.name, 'priority': 1}"));
}

#[test]
fn the_deepest_expressions_fit_the_stack() {
    for expression in [
        format!("optional.of(0){}.value() == 95", ".optMap(x, x + 1)".repeat(95)),
        format!("[0]{} == [0]", ".sortBy(x, x)".repeat(95)),
    ] {
        let replayed = run(json!({"for": {"predicates": [cel(&expression)]}}), &["replay", "events"]);
        assert_eq!(replayed.code, Some(0), "{replayed:#?}");
        assert_eq!(replayed.json()[0]["passed"], true);
    }
}

/// The plugin's own tests hold it to the same lines.
#[test]
fn the_api_server_gives_the_answers_that_the_plugin_is_held_to() {
    let answers = fs::read_to_string(repository().join("plugins/cel/kubernetes.cel")).unwrap();
    let lines: Vec<_> = answers.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect();
    // A line that is true breaks its rule, and the server then says the rule's message.
    let rule = |(number, line)| json!({"rule": format!("!({line}\n)"), "message": format!("line-{number}-end")});
    let schema =
        json!({"type": "object", "x-kubernetes-validations": Vec::from_iter(lines.iter().enumerate().map(rule))});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": "Question", "plural": "questions"});
    let spec = json!({"group": "cel.example.com", "scope": "Cluster", "names": names, "versions": [version]});
    Scene::shared().create(CRD, "questions.cel.example.com", json!({"spec": spec}));

    let scratch = Scratch::new().unwrap();
    let question = json!({"apiVersion": "cel.example.com/v1", "kind": "Question", "metadata": {"name": "all"}});
    scratch.write("question", question.to_string()).unwrap();
    let said = eventually(|| {
        let mut kubectl = Command::new(Binaries::get().unwrap().kubectl());
        kubectl.current_dir(scratch.path()).arg("--kubeconfig").arg(Cluster::shared().plane.kubeconfig());
        kubectl.args(["--cache-dir=cache", "create", "--raw=/apis/cel.example.com/v1/questions", "-fquestion"]);
        let said = Finished::run(&mut kubectl).stderr;
        if said.contains("is invalid") { Ok(said) } else { Err(said) }
    });

    let agrees = |(number, line): &(usize, &&str)| {
        let failed = said.contains(&format!("evaluating rule: line-{number}-end"));
        said.contains(&format!("line-{number}-end")) && failed == line.ends_with("// fails")
    };
    let differing: Vec<_> = lines.iter().enumerate().filter(|line| !agrees(line)).collect();
    assert!(differing.is_empty(), "{differing:#?}\n{said}");
}
