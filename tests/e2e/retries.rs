//! What follows a reconcile that fails.

use std::time::Duration;

use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::objects::labelled;
use rewire_tests::{Call, Gate, Reply, Scene, names};
use serde_json::{Value, json};

fn attempts(calls: &[Call]) -> Vec<&Value> {
    calls.iter().map(|call| &call.body["attempt"]).collect()
}

/// Lets many more retry delays pass than a retry needs, by waiting for the retries of a key that always fails.
fn outwait_retries(scene: &Scene) {
    scene.create(CONFIG_MAP, "clock", json!({}));
    scene.reconciler.wait_for("clock", 6);
}

#[test]
fn an_error_is_retried_with_growing_backoff_and_success_resets_it() {
    let scene = Scene::shared();
    scene
        .reconciler
        .script(|call| if call.earlier == 5 { Reply::done() } else { Reply::json(json!({"error": "no luck"})) });
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "backoff": {"initial": "50ms", "max": "1m"}}));
    scene.create(CONFIG_MAP, "flaky", json!({}));

    let calls = scene.reconciler.take(6);
    assert_eq!(attempts(&calls), [1, 2, 3, 4, 5, 6]);
    for (doublings, pair) in calls.windows(2).enumerate() {
        assert!(pair[1].at - pair[0].at >= Duration::from_millis(50 << doublings), "{pair:?}");
    }
    host.wait_log(&["flaky", "no luck"]);
    assert_eq!(host.get("health", "/readyz").0, 200);

    scene.patch(CONFIG_MAP, "flaky", labelled("edited", "yes"));
    assert_eq!(attempts(&scene.reconciler.take(2)), [1, 2]);
}

#[test]
fn an_event_does_not_wait_for_the_backoff() {
    let scene = Scene::shared();
    scene.reconciler.script(|_| Reply::json(json!({"error": "no luck"})));
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "backoff": {"initial": "1h", "max": "1h"}}));
    scene.create(CONFIG_MAP, "flaky", json!({}));
    host.wait_log(&["flaky", "no luck"]);
    scene.patch(CONFIG_MAP, "flaky", labelled("edited", "yes"));
    assert_eq!(attempts(&scene.reconciler.take(2)), [1, 2]);
}

#[test]
fn a_terminal_error_is_not_retried_but_an_event_runs_the_key_again() {
    let scene = Scene::shared();
    scene.reconciler.script(|call| Reply::json(json!({"error": "no luck", "terminal": call.name == "hopeless"})));
    let _host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    scene.create(CONFIG_MAP, "hopeless", json!({}));
    outwait_retries(&scene);
    assert_eq!(scene.reconciler.wait_for("hopeless", 1).len(), 1);

    scene.patch(CONFIG_MAP, "hopeless", labelled("edited", "yes"));
    assert_eq!(scene.reconciler.wait_for("hopeless", 2)[1].body["causes"][0]["event"], "update");
}

#[test]
fn every_reply_outside_the_protocol_is_a_failure() {
    let replies = [
        ("server-error", Reply::raw(500, "{}")),
        ("not-found", Reply::raw(404, "")),
        ("redirect", Reply::raw(302, "")),
        ("not-json", Reply::raw(200, "<html>")),
        ("not-an-object", Reply::raw(200, "[]")),
        ("unknown-key", Reply::json(json!({"requeue": true}))),
        ("bad-duration", Reply::json(json!({"requeueAfter": "soon"}))),
        ("wrong-type", Reply::json(json!({"error": 7}))),
        ("too-slow", Reply::done().behind(&Gate::shut())),
    ];
    let keys = replies.each_ref().map(|(name, _)| *name);
    let scene = Scene::shared();
    scene.reconciler.script(move |call| match replies.iter().find(|(name, _)| *name == call.name) {
        Some((_, reply)) if call.earlier == 0 => reply.clone(),
        _ => Reply::done(),
    });
    let _host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "reconciler": {"http": {"timeout": "2s"}}}));
    for name in keys {
        scene.create(CONFIG_MAP, name, json!({}));
    }
    for name in keys {
        assert_eq!(attempts(&scene.reconciler.wait_for(name, 2))[..2], [1, 2], "{name}");
    }
}

#[test]
fn any_2xx_with_nothing_or_an_empty_object_is_success() {
    let scene = Scene::shared();
    scene.reconciler.script(|call| match call.name.as_str() {
        "empty" => Reply::done(),
        "no-content" => Reply::raw(204, ""),
        "object" => Reply::raw(202, "{}\n"),
        _ => Reply::raw(500, ""),
    });
    let _host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let keys = ["empty", "no-content", "object"];
    for name in keys {
        scene.create(CONFIG_MAP, name, json!({}));
    }
    outwait_retries(&scene);
    let mut calls = scene.reconciler.calls();
    calls.retain(|call| call.name != "clock");
    assert_eq!(names(&calls), keys);
}
