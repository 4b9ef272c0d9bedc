//! `status`, `sweep`, `enqueue` and `trigger`.

use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::plugins::{built, bundled, digest, unruly, with_unruly};
use rewire_tests::{Finished, Host, Scene, names, rewire};
use serde_json::{Value, json};

fn two_watches(scene: &Scene) -> Host {
    scene.create(CONFIG_MAP, "map", json!({}));
    scene.create(SECRET, "secret", json!({}));
    let host = scene
        .run(json!({"for": scene.watch(CONFIG_MAP), "watches": [scene.watch_with(SECRET, json!({"mapper": "self"}))]}));
    scene.reconciler.take(2);
    host
}

#[test]
fn status_tells_of_digests_failures_parked_events_and_the_rejected_reload() {
    let scene = Scene::shared();
    let mapper = unruly(json!({"does": "fail", "on": "bad"}));
    let watch = scene.watch_with(CONFIG_MAP, json!({"predicates": ["labels-changed"], "mapper": mapper}));
    let host = scene.launch_with(&with_unruly(scene.config([json!({"for": watch})]), json!({}))).ready();
    scene.create(CONFIG_MAP, "bad", json!({}));
    host.wait_status("/controllers/0/watches/0/parked", |parked| *parked == 2);
    host.offer("rewire.yaml", "verzion: 1").unwrap_err();

    let [status] = host.ask(&["status"]).json().try_into().unwrap();
    let watch = &status["controllers"][0]["watches"][0];
    let digests = [digest(&bundled("labels-changed")), digest(&std::fs::read(built("unruly")).unwrap())];
    assert_eq!([&watch["plugins"][0]["digest"], &watch["plugins"][1]["digest"]], digests.each_ref());
    assert_eq!(json!([watch["state"], watch["failures"], watch["parked"]]), json!(["synced", 10, 2]));
    assert_eq!(watch["lastFailure"]["object"], format!("{}/bad", scene.namespace()));

    let text = Finished::run(rewire().args(["status", "--admin", &host.url("admin")])).stdout;
    for word in ["configmap", "synced", "unruly", &digests[1][7..19], "my own words", "verzion"] {
        assert!(text.contains(word), "{word} is not in:\n{text}");
    }
}

#[test]
fn sweep_gives_each_watch_its_cache_again_as_often_as_it_is_asked() {
    let scene = Scene::shared();
    let host = two_watches(&scene);
    for _ in 0..2 {
        assert_eq!(host.ask(&["sweep", "test"]).json(), [json!({"controller": "test", "count": 2})]);
        let calls = scene.reconciler.take(2);
        assert_eq!(names(&calls), ["map", "secret"]);
        assert!(calls.iter().all(|call| call.body["priority"] == -100), "{calls:?}");
    }
}

#[test]
fn enqueue_runs_keys_whether_or_not_they_exist() {
    let scene = Scene::shared();
    let host = two_watches(&scene);
    assert_eq!(host.ask(&["enqueue", "test", &format!("{}/map", scene.namespace()), "nowhere"]).code, Some(0));
    let [cached, absent] = scene.reconciler.take(2).try_into().unwrap();
    assert_eq!([&cached.body["object"]["kind"], &cached.body["causes"][0]["event"]], ["ConfigMap", "enqueue"]);
    assert_eq!([&absent.body["namespace"], &absent.body["object"]], [&Value::Null; 2]);
}

#[test]
fn trigger_sends_a_cached_object_through_one_watch_as_a_generic_event() {
    let scene = Scene::shared();
    let host = two_watches(&scene);
    assert_eq!(host.ask(&["trigger", "test", "secret", &format!("{}/secret", scene.namespace())]).code, Some(0));
    let [call] = scene.reconciler.take(1).try_into().unwrap();
    assert_eq!([&call.body["causes"][0]["watch"], &call.body["causes"][0]["event"]], ["secret", "generic"]);
}

#[test]
fn a_wrong_name_is_refused_with_what_is_wrong_and_nothing_runs() {
    let scene = Scene::shared();
    let host = two_watches(&scene);
    let refusals: [(&[&str], &str); 4] = [
        (&["sweep", "tset"], "\"test\""),
        (&["enqueue", "test", "fine", "a/b/c"], "a/b/c"),
        (&["trigger", "test", "secrets", "a/b"], "did you mean \"secret\""),
        (&["trigger", "test", "secret", "a/b"], "not in the cache"),
    ];
    for (arguments, why) in refusals {
        host.ask(arguments).assert_refused(&[why]);
    }
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
}
