//! What a running host does about a plugin that fails, and what goes on meanwhile.

use std::time::{Duration, Instant};

use rewire_tests::kinds::{CONFIG_MAP, LEASE, SECRET, WIDGET};
use rewire_tests::objects::{labelled, numbered};
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Gate, Host, Reply, Scene, Stream, eventually, names};
use rustix::process::Signal;
use serde_json::{Value, json};

const CONTROLLER: &str = "/controllers/0";
const WATCH: &str = "/controllers/0/watches/0";

/// One controller for ConfigMaps, whose mapper has these settings and may read them.
fn config(scene: &Scene, settings: Value, entry: Value) -> Value {
    let watch = scene.watch_with(CONFIG_MAP, json!({"mapper": unruly(settings), "reads": [scene.watch(CONFIG_MAP)]}));
    with_unruly(scene.config([json!({"for": watch})]), entry)
}

fn run(scene: &Scene, settings: Value) -> Host {
    scene.launch_with(&config(scene, settings, json!({}))).ready()
}

#[test]
fn a_mapper_that_fails_twice_and_then_works_has_its_key_queued_and_its_failures_counted() {
    let scene = Scene::shared();
    let host = run(&scene, json!({"does": {"fail-at-first": 2}, "prefix": "mapped-"}));
    let start = Instant::now();
    scene.create(CONFIG_MAP, "flaky", json!({}));
    assert!(scene.reconciler.wait_for("mapped-flaky", 1)[0].at - start >= Duration::from_millis(300));

    let watch = host.wait_status(WATCH, |watch| watch["retrying"] == 0);
    assert_eq!([&watch["events"], &watch["failures"], &watch["parked"]], [1, 2, 0]);
    assert!(watch["lastFailure"]["message"].as_str().unwrap().contains("not yet"), "{watch}");
    assert_eq!(host.status()["controllers"][0]["sweeps"], 0);
}

#[test]
fn an_event_that_always_fails_is_parked_and_swept_for_and_the_next_swap_tries_it_again() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "bystander", json!({}));
    let host = run(&scene, json!({"does": "panic", "on": "bad", "prefix": "v1-"}));
    scene.reconciler.take(1);
    let start = Instant::now();
    scene.create(CONFIG_MAP, "bad", json!({}));
    scene.delete(CONFIG_MAP, "bad");
    scene.create(CONFIG_MAP, "good", json!({}));

    // The mapper never answers for it, so this is the `for` object's own key.
    assert!(scene.reconciler.wait_for("bad", 1)[0].at - start >= Duration::from_millis(1500));
    assert_eq!(scene.reconciler.wait_for("v1-bystander", 2)[1].body["priority"], -100);
    assert_eq!(scene.reconciler.wait_for("v1-good", 1)[0].body["priority"], 0);
    // The create and the delete; and the sweep's copy, if the sweep came between them.
    let tries = |watch: &Value| watch["parked"].as_u64().filter(|parked| *parked >= 2).map(|parked| parked * 5);
    host.wait_status(WATCH, |watch| watch["retrying"] == 0 && watch["failures"].as_u64() == tries(watch));
    assert_eq!(host.status()["controllers"][0]["lastSweep"]["reason"], "parked");
    assert_eq!(host.get("health", "/readyz").0, 200);
    host.wait_log(&["parked", "/bad", "my own words"]);

    let mut mended = config(&scene, json!({"prefix": "v2-"}), json!({}));
    mended["controllers"][0]["for"]["onSwap"] = json!("none");
    host.reload(&mended).unwrap();
    scene.reconciler.wait_for("v2-bad", 1);
    host.wait_status(WATCH, |watch| watch["parked"] == 0 && watch["retrying"] == 0);
}

#[test]
fn a_failure_in_a_sweep_starts_no_other_and_a_sweep_that_comes_too_soon_is_put_off() {
    let scene = Scene::shared();
    let host = run(&scene, json!({"does": "fail", "on": "bad"}));
    scene.create(CONFIG_MAP, "bad", json!({}));
    // The event, and its copy from the sweep.
    host.wait_status(WATCH, |watch| watch["parked"] == 2);
    let controller = host.status()["controllers"][0].take();
    assert_eq!((&controller["sweeps"], &controller["sweepDue"]), (&json!(1), &Value::Null));

    scene.patch(CONFIG_MAP, "bad", labelled("edited", "yes"));
    host.wait_status(CONTROLLER, |controller| controller["sweepDue"] == "parked" || controller["sweeps"] == 2);
}

#[test]
fn at_most_a_thousand_events_are_parked() {
    let scene = Scene::shared();
    scene.create_all(CONFIG_MAP, &numbered("bad", 1010), &json!({}));
    let host = run(&scene, json!({"does": "fail"}));
    // Five tries in the initial list, and five in the one sweep.
    host.wait_status(WATCH, |watch| watch["failures"].as_u64() >= Some(10_100) && watch["retrying"] == 0);
    assert_eq!(host.status().pointer(WATCH).unwrap()["parked"], 1000);
    numbered("bad", 1010).iter().for_each(|name| drop(scene.reconciler.wait_for(name, 1)));
}

