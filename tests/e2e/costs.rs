//! What the host holds does not grow with the number of edits or reloads.

use rewire_tests::kinds::{CONFIG_MAP, SCAN, SECRET};
use rewire_tests::objects::{labelled, numbered, scan};
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Cluster, Scene, Stream, merged};
use serde_json::{Value, json};

#[cfg(target_os = "linux")]
#[test]
fn events_of_a_large_object_on_which_the_mapper_fails_are_bounded_in_bytes() {
    const OBJECT_BYTES: usize = 900_000;
    const EDITS: usize = 150;
    let scene = Scene::shared();
    let watch = scene.watch_with(CONFIG_MAP, json!({"mapper": unruly(json!({"does": "fail", "on": "large"}))}));
    let config = with_unruly(scene.config([json!({"for": watch})]), json!({}));
    // The first start may have to compile the plugin.
    drop(scene.launch_with(&config).ready());
    let host = scene.launch_with(&config).ready();
    let before = host.peak_memory();

    scene.create(CONFIG_MAP, "large", json!({"data": {"filling": "x".repeat(OBJECT_BYTES)}}));
    (0..EDITS).for_each(|edit| _ = scene.patch(CONFIG_MAP, "large", labelled("edit", &edit.to_string())));
    scene.settle(CONFIG_MAP);
    let added = host.peak_memory() - before;
    assert!(added < EDITS * OBJECT_BYTES / 2, "the host's peak grew by {added}");
}

/// A controller of ConfigMaps that Secrets wake, through one `referenced-by` for each of `paths`.
fn searching(scene: &Scene, paths: std::ops::Range<usize>) -> Value {
    let watch = |(number, path): (usize, usize)| {
        let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "path": format!("/data/{path}")});
        let mapper = json!({"plugin": "referenced-by", "settings": settings});
        let keys = json!({"name": format!("watch-{number}"), "mapper": mapper, "reads": [scene.watch(CONFIG_MAP)]});
        scene.watch_with(SECRET, keys)
    };
    scene.config([json!({"for": scene.watch(CONFIG_MAP), "watches": Vec::from_iter(paths.enumerate().map(watch))})])
}

#[test]
fn the_indexes_of_replaced_paths_make_room_and_a_scan_is_warned_of() {
    let scene = Scene::shared();
    scene.create(SECRET, "used", json!({}));
    let host = scene.launch_with(&searching(&scene, 0..10)).ready();
    for first in [10, 20, 30, 40] {
        let user = format!("user-{first}");
        scene.create(CONFIG_MAP, &user, json!({"data": {first.to_string(): "used"}}));
        scene.reconciler.wait_for(&user, 1);
        host.offer("rewire.yaml", searching(&scene, first..first + 10).to_string()).unwrap();
        scene.reconciler.wait_for(&user, 2);
    }
    assert!(!host.lines(Stream::Stderr).iter().any(|line| line.contains("scans the objects")));

    host.offer("rewire.yaml", searching(&scene, 50..83).to_string()).unwrap();
    host.wait_log(&["scans the objects", "ConfigMap"]);
}

#[test]
fn a_watch_that_gains_a_namespace_keeps_one_timer_for_each_object_and_drops_those_of_a_namespace_that_it_loses() {
    let (scene, second) = (Scene::shared(), Cluster::shared().namespace());
    for api in [&*scene, &second] {
        for name in numbered("scan", 3) {
            api.create(SCAN, &name, scan());
            api.patch_status(SCAN, &name, json!({"lastScanTime": jiff::Timestamp::now().to_string()}));
        }
    }
    let config = |namespaces: &[&str]| {
        let settings = json!({"timestamp": "/status/lastScanTime", "interval": "12h"});
        let keys = json!({"namespaces": namespaces, "mapper": {"plugin": "rescan-due", "settings": settings}});
        scene.config([json!({"for": merged(SCAN.header(), keys)})])
    };
    let host = scene.launch_with(&config(&[scene.namespace()])).ready();
    let wait_timers = |count: usize| host.wait_status("/controllers/0/timers", |timers| *timers == count);
    wait_timers(3);
    host.offer("rewire.yaml", config(&[scene.namespace(), second.namespace()]).to_string()).unwrap();
    // The new watch has mapped its list once this has run.
    second.create(SCAN, "never-scanned", scan());
    scene.reconciler.wait_for("never-scanned", 1);
    wait_timers(6);
    host.offer("rewire.yaml", config(&[second.namespace()]).to_string()).unwrap();
    wait_timers(3);
}
