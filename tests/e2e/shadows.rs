//! Shadows: they count differences, and nothing live depends on them.

use rewire_tests::kinds::{CONFIG_MAP, WIDGET};
use rewire_tests::objects::{labelled, numbered};
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Host, Scene, assert_says, names};
use serde_json::{Value, json};

fn config(scene: &Scene, keys: Value) -> Value {
    with_unruly(scene.config([json!({"for": scene.watch_with(CONFIG_MAP, keys)})]), json!({}))
}

fn wait_report(host: &Host, wanted: impl Fn(&Value) -> bool) -> Value {
    host.wait_answer(&["shadow"], |answer| wanted(&answer["shadows"][0]))["shadows"][0].take()
}

#[test]
fn a_shadow_shows_lost_keys_first_queues_nothing_and_can_be_promoted() {
    let scene = Scene::shared();
    let host = scene.launch_with(&config(&scene, json!({}))).ready();
    assert_says(&host.tell(&["shadow"]), &["No watch has a shadow"]);
    let candidate =
        json!({"predicates": ["labels-changed"], "mapper": unruly(json!({"does": {"request": "extra"}, "on": "odd"}))});
    host.reload(&config(&scene, json!({"shadow": candidate}))).unwrap();

    for step in 0..4 {
        match step {
            0 => scene.create(CONFIG_MAP, "same", json!({})),
            1 => scene.patch(CONFIG_MAP, "same", labelled("a", "b")),
            2 => scene.patch(CONFIG_MAP, "same", json!({"data": {"a": "b"}})),
            _ => scene.create(CONFIG_MAP, "odd", json!({})),
        };
        assert_ne!(names(&scene.reconciler.take(1)), ["extra"]);
    }
    let report = wait_report(&host, |report| report["events"] == 4);
    let keys = |side: &str| {
        Vec::from_iter(
            report[side]["examples"]
                .as_array()
                .unwrap()
                .iter()
                .map(|e| e["key"].as_str().unwrap().rsplit('/').next().unwrap()),
        )
    };
    assert_eq!([keys("onlyLive"), keys("onlyShadow")], [vec!["odd", "same"], vec!["extra"]]);
    assert_eq!(
        json!([report["differing"], report["live"]["requests"], report["shadow"]["requests"], report["skipped"]]),
        json!([2, 4, 3, 0])
    );
    let text = host.tell(&["shadow"]);
    assert_says(&text, &["labels-changed dropped the event", "gave other keys", "Change in requests: -1 (-25.0%)"]);
    assert!(text.find("Only the live side").unwrap() < text.find("Only the shadow").unwrap(), "{text}");
    assert_eq!(host.status()["controllers"][0]["watches"][0]["swaps"], 0, "a shadow is no swap");

    host.reload(&config(&scene, candidate)).unwrap();
    assert_eq!(names(&scene.reconciler.take(1)), ["extra"]);
    assert_eq!(host.ask(&["shadow"]).json(), [json!({"shadowCount": 0, "shadows": []})]);
}

/// Gives the shadow's report once the live side has run 30 keys, each once.
fn beside(shadow: Value, wanted: impl Fn(&Value) -> bool) -> Value {
    let scene = Scene::shared();
    let host = scene.launch_with(&config(&scene, json!({"shadow": shadow, "backlog": 10}))).ready();
    for name in numbered("key", 30) {
        scene.create(CONFIG_MAP, &name, json!({}));
        assert_eq!(names(&scene.reconciler.take(1)), [name]);
    }
    let report = wait_report(&host, wanted);
    let controller = host.status()["controllers"][0].take();
    assert_eq!(
        json!([controller["sweeps"], controller["waiting"], controller["watches"][0]["failures"]]),
        json!([0, 0, 0])
    );
    assert_eq!((scene.reconciler.calls().len(), host.get("health", "/readyz").0), (30, 200));
    report
}

#[test]
fn a_shadow_that_loops_skips_events_and_holds_up_none() {
    let report = beside(json!({"mapper": unruly(json!({"does": "loop"}))}), |report| report["backlog"] == 10);
    assert_eq!(json!([report["events"], report["skipped"]]), json!([0, 19]));
}

#[test]
fn a_shadow_that_traps_is_counted_and_starts_no_sweep() {
    let report =
        beside(json!({"mapper": unruly(json!({"does": "panic"}))}), |report| report["events"].as_u64() >= Some(10));
    assert_eq!(report["shadow"]["failures"], report["events"]);
    assert_says(report["lastFailure"]["message"].as_str().unwrap(), &["unruly", "panicked"]);
}

#[test]
fn a_shadow_that_floods_queues_nothing_and_is_counted_within_bounds() {
    let report = beside(json!({"mapper": unruly(json!({"does": {"fan-out": 20_000}}))}), |report| {
        report["events"].as_u64() >= Some(2)
    });
    assert_eq!(json!([report["onlyShadow"]["keys"], report["onlyShadow"]["moreKeys"]]), json!([1000, true]));
}

#[test]
fn nothing_live_waits_for_a_shadows_read() {
    let absent = json!({"apiVersion": "absent.example.com/v1", "kind": WIDGET.name});
    let report = beside(json!({"mapper": "self", "reads": [absent]}), |report| report["waitingFor"].is_string());
    assert_eq!(json!([report["events"], report["backlog"], report["skipped"]]), json!([0, 10, 20]));
}