#[test]
fn a_backlog_that_overflows_is_discarded_and_a_sweep_stands_in_for_it() {
    let scene = Scene::shared();
    let listed = numbered("listed", 10);
    scene.create_all(CONFIG_MAP, &listed, &json!({}));
    let mut config = config(&scene, json!({"does": {"wait-for": "go"}, "on": "slow", "prefix": "mapped-"}), json!({}));
    config["controllers"][0]["for"]["backlog"] = json!(5);
    let host = scene.launch_with(&config).ready();
    scene.reconciler.take(10);
    assert_eq!(host.status().pointer(WATCH).unwrap()["discarded"], 0, "an initial list is no backlog");

    scene.create(CONFIG_MAP, "slow", json!({}));
    host.wait_log(&["waiting for go"]);
    scene.delete(CONFIG_MAP, &listed[0]);
    let late = numbered("late", 7);
    scene.create_all(CONFIG_MAP, &late, &json!({}));
    // No sweep can bring back an object that is gone, so its own key runs.
    assert_eq!(scene.reconciler.wait_for(&listed[0], 1)[0].body["causes"][0]["event"], "delete");
    host.wait_status(WATCH, |watch| watch["discarded"] == 5 && watch["backlog"] == 3);

    scene.create(CONFIG_MAP, "go", json!({}));
    late.iter().for_each(|name| drop(scene.reconciler.wait_for(&format!("mapped-{name}"), 1)));
    assert_eq!(host.status()["controllers"][0]["lastSweep"]["reason"], "overflow");
}

#[test]
fn more_looping_watches_than_cores_hold_up_no_other_watch_probe_command_or_lease() {
    let scene = Scene::shared();
    let loopers = std::thread::available_parallelism().unwrap().get() + 2;
    let looping = |name| scene.watch_with(SECRET, json!({"name": name, "mapper": unruly(json!({"does": "loop"}))}));
    let watches: Vec<Value> = numbered("looping", loopers).into_iter().map(looping).collect();
    let config = scene.config([json!({"for": scene.watch(CONFIG_MAP), "watches": watches})]);
    let election = ["--leader-elect", "--leader-election-namespace", scene.namespace()];
    let host = scene.launch_with(&with_unruly(config, json!({}))).args(election).ready();
    scene.create(SECRET, "first", json!({}));
    scene.create(SECRET, "second", json!({}));
    // Each is in its first call for as long as the test lasts.
    let stuck = |watch: &Value| watch["backlog"] == 1 && watch["events"] == 0 && watch["objects"] == 2;
    host.wait_status(CONTROLLER, |controller| controller["watches"].as_array().unwrap()[1..].iter().all(stuck));

    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_eq!([host.get("health", "/healthz").0, host.get("health", "/readyz").0], [200, 200]);
    assert_eq!(host.ask(&["status"]).json()[0]["controllers"][0]["watches"][0]["events"], 1);
    host.wait_metrics(&[("rewire_ready", 1)]);
    let renewed = || scene.get(LEASE, "rewire")["spec"]["renewTime"].take();
    let before = renewed();
    eventually(|| (renewed() != before).then_some(()).ok_or_else(|| "the Lease is not renewed".to_owned()));
    host.signal(Signal::TERM);
    assert_eq!(host.wait_exit(), Some(0));
}

#[cfg(target_os = "linux")]
#[test]
fn a_quick_plugin_that_starts_to_loop_on_the_event_loop_holds_up_nothing_else() {
    let scene = Scene::shared();
    let mut config = config(&scene, json!({"does": {"wait-for": "go"}, "on": "slow"}), json!({}));
    config["controllers"][0]["watches"] =
        json!([scene.watch_with(CONFIG_MAP, json!({"name": "beside", "mapper": "self"}))]);
    config["controllers"][0]["for"]["mapper"]["settings"]["prefix"] = json!("mapped-");
    let host = scene.launch_with(&config).ready();
    // On a busy machine, a plugin may not get to be quick at the first attempt.
    let held_up_the_loop = |attempt: usize| {
        let quick = numbered(&format!("quick-{attempt}"), 20);
        scene.create_all(CONFIG_MAP, &quick, &json!({}));
        quick.iter().for_each(|name| drop(scene.reconciler.wait_for(&format!("mapped-{name}"), 1)));
        let [slow, later] = ["slow", "later"].map(|name| format!("{name}-{attempt}"));
        for name in [&slow, &later] {
            scene.create(CONFIG_MAP, name, json!({}));
            scene.reconciler.wait_for(name, 1);
        }
        assert_eq!(host.get("health", "/readyz").0, 200);
        let before = ["event-loop", "watch"].map(|thread| (thread, host.ticks(thread)));
        let looping = || before.into_iter().find(|(thread, ticks)| host.ticks(thread) > ticks + 20);
        let (thread, _) = eventually(|| looping().ok_or_else(|| "no thread is looping".to_owned()));
        // The plugin ends only once it finds this in the cache.
        scene.create(CONFIG_MAP, "go", json!({}));
        scene.reconciler.wait_for(&format!("mapped-{later}"), 1);
        scene.delete(CONFIG_MAP, "go");
        thread == "event-loop"
    };
    assert!((0..50).any(held_up_the_loop));
    assert_eq!(host.status().pointer(WATCH).unwrap()["failures"], 0);
}

