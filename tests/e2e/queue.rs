//! The order in which keys run, and how many at a time.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::objects::numbered;
use rewire_tests::{Api, Call, Cluster, Gate, Host, Reply, Scene, names};
use serde_json::json;

const CROWD: usize = 1000;

/// Starts a host whose one worker has 1,000 initial keys ahead of it.
fn run_crowded(scene: &Scene) -> Host {
    // Nothing edits these objects, so the tests share them.
    static NAMESPACE: LazyLock<Api> = LazyLock::new(|| {
        let api = Cluster::shared().namespace();
        api.create_all(CONFIG_MAP, &numbered("initial", CROWD), &json!({}));
        api
    });
    let crowd = scene.watch_with(CONFIG_MAP, json!({"namespaces": [NAMESPACE.namespace()]}));
    scene.run(json!({"for": crowd, "watches": [scene.doorbell()]}))
}

fn is_initial(call: &Call) -> bool {
    call.name.starts_with("initial-")
}

/// Makes each call wait for the gate that this returns, and then answers it by `script`.
fn hold(scene: &Scene, script: impl Fn(&Call) -> Reply + Send + 'static) -> Gate {
    let gate = Gate::shut();
    let held = gate.clone();
    scene.reconciler.script(move |call| script(call).behind(&held));
    gate
}

#[test]
fn a_live_event_overtakes_1000_initial_keys() {
    let scene = Scene::shared();
    let gate = hold(&scene, |_| Reply::done());
    let host = run_crowded(&scene);
    assert_eq!(scene.reconciler.take(1)[0].body["priority"], -100);

    scene.wake(["live"]);
    scene.wait_queued(&host);
    gate.open();
    let ahead = scene.reconciler.take_before("live");
    assert!(ahead.len() <= 1, "{:?} ran first", names(&ahead));
}

#[test]
fn ten_hot_keys_do_not_starve_1000_initial_keys() {
    let scene = Scene::shared();
    let gate =
        hold(&scene, |call| if is_initial(call) { Reply::done() } else { Reply::json(json!({"requeueAfter": "1ms"})) });
    let host = run_crowded(&scene);
    scene.wake(numbered("hot", 10));
    scene.wait_queued(&host);
    gate.open();

    let (mut initial, mut hot) = (BTreeSet::new(), 0);
    while initial.len() < CROWD {
        for call in scene.reconciler.take(100) {
            if is_initial(&call) {
                initial.insert(call.name);
            } else {
                hot += 1;
            }
        }
        assert!(hot <= 20 * CROWD, "only {} initial keys ran beside {hot} hot ones", initial.len());
    }
    assert!(hot >= 3 * CROWD, "with {hot} runs, the hot keys did not saturate the worker");
}

#[test]
fn a_high_priority_timer_overtakes_slow_low_priority_keys() {
    let scene = Scene::shared();
    scene.reconciler.script(|call| match is_initial(call) {
        true => Reply::done().taking(Duration::from_millis(100)),
        false => Reply::json(json!({"requeueAfter": "1s"})),
    });
    let _host = run_crowded(&scene);
    scene.wake(["urgent"]);
    scene.reconciler.take_before("urgent");

    // The worker had set the timer by the time it started its next key.
    let between = scene.reconciler.take_before("urgent");
    let due = between[0].at + Duration::from_secs(1);
    // One key may have been on its way when the timer came due, and one may be the turn of the longest-waiting.
    let ahead = between.iter().filter(|call| call.at > due).count();
    assert!(ahead <= 2, "{ahead} keys ran after the timer was due");
}

#[test]
fn a_key_waits_once_and_an_add_during_its_run_gives_one_more() {
    let scene = Scene::shared();
    let gate = hold(&scene, |_| Reply::done());
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "watches": [scene.doorbell()]}));
    scene.wake(["running"]);
    scene.reconciler.take(1);
    for _ in 0..5 {
        scene.wake(["running", "waiting"]);
    }
    scene.wait_queued(&host);
    gate.open();

    assert_eq!(names(&scene.reconciler.take(2)), ["running", "waiting"]);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
}

#[test]
fn as_many_keys_run_at_a_time_as_there_are_workers() {
    let scene = Scene::shared();
    let gate = hold(&scene, |_| Reply::done());
    let host = scene.run(json!({"workers": 4, "for": scene.watch(CONFIG_MAP), "watches": [scene.doorbell()]}));
    let keys = numbered("key", 9);
    scene.wake(&keys);
    scene.reconciler.take(4);
    scene.wait_queued(&host);
    assert_eq!(scene.reconciler.calls().len(), 4);

    gate.open();
    scene.reconciler.take(5);
    assert_eq!(names(&scene.reconciler.calls()), keys);
}

#[test]
fn an_idle_worker_does_not_take_a_key_that_is_running() {
    let (scene, gate) = (Scene::shared(), Gate::shut());
    let held = gate.clone();
    scene.reconciler.script(move |call| if call.name == "slow" { Reply::done().behind(&held) } else { Reply::done() });
    let _host = scene.run(json!({"workers": 2, "for": scene.watch(CONFIG_MAP), "watches": [scene.doorbell()]}));
    scene.wake(["slow"]);
    scene.reconciler.take(1);

    scene.wake(["slow"]);
    scene.wake(["marker"]);
    assert_eq!(names(&scene.reconciler.take_before("marker")), [""; 0]);
    gate.open();
    assert_eq!(names(&scene.reconciler.take(1)), ["slow"]);
}
