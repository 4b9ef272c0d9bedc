//! The switch from one version of a watch to the next, and the catch-up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::objects::{labelled, numbered};
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Api, Cluster, Gate, Proxy, Reply, Scene, merged, names, sized};
use serde_json::{Value, json};

const WATCH: &str = "/controllers/0/watches/0";

fn config(scene: &Scene, keys: Value) -> Value {
    scene.config([json!({"for": scene.watch_with(CONFIG_MAP, keys)})])
}

/// Runs `work` while ConfigMaps are created one after another, and gives their names.
pub fn under_traffic(api: &Api, pause: Duration, work: impl FnOnce()) -> Vec<String> {
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let names = (0..).map(|number| format!("object-{number:05}")).take_while(|_| !done.load(Ordering::Relaxed));
            let create = |name: &String| {
                api.create(CONFIG_MAP, name, json!({}));
                thread::sleep(pause);
            };
            names.inspect(create).collect()
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Ordering::Relaxed);
        outcome.map_or_else(|panic| std::panic::resume_unwind(panic), |()| writer.join().unwrap())
    })
}

#[test]
fn fifty_swaps_under_steady_writes_lose_and_double_nothing() {
    const SWAPS: usize = 50;
    let (scene, proxy, gate) = (Scene::shared(), Proxy::to(Cluster::shared()), Gate::shut());
    let held = gate.clone();
    scene.reconciler.script(move |call| match call.name.as_str() {
        "v0-timed" => Reply::json(json!({"requeueAfter": "1h"})),
        _ => Reply::done().behind(&held),
    });
    let version = |number: usize| {
        let keys = json!({"mapper": unruly(json!({"prefix": format!("v{number}-")})), "onSwap": "none"});
        with_unruly(config(&scene, keys), json!({}))
    };
    let host = scene.launch_with(&version(0)).kubeconfig(proxy.kubeconfig()).ready();
    scene.create(CONFIG_MAP, "timed", json!({}));
    scene.reconciler.take(1);
    proxy.wait_open_watches(CONFIG_MAP, 1);
    // A host reads this once, soon after its start.
    proxy.wait_requests(1, |request| request.path.ends_with("/rewire-state"));
    let requests = proxy.requests(|_| true).len();

    let created = under_traffic(&scene, Duration::from_millis(20), || {
        for number in 1..=SWAPS {
            host.reload(&version(number)).unwrap();
            let events = host.wait_swapped(WATCH, number)["events"].as_u64().unwrap();
            host.wait_status(WATCH, |watch| watch["events"].as_u64().unwrap() > events + 1);
            // Until here the worker is held, so keys wait through the swaps.
            if number == SWAPS / 2 {
                gate.open();
            }
        }
    });
    scene.create(CONFIG_MAP, "last", json!({}));
    let calls = scene.reconciler.take_before(&format!("v{SWAPS}-last"));

    let parts = calls.iter().map(|call| call.name[1..].split_once('-').unwrap());
    let (mut versions, objects): (Vec<usize>, Vec<&str>) =
        parts.map(|(v, name)| (v.parse::<usize>().unwrap(), name)).unzip();
    assert_eq!(objects, created, "each create gives one reconcile, in order");
    versions.dedup();
    assert!(versions.is_sorted() && versions.len() >= SWAPS, "{versions:?}");
    assert_eq!(proxy.requests(|_| true)[requests..].len(), 0);
    let controller = host.status()["controllers"][0].take();
    assert_eq!([&controller["timers"], &controller["sweeps"]], [1, 0]);
}

