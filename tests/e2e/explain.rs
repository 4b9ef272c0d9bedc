//! `explain` and `queue`.

use rewire_tests::kinds::{CONFIG_MAP, SECRET, WIDGET};
use rewire_tests::objects::{labelled, owned_by};
use rewire_tests::plugins::{bundled, digest, unruly, with_unruly};
use rewire_tests::{Finished, Gate, Reply, Scene, assert_says, names, rewire};
use serde_json::{Value, json};

fn key(scene: &Scene, name: &str) -> String {
    format!("{}/{name}", scene.namespace())
}

fn counts(status: &Value) -> Vec<Value> {
    let watches = status["controllers"][0]["watches"].as_array().unwrap();
    watches
        .iter()
        .map(|watch| json!([watch["events"], watch["dropped"], watch["requests"], watch["plugins"]]))
        .collect()
}

#[test]
fn a_strict_predicate_on_the_whole_controller_is_warned_of_and_then_named() {
    let scene = Scene::shared();
    let owner = scene.create(WIDGET, "owner", json!({}));
    scene.create(CONFIG_MAP, "owned", owned_by(&owner));
    scene.create(CONFIG_MAP, "stranger", json!({}));
    let strict = json!({"plugin": "generation-changed", "settings": {"strict": true}});
    let host =
        scene.run(json!({"predicates": [strict], "for": scene.watch(WIDGET), "owns": [scene.watch(CONFIG_MAP)]}));
    let check = Finished::run(rewire().args(["check", "-c"]).arg(host.folder().path().join("rewire.yaml")));
    assert_says(&check.stdout, &["controller-wide-generation", "strict-without-generation", "\"configmap\"", "remedy"]);
    scene.reconciler.take(1);

    scene.patch(CONFIG_MAP, "stranger", labelled("team", "a"));
    scene.patch(CONFIG_MAP, "owned", labelled("team", "a"));
    let before =
        counts(&json!({"controllers": [host.wait_status("/controllers/0", |c| c["watches"][1]["dropped"] == 2)]}));
    let question = ["explain", "test", &key(&scene, "owner")];
    let story = host.wait_answer(&question, |story| story["missedCount"] == 1 && story["runCount"] == 1);
    let miss = &story["missed"][0];
    assert_eq!(
        json!([miss["watch"], miss["event"], miss["object"], miss["changedPaths"], miss["relevance"]]),
        json!(["configmap", "update", key(&scene, "owned"), ["/metadata/labels/team"], "would-wake"])
    );
    let plugins = json!([{"name": "generation-changed", "digest": digest(&bundled("generation-changed"))}]);
    assert_eq!(
        miss["droppedBy"],
        json!({"predicate": "generation-changed", "controllerWide": true, "plugins": plugins})
    );
    assert_eq!(story["horizon"]["complete"], true);
    assert_says(
        &host.tell(&question),
        &[
            "configmap",
            "update",
            "the controller's predicate generation-changed",
            "asked now",
            "since the host started",
        ],
    );

    let other_end = host.tell(&["explain", "--object", &format!("configmaps/{}", key(&scene, "owned"))]);
    assert_says(&other_end, &["DROPPED", "generation-changed", "/metadata/labels/team", "owner, which next ran"]);
    assert_eq!(counts(&host.status()), before, "asking left a trace");
    assert_eq!(names(&scene.settle(WIDGET)), [""; 0]);
}

#[test]
fn a_run_is_told_with_its_event_its_plugin_its_result_and_the_timer_that_it_left() {
    let scene = Scene::shared();
    scene.reconciler.script(|call| match call.earlier {
        0 => Reply::json(json!({"error": "not \u{1b}[31myet"})),
        1 => Reply::done(),
        _ => Reply::json(json!({"requeueAfter": "1h"})),
    });
    scene.create(CONFIG_MAP, "map", json!({"data": {"a": "1", "b": "1"}}));
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    scene.reconciler.take(2);
    scene.patch(CONFIG_MAP, "map", json!({"data": {"b": "2"}}));

    let question = ["explain", "test", &key(&scene, "map")];
    let story = host.wait_answer(&question, |story| story["runCount"] == 3);
    let results: Vec<&Value> = story["runs"].as_array().unwrap().iter().map(|run| &run["result"]).collect();
    assert_eq!(results, ["requeue-after", "success", "failure"]);
    let cause = &story["runs"][0]["causes"][0];
    assert_eq!(
        json!([cause["watch"], cause["event"], cause["changedPaths"]]),
        json!(["configmap", "update", ["/data/b"]])
    );
    assert_eq!(cause["mapper"], json!({"name": "self", "digest": digest(&bundled("self"))}));
    assert_eq!(story["timers"][0]["source"], "requeue");
    let text = host.tell(&question);
    assert_says(&text, &["changed: /data/b", "waited", "requeueAfter is due in 59m", "not \\u{1b}[31myet"]);
    assert!(!text.contains('\u{1b}'), "{text:?}");
}

