//! `debounce` and `minInterval`. The queue's own tests have the exact times, on a virtual clock.

use std::time::{Duration, Instant};

use rewire_harness::Scratch;
use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::objects::labelled;
use rewire_tests::{Finished, Host, Scene, assert_says, merged, names, rewire};
use serde_json::{Value, json};

fn debounced(scene: &Scene, keys: Value) -> Host {
    scene.run(json!({"for": scene.watch(CONFIG_MAP), "watches": [merged(scene.doorbell(), keys)]}))
}

fn explain(host: &Host, key: &str) -> Value {
    host.ask(&["explain", "test", key]).json().remove(0)
}

#[test]
fn a_debounced_request_runs_after_the_quiet_time_and_no_sooner() {
    let scene = Scene::shared();
    let _host = debounced(&scene, json!({"debounce": "700ms"}));
    let asked = Instant::now();
    scene.wake(["a"]);
    assert!(scene.reconciler.take(1)[0].at - asked >= Duration::from_millis(700));
}

#[test]
fn debounced_requests_wait_as_one_and_hold_up_no_other_watch() {
    let scene = Scene::shared();
    let host = debounced(&scene, json!({"debounce": "1h"}));
    let key = format!("{}/a", scene.namespace());
    (0..3).for_each(|_| scene.wake(["a"]));
    scene.wait_queued(&host);
    assert!(scene.settle(CONFIG_MAP).is_empty());
    let timers = explain(&host, &key)["timers"].take();
    assert_eq!((timers.as_array().unwrap().len(), &timers[0]["source"]), (1, &json!("debounce")));
    assert_says(&host.tell(&["explain", "test", &key]), &["A timer for a watch's debounce", "doorbell"]);

    scene.create(CONFIG_MAP, "a", json!({}));
    assert_eq!(scene.reconciler.take(1)[0].body["causes"].as_array().unwrap().len(), 4);
    assert_eq!(explain(&host, &key)["timers"], json!([]));
}

#[test]
fn a_key_waits_out_its_interval_and_then_sees_the_last_edit() {
    let scene = Scene::shared();
    let controller = |interval: &str| json!({"for": scene.watch(CONFIG_MAP), "minInterval": interval});
    let host = scene.run(controller("1h"));
    let key = format!("{}/a", scene.namespace());
    scene.create(CONFIG_MAP, "a", json!({}));
    assert_eq!(names(&scene.reconciler.take(1)), ["a"]);
    ["1", "2"].into_iter().for_each(|edit| _ = scene.patch(CONFIG_MAP, "a", labelled("edit", edit)));
    assert!(scene.settle(CONFIG_MAP).is_empty());
    let story = explain(&host, &key);
    assert!(story["waiting"].is_object() && story["pacedForMs"].is_u64(), "{story:#}");
    assert_says(&host.tell(&["explain", "test", &key]), &["`minInterval` is 1h, so it may start again in"]);
    assert_says(&host.tell(&["queue", "test"]), &["1 waiting", &key]);

    host.reload(&scene.config([controller("500ms")])).unwrap();
    assert_eq!(scene.reconciler.take(1)[0].body["object"]["metadata"]["labels"]["edit"], "2");

    // Nothing but the end of the interval wakes the workers for this one.
    scene.patch(CONFIG_MAP, "a", labelled("edit", "3"));
    scene.reconciler.take(1);
    let runs = host.wait_answer(&["explain", "test", &key], |story| story["runCount"] == 3);
    let start = |run: usize| runs["runs"][run]["startedAt"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    // The times are rounded to milliseconds.
    assert!(start(0).duration_since(start(1)).as_millis() >= 499, "{runs:#}");
}

#[test]
fn a_replay_counts_the_runs_that_pacing_would_start() {
    let folder = Scratch::new().unwrap();
    let edit = |second: u32| {
        let object = merged(CONFIG_MAP.header(), json!({"metadata": {"namespace": "a", "name": "x"}}));
        format!("{}\n", json!({"type": "MODIFIED", "time": format!("2026-03-01T12:00:{second:02}Z"), "object": object}))
    };
    folder.write("input.jsonl", String::from_iter([0, 1, 2, 3, 30, 31].map(edit))).unwrap();
    let write = |file: &str, controller: Value| {
        let controller = merged(json!({"name": "c", "for": CONFIG_MAP.header()}), controller);
        folder.write(file, json!({"version": 1, "controllers": [controller]}).to_string()).unwrap();
    };
    write("plain.yaml", json!({}));
    write("debounce.yaml", json!({"for": {"debounce": "2s"}}));
    write("interval.yaml", json!({"minInterval": "10s"}));
    let replay =
        |more: &[&str]| Finished::run(rewire().current_dir(folder.path()).args(["replay", "input.jsonl"]).args(more));

    let words = ["wakes a/x (debounced for 2", "6 requests would start 2 runs"];
    assert_says(&replay(&["-c", "debounce.yaml"]).stdout, &words);
    let line = replay(&["-c", "debounce.yaml", "-o", "json"]).json().remove(0);
    assert_eq!((&line["debounceMs"], &line["requests"][0]["afterMs"]), (&json!(2000), &json!(0)));
    assert_says(&replay(&["-c", "interval.yaml", "--against", "plain.yaml"]).stdout, &["start 4 runs, against 6"]);
    assert!(!replay(&["-c", "plain.yaml"]).stdout.contains("would start"));
}