#[test]
fn the_backlog_goes_to_the_new_version() {
    let scene = Scene::shared();
    let version = |settings: Value| {
        let keys = json!({"mapper": unruly(settings), "reads": [scene.watch(CONFIG_MAP)], "onSwap": "none"});
        with_unruly(config(&scene, keys), json!({}))
    };
    let host = scene.launch_with(&version(json!({"does": {"wait-for": "go"}, "prefix": "v1-"}))).ready();
    scene.create(CONFIG_MAP, "begun", json!({}));
    scene.create(CONFIG_MAP, "waiting", json!({}));
    host.wait_status(WATCH, |watch| watch["backlog"] == 1 && watch["objects"] == 2);
    host.reload(&version(json!({"prefix": "v2-"}))).unwrap();
    assert_eq!(host.status().pointer(WATCH).unwrap()["swaps"], 0, "the switch is between two events");

    scene.create(CONFIG_MAP, "go", json!({}));
    assert_eq!(names(&scene.reconciler.take(3)), ["v1-begun", "v2-go", "v2-waiting"]);
}

#[test]
fn an_update_and_a_delete_that_the_old_version_dropped_are_reconciled_with_nothing_touched() {
    let scene = Scene::shared();
    scene.create_all(CONFIG_MAP, &["deleted", "untouched", "updated"].map(str::to_owned), &json!({}));
    let creates = json!({"predicates": [{"plugin": "event-kind", "settings": {"kinds": ["create"]}}]});
    let host = scene.launch_with(&config(&scene, creates)).ready();
    scene.reconciler.take(3);
    scene.patch(CONFIG_MAP, "updated", labelled("edited", "yes"));
    scene.delete(CONFIG_MAP, "deleted");
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);

    host.reload(&config(&scene, json!({}))).unwrap();
    let calls = scene.reconciler.take(2);
    assert_eq!(names(&calls), ["deleted", "updated"]);
    assert!(calls.iter().all(|call| call.body["priority"] == -100), "{calls:?}");
    host.wait_swapped(WATCH, 1);
    host.wait_status("/controllers/0", |controller| controller["waiting"] == 0 && controller["reconciles"] == 6);
}

#[test]
fn a_request_that_is_due_sooner_is_caught_up_and_one_that_is_due_later_is_not() {
    let scene = Scene::shared();
    let stamp = jiff::Timestamp::now() - Duration::from_secs(3600);
    scene.create(CONFIG_MAP, "scan", json!({"data": {"at": stamp.to_string()}}));
    let every = |interval: &str| {
        config(
            &scene,
            json!({"mapper": {"plugin": "rescan-due", "settings": {"timestamp": "/data/at", "interval": interval}}}),
        )
    };
    let host = scene.launch_with(&every("10h")).ready();
    host.wait_status("/controllers/0/timers", |timers| *timers == 1);
    host.reload(&every("20h")).unwrap();
    host.wait_swapped(WATCH, 1);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    host.reload(&every("30m")).unwrap();
    assert_eq!(names(&scene.reconciler.take(1)), ["scan"]);
}

#[test]
fn all_sweeps_every_watch_of_the_controller_and_none_catches_nothing_up() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "map", json!({}));
    scene.create(SECRET, "secret", json!({}));
    let version = |prefix: &str, on_swap: &str| {
        let maps =
            scene.watch_with(CONFIG_MAP, json!({"mapper": unruly(json!({"prefix": prefix})), "onSwap": on_swap}));
        let secrets = scene.watch_with(SECRET, json!({"mapper": "self"}));
        with_unruly(scene.config([json!({"for": maps, "watches": [secrets]})]), json!({}))
    };
    let host = scene.launch_with(&version("v1-", "diff")).ready();
    scene.reconciler.take(2);

    host.reload(&version("v2-", "none")).unwrap();
    host.wait_swapped(WATCH, 1);
    assert_eq!(host.status()["controllers"][0]["waiting"], 0);
    // Twice, since the minute between sweeps is only for those that the controller starts by itself.
    for prefix in ["v3-", "v4-"] {
        host.reload(&version(prefix, "all")).unwrap();
        assert_eq!(names(&scene.reconciler.take(2)), ["secret", &format!("{prefix}map")]);
    }
    assert_eq!(host.status()["controllers"][0]["watches"][1]["swaps"], 0);
}

