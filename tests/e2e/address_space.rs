//! Plugins under `ulimit -v`.

use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::objects::numbered;
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Scene, Stream, assert_says, eventually, names};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

/// 16 GiB, in the KiB that the shell counts.
const LIMIT: &str = "-v 16777216";

/// One controller with so many watches. Each maps an object to its own name followed by the object's.
fn config(scene: &Scene, watches: usize, does: Value, limits: Value) -> Value {
    let watch = |name: String| {
        let mapper = unruly(json!({"prefix": format!("{name}-"), "does": does}));
        scene.watch_with(CONFIG_MAP, json!({"name": name, "mapper": mapper}))
    };
    let watches = Vec::from_iter(numbered("watch", watches).into_iter().map(watch));
    with_unruly(scene.config([json!({"for": watches[0], "watches": watches[1..]})]), json!({"limits": limits}))
}

#[test]
fn under_a_limit_of_16_gib_each_of_eight_watches_maps_and_its_memory_can_grow() {
    let scene = Scene::shared();
    let host = scene.launch_with(&config(&scene, 8, json!({"allocate": 40}), json!({}))).ulimit(LIMIT).ready();
    scene.create(CONFIG_MAP, "object", json!({}));
    let has_tried = |watch: &Value| watch["events"] == 1;
    let watches = host.wait_status("/controllers/0/watches", |all| all.as_array().unwrap().iter().all(has_tried));
    assert!(watches.as_array().unwrap().iter().all(|watch| watch["failures"] == 0), "{watches:#}");
    let expected = Vec::from_iter(numbered("watch", 8).iter().map(|watch| format!("{watch}-object")));
    assert_eq!(names(&scene.reconciler.take(8)), expected);
}

#[test]
fn plugins_that_could_outgrow_the_limit_are_refused_at_a_start_and_in_a_reload() {
    let scene = Scene::shared();
    let greedy = config(&scene, 8, json!(null), json!({"memory": "2Gi"}));
    let words = ["need 17920 MiB of address space", "ulimit -v allows 16384 MiB", "limits.memory"];
    let host = scene.launch_with(&config(&scene, 8, json!(null), json!({}))).ulimit(LIMIT).ready();
    assert_says(&host.reload(&greedy).unwrap_err(), &words);

    let refused = scene.launch_with(&greedy).ulimit(LIMIT).start();
    assert_eq!(refused.wait_exit(), Some(2));
    let said = || refused.lines(Stream::Stderr).into_iter().find(|line| line.contains("rewire.yaml: "));
    assert_says(&eventually(|| said().ok_or_else(|| "it has not said why".to_owned())), &words);
}

#[test]
fn a_memory_that_finds_no_address_space_fails_its_call_with_the_cause() {
    let scene = Scene::shared();
    let config = config(&scene, 1, json!({"allocate": 1500}), json!({"memory": "2Gi"}));
    let host = scene.launch_with(&config).ulimit(LIMIT).ready();
    // This stands for a cache that has taken the rest.
    let limit = Some((host.usage("VmSize") as u64 + (1 << 20)) << 10);
    let process = Pid::from_raw(host.usage("Pid") as i32).unwrap();
    prlimit(Some(process), Resource::As, Rlimit { current: limit, maximum: limit }).unwrap();
    scene.create(CONFIG_MAP, "object", json!({}));
    let failure = host.wait_status("/controllers/0/watches/0/lastFailure/message", Value::is_string);
    assert_says(failure.as_str().unwrap(), &["no address space left", "ulimit -v"]);
}

#[test]
fn with_no_limit_a_memory_reserves_4_gib_so_that_its_code_needs_no_bounds_checks() {
    let scene = Scene::shared();
    let host = scene.launch_with(&config(&scene, 8, json!(null), json!({}))).ready();
    scene.create(CONFIG_MAP, "object", json!({}));
    scene.reconciler.take(8);
    assert!(host.usage("VmSize") > 8 * (4 << 20), "{} KiB", host.usage("VmSize"));
}
