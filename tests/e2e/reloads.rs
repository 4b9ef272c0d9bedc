//! How a change is noticed, and when it is held or rejected.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::objects::numbered;
use rewire_tests::plugins::{bundled, digest, rebuilt, unruly, with_unruly};
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Gate, Host, Kind, Proxy, Reply, Scene, eventually, merged, names};
use rustix::process::Signal;
use serde_json::{Value, json};

const MAPPER: &str = "/controllers/0/watches/0/plugins/0/digest";
const HOLD: Duration = Duration::from_secs(5);

/// A configuration whose one mapper is the file `source`.
fn from_file(scene: &Scene, source: &str) -> Value {
    let config = scene.config([json!({"for": scene.watch_with(CONFIG_MAP, json!({"mapper": "mine"}))})]);
    merged(config, json!({"plugins": {"mine": {"source": source}}}))
}

fn with_own_mapper(scene: &Scene) -> Host {
    let launch = scene.launch_with(&from_file(scene, "mine.wasm"));
    launch.folder().write("mine.wasm", bundled("self")).unwrap();
    launch.ready()
}

fn controller(scene: &Scene, name: &str, kind: Kind) -> Value {
    json!({"name": name, "for": scene.watch(kind)})
}

#[test]
fn a_plugin_that_is_renamed_into_place_or_written_in_place_is_noticed() {
    let (scene, first) = (Scene::shared(), bundled("self"));
    let host = with_own_mapper(&scene);
    assert_eq!(host.status().pointer(MAPPER).unwrap(), &digest(&first));
    host.replace("mine.wasm", rebuilt(&first, 1));
    host.wait_status(MAPPER, |running| *running == digest(&rebuilt(&first, 1)));
    // Of the same size, so only its content tells it from the last.
    host.folder().write("mine.wasm", rebuilt(&first, 2)).unwrap();
    host.wait_status(MAPPER, |running| *running == digest(&rebuilt(&first, 2)));
    // Going back is the same act.
    host.offer("mine.wasm", &first).unwrap();
    host.wait_status(MAPPER, |running| *running == digest(&first));
}

#[test]
fn a_swap_of_the_data_link_of_a_mounted_config_map_is_noticed() {
    let (scene, first) = (Scene::shared(), bundled("self"));
    let launch = scene.launch_with(&json!({}));
    let folder = launch.folder().path().to_owned();
    let publish = |build: usize| {
        let (version, mut config) = (format!("..{build}"), from_file(&scene, "mine.wasm"));
        config["controllers"][0]["workers"] = json!(build);
        fs::create_dir(folder.join(&version)).unwrap();
        fs::write(folder.join(&version).join("rewire.yaml"), config.to_string()).unwrap();
        fs::write(folder.join(&version).join("mine.wasm"), rebuilt(&first, build)).unwrap();
        symlink(&version, folder.join("..data_tmp")).unwrap();
        fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    };
    publish(1);
    fs::remove_file(folder.join("rewire.yaml")).unwrap();
    for file in ["rewire.yaml", "mine.wasm"] {
        symlink(format!("..data/{file}"), folder.join(file)).unwrap();
    }
    let host = launch.ready();
    for build in [2, 3] {
        publish(build);
        fs::remove_dir_all(folder.join(format!("..{}", build - 1))).unwrap();
        host.wait_status(MAPPER, |running| *running == digest(&rebuilt(&first, build)));
        host.wait_status("/controllers/0/workers", |workers| *workers == build);
    }
}

#[test]
fn a_file_that_is_no_mapper_leaves_the_live_version_and_shows_why() {
    let (scene, good) = (Scene::shared(), bundled("self"));
    let host = with_own_mapper(&scene);
    let offers = [
        (good[..good.len() / 2].to_vec(), "cut short"),
        (Vec::new(), "empty"),
        (b"<html>".to_vec(), "not WebAssembly"),
        (b"\0asm\x01\0\0\0".to_vec(), "core module"),
        (b"\0asm\x0d\0\x01\0".to_vec(), "rewire:plugin/setup"),
        (bundled("generation-changed"), "not a mapper"),
    ];
    for (content, why) in offers {
        let reason = host.offer("mine.wasm", content).unwrap_err();
        assert!(reason.contains(why) && reason.contains("rewire.yaml:") && reason.contains("mine"), "{reason}");
        host.wait_log(&["rejected", why]);
        assert_eq!(host.status().pointer(MAPPER).unwrap(), &digest(&good));
        assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    }
    fs::remove_file(host.folder().path().join("mine.wasm")).unwrap();
    host.wait_log(&["rejected", "cannot read", "mine.wasm"]);
    assert_eq!(host.get("health", "/readyz").0, 200);

    host.replace("mine.wasm", &good);
    host.wait_status("/config/rejected", Value::is_null);
    assert_eq!(host.status()["controllers"][0]["watches"][0]["swaps"], 0);
}

