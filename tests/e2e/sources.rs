//! Where plugins and configurations come from, their pins and size limits, and the cache of compiled code.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use base64::Engine;
use rewire_tests::kinds::*;
use rewire_tests::registry::{Registry, plugin_digest, plugin_file};
use rewire_tests::{Cluster, Finished, Host, Launch, NO_SERVERS, Scene, eventually, rewire};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::registry::{Machine, assert_maps};

/// Two predicates that take no settings, to stand for two versions of one.
const FIRST: &str = "generation-changed";
const SECOND: &str = "labels-changed";

fn config(scene: &Scene, entry: Value, workers: usize) -> String {
    let watch = scene.watch_with(WIDGET, json!({"predicates": ["mine"]}));
    let mut config = scene.config([json!({"for": watch, "workers": workers})]);
    config["plugins"] = json!({"mine": entry});
    config.to_string()
}

fn launch(scene: &Scene, entry: Value) -> Launch {
    Launch::new(&config(scene, entry, 1), &Cluster::shared().plane.kubeconfig())
}

#[track_caller]
fn wait_status(host: &Host, holds: impl Fn(&Value) -> bool) -> Value {
    eventually(|| {
        let status: Value = serde_json::from_str(&host.get("admin", "/v1/status").1).unwrap();
        if holds(&status) { Ok(status) } else { Err(format!("the status is {status}")) }
    })
}

#[track_caller]
fn wait_running(host: &Host, plugin: &str) -> Value {
    let digest = plugin_digest(plugin);
    wait_status(host, |status| {
        status["controllers"][0]["watches"][0]["plugins"][0]["digest"] == digest
            && status["config"]["rejected"].is_null()
    })
}

#[track_caller]
fn wait_rejected(host: &Host, words: &str) {
    wait_status(host, |status| status["config"]["rejected"]["reason"].as_str().is_some_and(|why| why.contains(words)));
}

fn wait_requests(registry: &Registry, text: &str, count: usize) {
    eventually(|| {
        (registry.requests(text) >= count).then_some(()).ok_or_else(|| format!("too few requests for {text}"))
    });
}

#[test]
fn a_tag_is_polled_with_no_download_until_it_moves() {
    let (scene, registry) = (Scene::shared(), Registry::plain());
    registry.push(&plugin_file(FIRST), ":live");
    let entry = json!({"source": registry.source(":live"), "pollInterval": "100ms"});
    let host = launch(&scene, entry).args([registry.flag()]).ready();
    wait_running(&host, FIRST);
    wait_requests(&registry, "HEAD /v2/team/plugin/manifests/live", 3);
    assert_eq!(registry.requests("GET /v2/team/plugin/manifests/live"), 1);
    for plugin in [SECOND, FIRST] {
        registry.push(&plugin_file(plugin), ":live");
        wait_running(&host, plugin);
    }
    registry.push(&plugin_file("self"), ":live");
    wait_rejected(&host, "not a predicate");
    scene.settle(WIDGET);
}

#[test]
fn a_tag_is_looked_up_at_once_on_sighup_and_when_its_pin_or_interval_changes() {
    let (scene, registry) = (Scene::shared(), Registry::plain());
    let source = registry.source(":live");
    let edit = |host: &Host, entry| host.folder().write("rewire.yaml", config(&scene, entry, 1)).unwrap();
    registry.push(&plugin_file(FIRST), ":live");
    let host = launch(&scene, json!({"source": source, "pollInterval": "1h"})).args([registry.flag()]).ready();
    registry.push(&plugin_file(SECOND), ":live");
    host.signal(Signal::HUP);
    wait_running(&host, SECOND);

    registry.push(&plugin_file(FIRST), ":live");
    edit(&host, json!({"source": source, "pollInterval": "100ms"}));
    wait_running(&host, FIRST);

    // The pin is ahead of its push.
    edit(&host, json!({"source": source, "pollInterval": "1h", "sha256": plugin_digest("annotations-changed")}));
    wait_rejected(&host, "its pin is");
    registry.push(&plugin_file("annotations-changed"), ":live");
    wait_running(&host, "annotations-changed");

    registry.push(&plugin_file(SECOND), ":live");
    host.signal(Signal::HUP);
    host.wait_log(&["moved away from its pin"]);
    wait_running(&host, "annotations-changed");
}