#[test]
fn a_mapper_that_gave_other_keys_or_failed_is_named() {
    let scene = Scene::shared();
    let failing = scene.watch_with(SECRET, json!({"mapper": unruly(json!({"does": "fail"}))}));
    let config = scene.config([json!({"for": scene.watch(CONFIG_MAP), "watches": [scene.doorbell(), failing]})]);
    let host = scene.launch_with(&with_unruly(config, json!({}))).ready();
    scene.create(WIDGET, "bell", json!({"spec": {"wakes": ["first"]}}));
    scene.patch(WIDGET, "bell", json!({"spec": {"wakes": ["second"]}}));
    scene.patch(WIDGET, "bell", json!({"spec": {"wakes": ["third"]}}));
    scene.reconciler.wait_for("third", 1);

    let question = ["explain", "test", &key(&scene, "first")];
    let miss = host.wait_answer(&question, |story| story["missedCount"] == 1)["missed"][0].take();
    assert_eq!(
        json!([miss["outcome"], miss["relevance"], miss["requestCount"]]),
        json!(["mapped", "related-object", 2])
    );

    scene.create(SECRET, "bad", json!({}));
    let is_parked = |miss: &Value| miss["outcome"] == "parked" && miss["relevance"] == "unknown";
    host.wait_answer(&question, |story| story["missed"].as_array().unwrap().iter().any(is_parked));
    assert_says(&host.tell(&question), &["PARKED", "my own words", "is not known"]);
}

#[test]
fn a_selector_a_namespace_or_a_kind_that_never_brought_the_object_is_named() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "plain", json!({}));
    let keys = json!({"labelSelector": "tier=gold", "reads": [scene.watch(SECRET)]});
    let host = scene.run(json!({"for": scene.watch_with(CONFIG_MAP, keys)}));
    assert_says(
        &host.tell(&["explain", "test", &key(&scene, "plain")]),
        &["has not run", "either it does not exist", "tier=gold"],
    );
    assert_says(&host.tell(&["explain", "test", "elsewhere/plain"]), &["`namespaces`", scene.namespace()]);
    assert_says(&host.tell(&["explain", "test", "plain"]), &["NAMESPACE/plain"]);
    assert_says(&host.tell(&["explain", "test", "--object", "Secret/a/b"]), &["only reads this kind"]);
    assert_says(
        &host.tell(&["explain", "--object", "ConfigMop/a/b"]),
        &["no watch is of the kind", "did you mean ConfigMap"],
    );
    host.ask(&["explain", "tset", "a/b"]).assert_refused(&["tset", "did you mean \"test\""]);
    host.ask(&["explain", "--object", "ConfigMap"]).assert_refused(&["KIND/NAME"]);
}

#[test]
fn queue_shows_what_runs_what_waits_the_timers_and_the_hottest_key() {
    let (scene, gate) = (Scene::shared(), Gate::shut());
    let held = gate.clone();
    scene.reconciler.script(move |call| match call.name.as_str() {
        "slow" => Reply::done().behind(&held),
        _ => Reply::json(json!({"requeueAfter": "1h"})),
    });
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    for name in ["hot", "hot", "slow"] {
        host.ask(&["enqueue", "test", name]);
        scene.reconciler.take(1);
    }
    host.ask(&["enqueue", "test", "b", "a", "slow"]);

    let [queue] = host.ask(&["queue", "test"]).json().try_into().unwrap();
    let keys = |list: &str| Value::from_iter(queue[list].as_array().unwrap().iter().map(|entry| entry["key"].clone()));
    assert_eq!(
        ["running", "waiting", "timers"].map(keys),
        [json!(["slow"]), json!(["b", "a", "slow"]), json!(["hot"])]
    );
    assert_eq!(queue["hottest"], json!([{"key": "hot", "runs": 2, "failures": 0}]));
    assert_says(&host.tell(&["queue", "test", "--limit", "1"]), &["1 running, 3 waiting, 1 timer", "and 2 more"]);
}
