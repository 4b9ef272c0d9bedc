//! Keys that run later. A timer is held only to not firing early, since a busy machine can make any of them late.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rewire_tests::kinds::{CONFIG_MAP, SCAN};
use rewire_tests::objects::{labelled, numbered, scan};
use rewire_tests::{Host, Reply, Scene, names};
use serde_json::json;

const INTERVAL: SignedDuration = SignedDuration::from_hours(12);

fn set_due(scene: &Scene, name: &str, due: Timestamp) {
    scene.patch_status(SCAN, name, json!({"lastScanTime": (due - INTERVAL).to_string()}));
}

fn run_rescans(scene: &Scene) -> Host {
    let mapper = json!({"plugin": "rescan-due", "settings": {"timestamp": "/status/lastScanTime", "interval": "12h"}});
    scene.run(json!({"for": scene.watch_with(SCAN, json!({"mapper": mapper}))}))
}

fn in_seconds(seconds: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + seconds).unwrap()
}

#[test]
fn a_start_runs_the_one_scan_that_is_due_and_each_of_200_others_when_it_comes_due() {
    let scene = Scene::shared();
    let scans = numbered("scan", 200);
    scene.create_all(SCAN, &scans, &scan());
    scans.iter().for_each(|name| set_due(&scene, name, in_seconds(3600)));
    // It is listed last, so any other that was queued at once would run before it.
    scene.create(SCAN, "very-late", scan());
    set_due(&scene, "very-late", in_seconds(-60));

    let host = run_rescans(&scene);
    assert_eq!(names(&scene.reconciler.take_before("very-late")), [""; 0]);
    scene.create(SCAN, "never-scanned", scan());
    assert_eq!(names(&scene.reconciler.take_before("never-scanned")), [""; 0]);
    drop(host);

    // The same start, as it would be just short of an hour later.
    scene.delete(SCAN, "very-late");
    scene.delete(SCAN, "never-scanned");
    let due: Vec<_> = (0..200).map(|number| in_seconds(8 + number % 3)).collect();
    scans.iter().zip(&due).for_each(|(name, due)| set_due(&scene, name, *due));
    let _host = run_rescans(&scene);
    let mut calls = scene.reconciler.take(200);
    assert_eq!(names(&calls), scans);
    calls.sort_by(|a, b| a.name.cmp(&b.name));
    for (call, due) in calls.iter().zip(due) {
        // The host counts delays in whole milliseconds, on another clock.
        assert!(call.time + SignedDuration::from_millis(20) >= due, "{} ran at {}, before {due}", call.name, call.time);
    }
}

#[test]
fn requeue_after_runs_the_key_again_then() {
    let scene = Scene::shared();
    scene.reconciler.script(|_| Reply::json(json!({"requeueAfter": "500ms"})));
    let _host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    scene.create(CONFIG_MAP, "again", json!({}));
    for pair in scene.reconciler.take(3).windows(2) {
        assert!(pair[1].at - pair[0].at >= Duration::from_millis(500), "{pair:?}");
        assert_eq!((&pair[1].body["attempt"], &pair[1].body["priority"]), (&json!(1), &json!(0)));
    }
}

/// Sets a timer, runs the key by an event with these replies, and expects one more run when the timer is due.
fn timer_survives(replies: Vec<Reply>) {
    let (scene, delay, runs) = (Scene::shared(), 4, replies.len());
    scene.reconciler.script(move |call| match call.earlier {
        0 => Reply::json(json!({"requeueAfter": format!("{delay}s")})),
        earlier => replies.get(earlier - 1).cloned().unwrap_or_else(Reply::done),
    });
    let _host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    scene.create(CONFIG_MAP, "patient", json!({}));
    let first = scene.reconciler.take(1).remove(0);
    scene.patch(CONFIG_MAP, "patient", labelled("edited", "yes"));
    scene.reconciler.take(runs);
    assert!(scene.reconciler.take(1)[0].at - first.at >= Duration::from_secs(delay));
}

#[test]
fn a_timer_outlives_a_run_that_asks_for_nothing() {
    timer_survives(vec![Reply::done()]);
}

#[test]
fn a_timer_outlives_a_failure_and_its_retry() {
    timer_survives(vec![Reply::json(json!({"error": "not yet"})), Reply::done()]);
}

#[test]
fn absurd_delays_cause_no_panic_and_no_busy_loop() {
    const DELAYS: [(&str, &str); 4] =
        [("zero", "0s"), ("negative", "-5s"), ("two-centuries", "1752000h"), ("a-millennium", "8760000h")];
    let scene = Scene::shared();
    scene.reconciler.script(|call| {
        let delay = DELAYS.iter().find(|(name, _)| *name == call.name).map_or("50ms", |(_, delay)| delay);
        Reply::json(json!({"requeueAfter": delay}))
    });
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    for name in DELAYS.map(|(name, _)| name).into_iter().chain(["clock"]) {
        scene.create(CONFIG_MAP, name, json!({}));
    }

    // A key in a loop would run at least as often as the clock. One that is retried with backoff falls behind it.
    scene.reconciler.wait_for("clock", 40);
    for (name, _) in DELAYS {
        let runs = scene.reconciler.wait_for(name, 1).len();
        assert!(runs < 20, "{name} ran {runs} times");
    }
    assert_eq!(host.get("health", "/readyz").0, 200);
}