#[test]
fn a_digest_is_fetched_once() {
    let (scene, registry) = (Scene::shared(), Registry::plain());
    let manifest = registry.push(&plugin_file(FIRST), ":v1");
    let (cache, entry) =
        (Machine::new(), json!({"source": registry.source(&format!("@{manifest}")), "pollInterval": "100ms"}));
    let host = launch(&scene, entry.clone()).args([registry.flag()]).env("REWIRE_CACHE_DIR", cache.0.path()).ready();
    host.folder().write("rewire.yaml", config(&scene, entry, 2)).unwrap();
    host.signal(Signal::HUP);
    wait_status(&host, |status| status["controllers"][0]["workers"] == 2);
    assert_eq!(registry.requests(&format!("/manifests/{manifest}")), 1);
}

#[test]
fn a_registry_that_is_down_delays_the_start_and_later_holds_nothing_up() {
    let (scene, mut registry) = (Scene::shared(), Registry::plain());
    registry.push(&plugin_file(FIRST), ":live");
    registry.stop();
    let entry = json!({"source": registry.source(":live"), "pollInterval": "100ms"});
    let host = launch(&scene, entry.clone()).args([registry.flag()]).start();
    host.wait_unready(&[&registry.source(":live"), "refused"]);
    registry.start();
    host.wait_ready();

    registry.stop();
    host.wait_log(&["its last content stands"]);
    host.folder().write("rewire.yaml", config(&scene, entry, 2)).unwrap();
    let status = wait_status(&host, |status| status["controllers"][0]["workers"] == 2);
    assert_eq!((&status["ready"], &status["config"]["rejections"]), (&json!(true), &json!(0)));

    registry.start();
    registry.push(&plugin_file(SECOND), ":live");
    wait_running(&host, SECOND);
}

pub fn holding(plugin: &str) -> Value {
    json!({"binaryData": {"mine.wasm": base64::engine::general_purpose::STANDARD.encode(fs::read(plugin_file(plugin)).unwrap())}})
}

#[test]
fn a_plugin_in_a_config_map_is_waited_for_and_followed() {
    let scene = Scene::shared();
    let host =
        launch(&scene, json!({"source": format!("configmap://{}/plugins/mine.wasm", scene.namespace())})).start();
    host.wait_unready(&["no such ConfigMap"]);
    scene.create(CONFIG_MAP, "plugins", json!({"data": {"mine.wsam": ""}}));
    host.wait_unready(&["did you mean", "mine.wsam"]);
    scene.patch(CONFIG_MAP, "plugins", holding(FIRST));
    wait_running(&host, FIRST);
    scene.patch(CONFIG_MAP, "plugins", holding(SECOND));
    wait_running(&host, SECOND);

    scene.delete(CONFIG_MAP, "plugins");
    wait_rejected(&host, "no such ConfigMap");
    scene.settle(WIDGET);
    scene.create(CONFIG_MAP, "plugins", holding(FIRST));
    wait_running(&host, FIRST);
}

#[test]
fn a_configuration_in_a_config_map_is_followed_and_may_name_no_token_file() {
    let scene = Scene::shared();
    let with = |plugin: &str| json!({"data": {"rewire.yaml": config(&scene, json!({"source": format!("bundled:{plugin}")}), 1)}});
    scene.create(CONFIG_MAP, "wiring", with(FIRST));
    let (origin, kubeconfig) =
        (format!("configmap://{}/wiring/rewire.yaml", scene.namespace()), Cluster::shared().plane.kubeconfig());
    let host = Launch::from_source(&origin, &kubeconfig).ready();
    assert_eq!(wait_running(&host, FIRST)["config"]["source"], origin);
    scene.patch(CONFIG_MAP, "wiring", with(SECOND));
    wait_running(&host, SECOND);

    let reconciler = json!({"http": {"bearerTokenFile": "/token"}});
    let config = scene.config([json!({"for": scene.watch(WIDGET), "reconciler": reconciler})]);
    scene.patch(CONFIG_MAP, "wiring", json!({"data": {"rewire.yaml": config.to_string()}}));
    wait_rejected(&host, "token");
    scene.settle(WIDGET);
    let started = Finished::run(rewire().args(["run", "-c", &origin, "--kubeconfig"]).arg(kubeconfig).args(NO_SERVERS));
    started.assert_refused(&[&origin, "token"]);
}