#[test]
fn a_configuration_that_is_wrong_or_too_large_or_breaks_its_pin_is_rejected() {
    let scene = Scene::shared();
    let host = with_own_mapper(&scene);
    let pinned = merged(from_file(&scene, "mine.wasm"), json!({"plugins": {"mine": {"sha256": "ab".repeat(32)}}}));
    let offers = [
        ("version: 1\ncontrolers: []".to_owned(), "rewire.yaml:2:1"),
        (String::new(), "empty"),
        (" ".repeat((4 << 20) + 1), "4 MiB"),
        (pinned.to_string(), "its pin is"),
    ];
    for (text, why) in offers {
        let reason = host.offer("rewire.yaml", text).unwrap_err();
        assert!(reason.contains(why), "{reason}");
    }
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_eq!(host.status()["config"]["reloads"], 0);
}

#[test]
fn bad_settings_for_one_of_two_watches_that_share_a_plugin_change_neither() {
    let scene = Scene::shared();
    let config = |first: Value, second: Value| {
        let secrets = scene.watch_with(SECRET, json!({"mapper": unruly(second)}));
        let controller =
            json!({"for": scene.watch_with(CONFIG_MAP, json!({"mapper": unruly(first)})), "watches": [secrets]});
        with_unruly(scene.config([controller]), json!({}))
    };
    let host = scene.launch_with(&config(json!({"prefix": "a-"}), json!({"prefix": "b-"}))).ready();
    let reason = host.reload(&config(json!({"prefix": "new-"}), json!({"prefix": 7}))).unwrap_err();
    assert!(reason.contains("\"secret\"") && reason.contains("prefix"), "{reason}");

    scene.create(CONFIG_MAP, "map", json!({}));
    scene.create(SECRET, "secret", json!({}));
    assert_eq!(names(&scene.reconciler.take(2)), ["a-map", "b-secret"]);
}

#[test]
fn the_trial_rejects_a_version_that_fails_where_the_live_one_does_not() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "cached", json!({}));
    let config =
        |keys: Value| with_unruly(scene.config([json!({"for": scene.watch_with(CONFIG_MAP, keys)})]), json!({}));
    let failing_on = |name: &str| unruly(json!({"does": "panic", "on": name}));
    let host = scene.launch_with(&config(json!({"mapper": failing_on("hopeless")}))).ready();
    scene.create(CONFIG_MAP, "recent", json!({}));
    scene.delete(CONFIG_MAP, "recent");
    scene.settle(CONFIG_MAP);

    for name in ["cached", "recent"] {
        for keys in [json!({"mapper": failing_on(name)}), json!({"predicates": [failing_on(name)]})] {
            let reason = host.reload(&config(keys)).unwrap_err();
            assert!(["trial", name, "my own words"].iter().all(|word| reason.contains(word)), "{reason}");
        }
    }
    let watch = host.status()["controllers"][0]["watches"][0].take();
    assert_eq!([&watch["swaps"], &watch["failures"]], [0, 0], "a trial left a trace");

    // An event that neither version can map does not stand in the way of a mend for something else.
    scene.create(CONFIG_MAP, "hopeless", json!({}));
    scene.reconciler.wait_for("hopeless", 1);
    host.reload(&config(json!({"mapper": failing_on("hopeles")}))).unwrap();
}

#[test]
fn a_configuration_written_in_place_with_a_pause_loses_no_queue_or_timer() {
    let (scene, gate) = (Scene::shared(), Gate::shut());
    let held = gate.clone();
    scene.reconciler.script(move |call| match call.name.as_str() {
        "timed" => Reply::json(json!({"requeueAfter": "1h"})),
        _ => Reply::done().behind(&held),
    });
    let config = scene.config([controller(&scene, "first", CONFIG_MAP), controller(&scene, "second", SECRET)]);
    let host = scene.launch_with(&config).ready();
    scene.create(SECRET, "timed", json!({}));
    scene.reconciler.take(1);
    scene.create_all(SECRET, &numbered("key", 4), &json!({}));
    let is_whole = |second: &Value| [&second["timers"], &second["waiting"], &second["running"]] == [1, 3, 1];
    host.wait_status("/controllers/1", is_whole);

    let mut file = File::create(host.folder().path().join("rewire.yaml")).unwrap();
    write!(file, "version: 1\ncontrollers:\n- {}\n", config["controllers"][0]).unwrap();
    host.wait_status("/config/pending", |pending| pending.as_str().is_some_and(|why| why.contains("unchanged for 5s")));
    writeln!(file, "- {}", config["controllers"][1]).unwrap();
    host.wait_status("/config", |config| config["reloads"] == 1 && config["pending"].is_null());

    assert!(is_whole(&host.status()["controllers"][1]));
    gate.open();
    assert_eq!(names(&scene.reconciler.take(4)), numbered("key", 4));
}

