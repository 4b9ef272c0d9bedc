//! A host under the limits of its process and its machine.

use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::objects::numbered;
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Launch, Scene, assert_says, eventually, names, sized};
use serde_json::{Value, json};

/// A host that needs more than 64 descriptors. A namespace need not exist to be watched.
fn in_many_namespaces(scene: &Scene) -> Launch {
    let mut namespaces = numbered(scene.namespace(), 70);
    namespaces.push(scene.namespace().to_owned());
    scene.launch([json!({"for": scene.watch_with(CONFIG_MAP, json!({"namespaces": namespaces}))})])
}

#[test]
fn a_low_soft_limit_on_descriptors_is_raised() {
    let scene = Scene::shared();
    let host = in_many_namespaces(&scene).ulimit("-Sn 64").ready();
    host.wait_status("/controllers/0/watches/0", |watch| watch["state"] == "synced");
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_eq!(host.status()["descriptorShortage"], Value::Null);
}

#[test]
fn a_lack_of_descriptors_is_named_and_the_servers_still_answer() {
    let scene = Scene::shared();
    let host = in_many_namespaces(&scene).ulimit("-n 64").start();
    host.wait_log(&["run out of file descriptors", "limit of 64", "ulimit -n"]);
    assert_eq!(host.get("health", "/healthz").0, 200);
    let shortage = host.wait_status("/descriptorShortage", Value::is_string);
    assert_says(shortage.as_str().unwrap(), &["limit of 64"]);
}

#[test]
fn a_recording_that_reaches_the_limit_on_file_size_stops_and_the_host_goes_on() {
    let scene = Scene::shared();
    let launch = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]);
    let file = launch.folder().path().join("recording.jsonl");
    // Shells count in blocks of 512 or of 1,024 bytes.
    let host = launch.args(["--record".as_ref(), file.as_os_str()]).ulimit("-f 1024").ready();
    scene.create_all(CONFIG_MAP, &numbered("large", 2), &json!({"data": {"text": "x".repeat(600_000)}}));
    host.wait_log(&["the recording has stopped", "too large"]);
    assert!(host.status()["recording"]["stopped"].is_string());
    assert_eq!(scene.settle(CONFIG_MAP).len(), 2);
}

/// The state and the nice value of each watch's thread.
#[cfg(target_os = "linux")]
fn watch_threads(host: &rewire_tests::Host) -> Vec<(String, i32)> {
    let process = host.proc("stat").split(' ').next().unwrap().to_owned();
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap();
    let stats = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("stat")).ok());
    let describe = |stat: String| {
        let fields = Vec::from_iter(stat.split(' '));
        (fields[1] == "(watch)").then(|| (fields[2].to_owned(), fields[18].parse().unwrap()))
    };
    stats.filter_map(describe).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn a_crowd_of_watches_maps_its_first_lists_behind_the_probes_and_past_one_that_loops() {
    let scene = Scene::shared();
    let crowd = sized(60, 1000);
    scene.create_all(CONFIG_MAP, &numbered("listed", 20), &json!({}));
    scene.create(SECRET, "endless", json!({}));
    let watch = |name| scene.watch_with(CONFIG_MAP, json!({"name": name, "mapper": "self"}));
    let watches = Vec::from_iter(numbered("watch", crowd).into_iter().map(watch));
    let looping = scene.watch_with(SECRET, json!({"mapper": unruly(json!({"does": "loop"}))}));
    let config = scene.config([
        json!({"for": scene.watch(CONFIG_MAP), "watches": watches}),
        json!({"name": "stuck", "for": looping}),
    ]);
    let host = scene.launch_with(&with_unruly(config, json!({}))).ready();

    let is_listed = |watch: &Value| watch["events"] == 20;
    host.wait_status("/controllers/0/watches", |watches| watches.as_array().unwrap().iter().all(is_listed));
    scene.settle(CONFIG_MAP);
    let own: i32 = host.proc("stat").split(' ').nth(18).unwrap().parse().unwrap();
    eventually(|| {
        let threads = watch_threads(&host);
        let lowered = threads.iter().filter(|(_, nice)| *nice == (own + 10).min(19)).count();
        (lowered > crowd).then_some(()).ok_or_else(|| format!("the watches are not below {own}: {threads:?}"))
    });
}
