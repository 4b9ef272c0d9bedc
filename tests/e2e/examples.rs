//! The examples whose reconciler is a component, planned from their own files and run on a cluster.

use std::fs;
use std::path::PathBuf;

use rewire_harness::{Scratch, repository};
use rewire_tests::kinds::*;
use rewire_tests::{Api, Cluster, Finished, Host, Scene, assert_says, eventually, guest, rewire};
use serde_json::{Value, json};

fn file(example: &str, name: &str) -> PathBuf {
    repository().join("examples").join(example).join(name)
}

/// The example's configuration, with its plugin built.
fn config_of(example: &str) -> Value {
    let mut config: Value = serde_saphyr::from_str(&fs::read_to_string(file(example, "rewire.yaml")).unwrap()).unwrap();
    config["plugins"][example]["source"] = json!(guest::build(&file(example, "plugin"), example));
    config
}

fn plan(example: &str, format: &str) -> Finished {
    let folder = Scratch::new().unwrap();
    let config = folder.write("rewire.yaml", config_of(example).to_string()).unwrap();
    let plan =
        Finished::run(rewire().args(["plan", "-o", format, "-c"]).arg(config).arg(file(example, "objects.yaml")));
    assert_eq!(plan.code, Some(1), "{plan:#?}");
    plan
}

/// Each finding of the example's plan, as `action Kind namespace/name`.
fn findings(example: &str) -> Vec<String> {
    let line = |finding: &Value| {
        let object = &finding["object"];
        let parts = [&finding["action"], &object["kind"], &object["namespace"], &object["name"]];
        let [action, kind, namespace, name] = parts.map(|part| part.as_str().unwrap());
        format!("{action} {kind} {namespace}/{name}")
    };
    let mut lines: Vec<String> = plan(example, "json").json().iter().map(line).collect();
    lines.sort();
    lines
}

/// Runs a configuration for the parents of one scene, under a controller's name that no other test has.
fn run(scene: &Scene, mut config: Value) -> Host {
    config["controllers"][0]["name"] = scene.namespace().into();
    config["controllers"][0]["for"]["namespaces"] = json!([scene.namespace()]);
    scene.launch_with(&config).args(["--leader-election-namespace", scene.namespace()]).ready()
}

#[track_caller]
fn wait_for(expected: Value, seen: impl Fn() -> Value) {
    eventually(|| match seen() {
        seen if seen == expected => Ok(()),
        seen => Err(format!("{seen} is not {expected}")),
    });
}

#[test]
fn the_secret_mirror_plans_a_copy_for_each_namespace_that_may_have_one_and_shows_no_value() {
    let expected = ["create Secret blog/registry", "create Secret shop/payments", "create Secret shop/registry"];
    assert_eq!(findings("secret-mirror"), expected);
    let shown = plan("secret-mirror", "text").stdout;
    assert_says(&shown, &["shop/payments"]);
    assert!(!shown.contains("ZXhhbXBsZQ"), "{shown}");
}

#[test]
fn the_policy_set_status_plans_the_status_of_its_one_set() {
    assert_eq!(findings("policy-set-status"), ["update PolicySet team-a/baseline"]);
    assert_says(&plan("policy-set-status", "text").stdout, &["baseline-in-europe", "Clusters: 3.", "unwritten"]);
}

#[test]
fn the_secret_mirror_follows_the_secret_and_the_namespaces_labels() {
    let scene = Scene::shared();
    let [shop, blog] = [(); 2].map(|()| Cluster::shared().namespace());
    let label = |team: &Api, value: Option<&str>| {
        scene.patch(NAMESPACE, team.namespace(), json!({"metadata": {"labels": {"mirror-of": value}}}));
    };
    let copies = || {
        let essence = |secret: &Value| json!([secret["type"], secret["data"]["token"]]);
        json!([&shop, &blog].map(|team| team.list(SECRET).iter().map(essence).collect::<Value>()))
    };
    let create = |token: &str, is_immutable: bool| {
        let metadata = json!({"labels": {"secret-mirror/enabled": "true"}});
        let data = json!({"token": token});
        let secret = json!({"metadata": metadata, "type": "a.io/token", "immutable": is_immutable, "data": data});
        scene.create(SECRET, "registry", secret);
    };
    let mut config = config_of("secret-mirror");
    config["controllers"][0]["reconciler"]["settings"]["sources"] =
        json!({scene.namespace(): format!("mirror-of={}", scene.namespace())});
    label(&shop, Some(scene.namespace()));
    create("b25l", false);
    let _host = run(&scene, config);
    wait_for(json!([[["a.io/token", "b25l"]], []]), copies);

    scene.patch(SECRET, "registry", json!({"data": {"token": "dHdv"}, "immutable": true}));
    label(&blog, Some(scene.namespace()));
    wait_for(json!([[["a.io/token", "dHdv"]], [["a.io/token", "dHdv"]]]), copies);
    assert_eq!(shop.get(SECRET, "registry")["immutable"], true);

    label(&shop, None);
    wait_for(json!([[], [["a.io/token", "dHdv"]]]), copies);

    // An immutable Secret is rotated by making it again.
    scene.delete(SECRET, "registry");
    wait_for(json!([]), || scene.list(SECRET).into());
    assert_eq!(copies(), json!([[], []]));
    create("c2l4", true);
    wait_for(json!([[], [["a.io/token", "c2l4"]]]), copies);

    scene.patch(SECRET, "registry", json!({"metadata": {"labels": {"secret-mirror/enabled": "false"}}}));
    wait_for(json!([[], []]), copies);
}

#[test]
fn the_policy_set_status_follows_its_policies_its_bindings_and_their_decisions() {
    let scene = Scene::shared();
    let mut config = config_of("policy-set-status");
    for read in config["controllers"][0]["reads"].as_array_mut().unwrap() {
        read["namespaces"] = json!([scene.namespace()]);
    }
    let wait_status = |placement: &Value, message: &str| {
        let expected = json!({"placement": placement, "statusMessage": message});
        wait_for(expected, || scene.get(POLICY_SET, "baseline")["status"].clone());
    };
    scene.create(POLICY_SET, "baseline", json!({"spec": {"policies": ["audit-logs"]}}));
    let _host = run(&scene, config);
    wait_status(&json!([]), r#"Clusters: 0. Missing or disabled: ["audit-logs"]"#);

    scene.create(POLICY, "audit-logs", json!({"spec": {"disabled": false, "policy-templates": []}}));
    let target = json!({"apiGroup": PLACEMENT.group(), "kind": "Placement", "name": "europe"});
    let subject = json!({"apiGroup": POLICY_SET.group(), "kind": "PolicySet", "name": "baseline"});
    scene.create(BINDING, "in-europe", json!({"placementRef": target, "subjects": [subject]}));
    let placed = json!([{"placementBinding": "in-europe", "placement": "europe"}]);
    wait_status(&placed, "Clusters: 0. Missing or disabled: []");

    let labels = json!({"cluster.open-cluster-management.io/placement": "europe"});
    scene.create(DECISION, "europe-1", json!({"metadata": {"labels": labels}}));
    scene.patch_status(DECISION, "europe-1", json!({"decisions": [{"clusterName": "paris", "reason": ""}]}));
    wait_status(&placed, "Clusters: 1. Missing or disabled: []");

    scene.patch(POLICY, "audit-logs", json!({"spec": {"disabled": true}}));
    scene.delete(BINDING, "in-europe");
    wait_status(&json!([]), r#"Clusters: 0. Missing or disabled: ["audit-logs"]"#);
}