#[test]
fn a_catch_up_that_fails_ends_in_a_sweep() {
    let scene = Scene::shared();
    // The last of these is beyond the hundred of the trial.
    let objects = numbered("object", 101);
    scene.create_all(CONFIG_MAP, &objects, &json!({}));
    let version = |settings: Value| with_unruly(config(&scene, json!({"mapper": unruly(settings)})), json!({}));
    let host = scene.launch_with(&version(json!({}))).ready();
    scene.reconciler.take(101);
    host.reload(&version(json!({"does": "fail", "on": objects[100]}))).unwrap();
    host.wait_status("/controllers/0/lastSweep/reason", |reason| reason == "catch-up");
    assert_eq!(names(&scene.reconciler.take(101)), objects);
}

mod soak {
    use rewire_harness::Scratch;
    use rewire_tests::plugins::{bundled, rebuilt};

    use super::*;

    #[test]
    fn a_mapper_that_differs_on_three_of_5000_objects_causes_three_reconciles() {
        let (scene, count) = (Scene::shared(), sized(500, 5000));
        let objects = numbered("object", count);
        scene.create_all(CONFIG_MAP, &objects, &json!({"data": {"old": "same", "new": "same"}}));
        for name in [&objects[0], &objects[count / 2], &objects[count - 1]] {
            scene.patch(CONFIG_MAP, name, json!({"data": {"new": format!("for-{name}")}}));
        }
        let by = |path: &str| config(&scene, json!({"mapper": {"plugin": "field-ref", "settings": {"path": path}}}));
        let host = scene.launch_with(&by("/data/old")).ready();
        assert_eq!(names(&scene.reconciler.take(1)), ["same"]);

        host.reload(&by("/data/new")).unwrap();
        host.wait_swapped(WATCH, 1);
        host.wait_status("/controllers/0", |controller| controller["waiting"] == 0 && controller["running"] == 0);
        let expected = [0, count / 2, count - 1].map(|index| format!("for-{}", objects[index]));
        assert_eq!(names(&scene.reconciler.calls()[1..]), expected);
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_thousand_distinct_builds_leave_memory_mappings_threads_and_series_level() {
        let (scene, cache, component) = (Scene::shared(), Scratch::new().unwrap(), bundled("self"));
        let (warm, builds) = sized((3, 10), (100, 1000));
        let config =
            merged(config(&scene, json!({"mapper": "mine"})), json!({"plugins": {"mine": {"source": "mine.wasm"}}}));
        let launch = scene.launch_with(&config).env("REWIRE_CACHE_DIR", cache.path());
        launch.folder().write("mine.wasm", &component).unwrap();
        let (host, mut levels) = (launch.ready(), Vec::new());

        let created = under_traffic(&scene, Duration::from_millis(200), || {
            for build in 1..=builds {
                host.offer("mine.wasm", rebuilt(&component, build)).unwrap();
                host.wait_swapped(WATCH, build);
                if build % warm == 0 || build == builds {
                    let maps = host.proc("maps");
                    let code = maps.lines().filter(|line| line.contains(" r-x")).count();
                    levels.push([
                        host.usage("VmRSS"),
                        maps.lines().count(),
                        code,
                        host.usage("Threads"),
                        host.metrics().len(),
                        host.descriptors(),
                    ]);
                }
            }
        });
        println!("resident KiB, mappings, those of code, threads, series, descriptors each {warm} builds: {levels:?}");
        let slack = [8 << 10, 60, 3, 4, 0, 4];
        let (first, last) = (levels[0], levels[levels.len() - 1]);
        assert!((0..slack.len()).all(|index| last[index] <= first[index] + slack[index]), "{levels:?}");
        assert_eq!(names(&scene.settle(CONFIG_MAP)), created);
    }
}