#[test]
fn a_plugin_that_loops_on_its_initial_list_does_not_keep_the_controller_from_starting() {
    let scene = Scene::shared();
    scene.create_all(SECRET, &numbered("secret", 300), &json!({}));
    let looping = scene.watch_with(SECRET, json!({"mapper": unruly(json!({"does": "loop"}))}));
    let config = scene.config([json!({"for": scene.watch(CONFIG_MAP), "watches": [looping]})]);
    let host = scene.launch_with(&with_unruly(config, json!({"limits": {"time": "1s"}}))).ready();
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    host.wait_log(&["time limit of 1s"]);
}

#[test]
fn a_flood_of_output_is_bounded_and_stays_text() {
    let scene = Scene::shared();
    let text = "one\n{\"level\":\"FORGED\"}\r\u{1b}[2J\u{202e}";
    let mut config = config(&scene, json!({"does": {"say": [text, 3000]}}), json!({}));
    config["controllers"][0]["reconciler"] = json!("log");
    let start = Instant::now();
    let host = scene.launch_with(&config).ready();
    scene.create(CONFIG_MAP, "loud", json!({}));
    host.wait_status(CONTROLLER, |controller| controller["reconciles"] == 1);
    host.signal(Signal::TERM);
    host.wait_log(&["shutting down"]);

    let lines: Vec<Value> = host.lines(Stream::Stderr).iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["level"] != "FORGED"));
    let said: Vec<&str> =
        lines.iter().filter(|l| l["plugin"] == "unruly").filter_map(|l| l["message"].as_str()).collect();
    assert!(said.len() <= 101 + start.elapsed().as_millis() as usize / 100, "{} lines", said.len());
    assert!(said.iter().all(|line| !line.contains(['\n', '\r', '\u{1b}', '\u{202e}'])), "{said:?}");
    for verb in ["logged", "printed", "complained"] {
        assert!(said.iter().any(|line| line.starts_with(verb)), "{said:?}");
    }
    assert_eq!(host.lines(Stream::Stdout).len(), 1, "the plugin wrote to the reconciler's output");
}

mod soak {
    use rewire_tests::sized;

    use super::*;

    /// A host whose one worker is held, and which maps each Widget to so many keys.
    fn fanning_out(scene: &Scene, keys: usize) -> Host {
        let gate = Gate::shut();
        scene.reconciler.script(move |_| Reply::done().behind(&gate));
        let widgets = scene.watch_with(WIDGET, json!({"mapper": unruly(json!({"does": {"fan-out": keys}}))}));
        let config = scene.config([json!({"for": scene.watch(CONFIG_MAP), "watches": [widgets]})]);
        let host = scene.launch_with(&with_unruly(config, json!({}))).ready();
        scene.settle(CONFIG_MAP);
        host
    }

    #[test]
    fn all_300_000_keys_of_one_event_are_queued() {
        let scene = Scene::shared();
        let host = fanning_out(&scene, 300_000);
        scene.create(WIDGET, "first", json!({}));
        host.wait_status(CONTROLLER, |controller| controller["waiting"] == 300_000);
        if sized(false, true) {
            for (name, waiting) in [("second", 600_000), ("third", 900_000)] {
                scene.create(WIDGET, name, json!({}));
                host.wait_status(CONTROLLER, |controller| controller["waiting"] == waiting);
            }
            // This would take the watch past a million, so none of its keys is queued.
            scene.create(WIDGET, "fourth", json!({}));
            host.wait_log(&["fourth", "more than 1000000 keys and timers"]);
            assert_eq!(host.status()["controllers"][0]["waiting"], 900_000);
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_plugin_that_leaks_memory_or_handles_loses_no_event_and_the_host_stays_flat() {
        // At the full size, an instance that was never replaced would run out of handles.
        let events = sized(100, 1500);
        for leak in [json!({"leak-memory": 1}), json!({"leak-handles": 1000})] {
            let scene = Scene::shared();
            let config = config(&scene, json!({"does": leak}), json!({"limits": {"memory": "16Mi"}}));
            let host = scene.launch_with(&config).ready();
            let resident_after = |prefix: &str, count: usize| {
                for batch in numbered(prefix, count).chunks(100) {
                    scene.create_all(CONFIG_MAP, batch, &json!({}));
                    assert_eq!(names(&scene.reconciler.take(batch.len())), batch);
                }
                host.usage("VmRSS")
            };
            let (warm, last) = (resident_after("warm", 30), resident_after("more", events));
            println!("{leak}: {warm} KiB resident, and {last} KiB after {events} more events");
            assert!(last < warm + (32 << 10), "{leak}: from {warm} KiB to {last} KiB");
            assert_eq!(host.status().pointer(WATCH).unwrap()["failures"], 0);
        }
    }
}