#[test]
fn watches_and_controllers_come_at_once_and_go_after_the_hold() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create(CONFIG_MAP, "map", json!({}));
    scene.create(SECRET, "secret", json!({}));
    let small = scene.config([controller(&scene, "first", CONFIG_MAP)]);
    let host = scene.launch_with(&small).kubeconfig(proxy.kubeconfig()).ready();
    scene.reconciler.take(1);

    let secrets = json!({"watches": [scene.watch_with(SECRET, json!({"mapper": "self"}))]});
    let first = merged(controller(&scene, "first", CONFIG_MAP), secrets);
    host.reload(&scene.config([first, controller(&scene, "second", CONFIG_MAP)])).unwrap();
    let mut calls = scene.reconciler.take(2);
    calls.sort_by_key(|call| call.name.clone());
    let calls: Vec<_> =
        calls.iter().map(|call| json!([call.name, call.body["controller"], call.body["priority"]])).collect();
    assert_eq!(calls, [json!(["map", "second", -100]), json!(["secret", "first", -100])]);

    let start = Instant::now();
    host.reload(&small).unwrap();
    assert!(start.elapsed() >= HOLD);
    proxy.wait_open_watches(SECRET, 0);
    scene.create(SECRET, "unwatched", json!({}));
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_eq!(host.status()["controllers"].as_array().unwrap().len(), 1);
    assert_eq!(proxy.requests(|request| request.lists(CONFIG_MAP) || request.watches(CONFIG_MAP)).len(), 2);
}

#[cfg(target_os = "linux")]
#[test]
fn removed_watches_give_back_their_threads_descriptors_and_caches() {
    let scene = Scene::shared();
    scene.create(SECRET, "in-each-cache", json!({}));
    let config = |count: usize| {
        let watch = |number| scene.watch_with(SECRET, json!({"labelSelector": format!("!unused-{number}")}));
        scene.config((0..count).map(|number| json!({"name": format!("c{number}"), "for": watch(number)})))
    };
    let host = scene.launch_with(&config(1)).ready();
    let watch_threads = || {
        let threads = fs::read_dir(format!("/proc/{}/task", host.usage("Pid"))).unwrap().flatten();
        threads.filter(|it| fs::read_to_string(it.path().join("comm")).is_ok_and(|name| name == "watch\n")).count()
    };
    let cached = || host.metrics()[r#"rewire_cache_objects{api_version="v1",kind="Secret"}"#];
    let before = host.descriptors();
    host.reload(&config(60)).unwrap();
    assert_eq!(cached(), 60.0);
    eventually(|| (watch_threads() == 60 && host.descriptors() >= 60).then_some(()).ok_or("not all run".into()));

    host.reload(&config(1)).unwrap();
    eventually(|| match (cached(), watch_threads(), host.descriptors()) {
        // The pool keeps up to 16 idle connections.
        (1.0, 1, descriptors) if descriptors <= before + 17 => Ok(()),
        held => Err(format!("objects, threads and descriptors are {held:?}, from {before} descriptors")),
    });
}

#[test]
fn a_newer_configuration_cancels_one_that_waits_for_a_kind() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let first = |workers: usize| merged(controller(&scene, "first", CONFIG_MAP), json!({"workers": workers}));
    let host = scene.launch([first(1)]).kubeconfig(proxy.kubeconfig()).ready();
    let slow = proxy.inject(Fault::Hold, |request| request.lists(SECRET));
    host.replace("rewire.yaml", scene.config([first(2), controller(&scene, "second", SECRET)]).to_string());
    host.wait_status("/config/pending", |pending| pending.as_str().is_some_and(|why| why.contains("Secret")));
    assert_eq!(host.status()["controllers"][0]["workers"], 1, "a part of the reload went ahead");
    assert_eq!(host.get("health", "/readyz").0, 200);

    host.reload(&scene.config([first(3)])).unwrap();
    drop(slow);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    let status = host.status();
    assert_eq!([&status["config"]["reloads"], &status["controllers"][0]["workers"]], [1, 3]);
    assert!(status["controllers"][1].is_null() && status["config"]["pending"].is_null(), "{status:#}");
    assert_eq!(proxy.requests(|request| request.watches(SECRET)).len(), 0);
}

#[test]
fn sighup_tries_a_rejected_configuration_again() {
    let scene = Scene::shared();
    let host = scene.run(controller(&scene, "test", CONFIG_MAP));
    let token = json!({"reconciler": {"http": {"bearerTokenFile": "token"}}, "workers": 2});
    let reason = host.reload(&scene.config([merged(controller(&scene, "test", CONFIG_MAP), token)])).unwrap_err();
    assert!(reason.contains("token"), "{reason}");
    // The host follows only the configuration and the plugins, so nothing but the signal can bring this about.
    host.replace("token", "secret");
    host.signal(Signal::HUP);
    host.wait_status("/controllers/0/workers", |workers| *workers == 2);
}

mod soak {
    use rewire_tests::sized;

    use super::*;

    #[test]
    fn a_kind_that_does_not_sync_within_a_minute_rejects_the_reload() {
        let scene = Scene::shared();
        let host = scene.run(controller(&scene, "first", CONFIG_MAP));
        let missing = Kind::namespaced("example.com/v1", "Absentee", "absentees");
        let config = scene.config([controller(&scene, "first", CONFIG_MAP), controller(&scene, "second", missing)]);
        host.replace("rewire.yaml", config.to_string());
        host.wait_status("/config/pending", |why| why.as_str().is_some_and(|why| why.contains("does not serve")));
        if sized(false, true) {
            host.wait_log(&["rejected", "Absentee", "did not sync within 1m"]);
        }
        assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    }
}
