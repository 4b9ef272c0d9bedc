//! A watch with several mappers.

use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::{Scene, assert_says, names};
use serde_json::json;

#[test]
fn the_mappers_keys_are_joined_and_one_that_fails_holds_back_none() {
    let scene = Scene::shared();
    let named_at = |path: &str| json!({"plugin": "field-ref", "settings": {"path": path}});
    let strict = json!({"plugin": "cel", "settings": {"expression": "[object.data.third]"}});
    let mappers = json!([named_at("/data/first"), strict, named_at("/data/second")]);
    let host = scene.run(
        json!({"for": scene.watch(SECRET), "watches": [scene.watch_with(CONFIG_MAP, json!({"mapper": mappers}))]}),
    );

    scene.create(CONFIG_MAP, "whole", json!({"data": {"first": "a", "second": "b", "third": "a"}}));
    let mut calls = scene.reconciler.take(2);
    calls.extend(scene.settle(SECRET));
    assert_eq!(names(&calls), ["a", "b"]);
    let explain = ["explain", "test", "--object", &format!("ConfigMap/{}/whole", scene.namespace())];
    host.wait_answer(&explain, |story| story["watches"][0]["decisionCount"] == 1);
    assert_says(&host.tell(&explain), &["field-ref (", " + cel (", "gave 2 keys"]);
    let metrics = host.get("metrics", "/metrics").1;
    let calls =
        metrics.lines().filter(|line| line.starts_with("rewire_plugin_calls_total") && line.contains("field-ref"));
    assert!(matches!(Vec::from_iter(calls)[..], [line] if line.ends_with(" 2")), "{metrics}");

    scene.create(CONFIG_MAP, "partial", json!({"data": {"second": "c"}}));
    scene.reconciler.wait_for("c", 1);
    host.wait_log(&["cel", "failed", "partial"]);
}