#[test]
fn a_file_runs_only_while_it_has_its_pin() {
    let scene = Scene::shared();
    let launch = launch(&scene, json!({"source": "mine.wasm", "sha256": plugin_digest(FIRST)}));
    launch.folder().write("mine.wasm", fs::read(plugin_file(FIRST)).unwrap()).unwrap();
    let host = launch.ready();
    host.folder().write("mine.wasm", fs::read(plugin_file(SECOND)).unwrap()).unwrap();
    wait_rejected(&host, &format!("has the digest {}, and its pin is {}", plugin_digest(SECOND), plugin_digest(FIRST)));
    let repinned = config(&scene, json!({"source": "mine.wasm", "sha256": plugin_digest(SECOND)}), 1);
    host.folder().write("rewire.yaml", repinned).unwrap();
    wait_running(&host, SECOND);

    let mispinned = json!({"source": "bundled:self", "sha256": plugin_digest(FIRST)});
    Finished::run(&mut Machine::new().replay(mispinned)).assert_refused(&["rewire.yaml:1:", &plugin_digest("self")]);
}

#[test]
fn a_component_may_have_64_mib_and_a_configuration_4() {
    let machine = Machine::new();
    let mut plugin = fs::read(plugin_file("self")).unwrap();
    // A custom section with no name, whose size takes four bytes.
    let padding = (64 << 20) - plugin.len() - 5;
    plugin.push(0);
    plugin.extend([0, 7, 14, 21].map(|shift| (padding >> shift) as u8 & 0x7f | if shift < 21 { 0x80 } else { 0 }));
    plugin.resize(64 << 20, 0);
    let file = machine.0.write("mine.wasm", plugin).unwrap();
    let mut replay = machine.replay(json!({"source": file}));
    assert_maps(&mut replay);
    for size in [(64 << 20) + 1, 1 << 40] {
        File::options().write(true).open(&file).unwrap().set_len(size).unwrap();
        Finished::run(&mut replay).assert_refused(&["mine.wasm", "64 MiB"]);
        Finished::run(rewire().arg("push").arg(&file).arg("oci://127.0.0.1:0/a")).assert_refused(&["64 MiB"]);
    }

    let mut replay = machine.replay(json!({"source": "bundled:self"}));
    let mut text = fs::read(machine.0.path().join("rewire.yaml")).unwrap();
    text.extend(b"\n#");
    text.resize(4 << 20, b'.');
    machine.0.write("rewire.yaml", &text).unwrap();
    assert_maps(&mut replay);
    text.push(b'.');
    machine.0.write("rewire.yaml", &text).unwrap();
    Finished::run(&mut replay).assert_refused(&["rewire.yaml", "4 MiB"]);
}

/// The file of a plugin's compiled code.
#[track_caller]
fn code(machine: &Machine, plugin: &str) -> PathBuf {
    let entries = fs::read_dir(machine.0.path().join("cache/plugins")).unwrap().map(|entry| entry.unwrap().path());
    let prefix = plugin_digest(plugin).replace(':', "-");
    entries.into_iter().find(|path| path.to_str().unwrap().contains(&prefix)).expect("the code is not cached")
}

#[test]
fn compiled_code_is_private_and_reused_and_a_damaged_or_foreign_entry_is_compiled_again() {
    let machine = Machine::new();
    Finished::run(&mut machine.replay(json!({"source": plugin_file(FIRST)}))).assert_refused(&["not a mapper"]);
    let mut replay = machine.replay(json!({"source": plugin_file("self")}));
    assert_maps(&mut replay);
    let entry = code(&machine, "self");
    let modes = [entry.parent().unwrap(), &entry].map(|path| fs::metadata(path).unwrap().mode() & 0o777);
    assert_eq!(modes, [0o700, 0o600]);

    // An entry is replaced by a rename, and the open file keeps its inode from being used again.
    let mut compiles = || {
        let before = File::open(&entry).unwrap();
        assert_maps(&mut replay);
        before.metadata().unwrap().ino() != fs::metadata(&entry).unwrap().ino()
    };
    assert!(!compiles());
    let sound = fs::read(&entry).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for unsound in [flipped, sound[..sound.len() / 2].to_vec(), Vec::new(), fs::read(code(&machine, FIRST)).unwrap()] {
        fs::write(&entry, unsound).unwrap();
        assert!(compiles());
    }
    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    assert!(compiles());
    assert!(!compiles());
}

#[test]
fn a_cache_that_cannot_be_written_or_is_not_private_only_costs_time() {
    let machine = Machine::new();
    let (folder, mut replay) =
        (machine.0.path().join("cache/plugins"), machine.replay(json!({"source": plugin_file("self")})));
    fs::create_dir_all(&folder).unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
    assert_maps(&mut replay);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    fs::set_permissions(&folder, Permissions::from_mode(0o500)).unwrap();
    assert_maps(&mut replay);
    // Permissions do not stop root, and a file in a folder's place does.
    assert_maps(replay.env("REWIRE_CACHE_DIR", machine.0.write("file", "").unwrap()));
}
