//! `--keep-last-good`: a start whose configuration is rejected runs the one that was last accepted.

use base64::Engine;
use rewire_tests::kinds::{CONFIG_MAP, EVENT, SECRET};
use rewire_tests::plugins::{bundled, digest, unruly, with_unruly};
use rewire_tests::proxy::Fault;
use rewire_tests::registry::Registry;
use rewire_tests::{Cluster, Host, Launch, Proxy, Reconciler, Scene, assert_says, eventually, merged, names};
use rustix::process::Signal;
use serde_json::{Value, json};

const STATE: &str = "rewire-state";
const BROKEN: &str = "version: 1\ncontrollers: [";
const MAPPER: &str = "/controllers/0/watches/0/plugins/0/digest";

/// A host in a new folder, with `config` as its file.
fn pod(scene: &Scene, config: impl ToString) -> Launch {
    in_pod(scene, Launch::new(&config.to_string(), &Cluster::shared().plane.kubeconfig()))
}

fn in_pod(scene: &Scene, launch: Launch) -> Launch {
    launch.args(["--keep-last-good"]).env("POD_NAMESPACE", scene.namespace()).env("POD_NAME", "rewire-0")
}

fn with_empty_disk(launch: Launch) -> Launch {
    let cache = launch.folder().path().join("cache");
    launch.env("REWIRE_CACHE_DIR", cache)
}

fn with_file(launch: Launch, plugin: &[u8]) -> Launch {
    launch.folder().write("mine.wasm", plugin).unwrap();
    launch
}

fn plain(scene: &Scene, workers: usize) -> Value {
    scene.config([json!({"for": scene.watch(SECRET), "workers": workers})])
}

fn with_plugin(scene: &Scene, source: &str) -> Value {
    let config = scene.config([json!({"for": scene.watch_with(SECRET, json!({"mapper": "mine"}))})]);
    merged(config, json!({"plugins": {"mine": {"source": source}}}))
}

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// `self`, with a custom section of 1 MiB that does not compress.
fn too_large() -> Vec<u8> {
    [bundled("self"), vec![0, 0x80, 0x80, 0x40, 1, b'x'], noise((1 << 20) - 2)].concat()
}

#[track_caller]
fn saved(host: Host) -> Host {
    host.wait_status("/config/lastGood/savedAt", Value::is_string);
    host
}

#[track_caller]
fn restored(launch: Launch) -> Host {
    let host = launch.ready();
    host.wait_log(&["running the last good configuration"]);
    assert_eq!(host.status()["config"]["lastGood"]["restored"], true);
    host
}

#[track_caller]
fn assert_exits(launch: Launch, words: &[&str]) {
    let host = launch.start();
    assert_eq!(host.wait_exit(), Some(2));
    eventually(|| {
        let said = host.lines(rewire_tests::Stream::Stderr).join("\n");
        words.iter().all(|word| said.contains(word)).then_some(()).ok_or(said)
    });
}

#[track_caller]
fn wait_event(scene: &Scene, reason: &str) {
    eventually(|| scene.list(EVENT).into_iter().find(|event| event["reason"] == reason).ok_or(format!("no {reason}")));
}

#[test]
fn a_new_pod_runs_the_last_accepted_configuration_says_so_and_reloads_once_the_file_is_mended() {
    let scene = Scene::shared();
    let others = json!({"data": {"later": "state"}, "binaryData": {"more": "AAAA"}});
    scene.create(CONFIG_MAP, STATE, others.clone());
    let first = saved(pod(&scene, plain(&scene, 1)).ready());
    first.reload(&plain(&scene, 2)).unwrap();
    first.offer("rewire.yaml", BROKEN).unwrap_err();
    let accepted = saved(first).status()["config"]["digest"].take();

    let host = restored(pod(&scene, BROKEN).args(["--shard=0/1", "--leader-elect"]));
    let status = host.status();
    assert_eq!([&status["config"]["digest"], &status["controllers"][0]["workers"]], [&accepted, &json!(2)]);
    assert_says(status["config"]["rejected"]["reason"].as_str().unwrap(), &["rewire.yaml:2"]);
    assert_says(&host.tell(&["status"]), &["last good configuration", STATE, "rejected"]);
    wait_event(&scene, "LastGoodRestored");
    assert_eq!(names(&scene.settle(SECRET)), [""; 0]);

    host.reload(&plain(&scene, 3)).unwrap();
    let config = saved(host).status()["config"].take();
    assert_eq!(json!([config["rejected"], config["lastGood"]["restored"]]), json!([null, false]));
    let state = scene.get(CONFIG_MAP, STATE);
    assert_eq!(state["data"]["last-good.yaml"], format!("{:#}", plain(&scene, 3)));
    assert_eq!(merged(state.clone(), others), state);
}

#[test]
fn a_start_with_nothing_to_fall_back_on_exits_and_gives_both_reasons() {
    let scene = Scene::shared();
    assert_exits(pod(&scene, BROKEN), &["rewire.yaml:2", STATE, "none has been kept"]);
    drop(saved(pod(&scene, plain(&scene, 1)).ready()));
    assert_exits(pod(&scene, BROKEN).args(["--leader-election-id=unrelated"]), &["unrelated-state", "none has been"]);

    scene.create(CONFIG_MAP, "other", json!({"data": {"rewire.yaml": BROKEN}}));
    let source = format!("configmap://{}/other/rewire.yaml", scene.namespace());
    let other = Launch::from_source(&source, &Cluster::shared().plane.kubeconfig());
    assert_exits(in_pod(&scene, other), &["it came from \"rewire.yaml\""]);
    scene.patch(CONFIG_MAP, STATE, json!({"data": {"last-good.yaml": plain(&scene, 7).to_string()}}));
    assert_exits(pod(&scene, BROKEN), &["does not have the recorded digest"]);
}

#[test]
fn a_sound_configuration_runs_at_once_and_a_deleted_one_falls_back() {
    let scene = Scene::shared();
    let source = format!("configmap://{}/wiring/rewire.yaml", scene.namespace());
    let launch = || in_pod(&scene, Launch::from_source(&source, &Cluster::shared().plane.kubeconfig()));
    let holding = |workers| json!({"data": {"rewire.yaml": plain(&scene, workers).to_string()}});
    scene.create(CONFIG_MAP, "wiring", holding(1));
    drop(saved(launch().ready()));
    scene.patch(CONFIG_MAP, "wiring", holding(2));
    let status = saved(launch().ready()).status();
    assert_eq!([&status["controllers"][0]["workers"], &status["config"]["reloads"]], [2, 0]);

    scene.delete(CONFIG_MAP, "wiring");
    let host = restored(launch());
    assert_eq!(host.status()["controllers"][0]["workers"], 2);
    scene.create(CONFIG_MAP, "wiring", holding(2));
    host.wait_status("/config", |config| config["rejected"].is_null() && config["lastGood"]["restored"] == false);
}

#[test]
fn a_plugin_file_that_was_overwritten_comes_back_from_the_config_map_if_it_fits() {
    let scene = Scene::shared();
    let config = with_plugin(&scene, "./mine.wasm");
    drop(saved(with_file(pod(&scene, &config), &bundled("self")).ready()));
    let host = restored(with_file(pod(&scene, &config), b"half a file"));
    assert_eq!(host.status().pointer(MAPPER).unwrap(), &digest(&bundled("self")));

    host.offer("mine.wasm", too_large()).unwrap();
    assert_says(saved(host).status()["config"]["lastGood"]["caveats"][0].as_str().unwrap(), &["\"mine\" does not fit"]);
    let broken = || with_file(pod(&scene, &config), b"half a file");
    assert_exits(with_empty_disk(broken()), &["no longer holds", &digest(&too_large())]);
    assert_eq!(restored(broken()).status().pointer(MAPPER).unwrap(), &digest(&too_large()));
}

#[test]
fn a_large_plugin_whose_tag_has_moved_is_pulled_by_its_digest() {
    let scene = Scene::shared();
    let registry = Registry::plain();
    let config = with_plugin(&scene, &registry.source(":v1"));
    let launch = || pod(&scene, &config).args([registry.flag()]);
    let first = launch();
    registry.push(&first.folder().write("large.wasm", too_large()).unwrap(), ":v1");
    drop(saved(first.ready()));

    // A predicate is no mapper.
    registry.push(&rewire_tests::registry::plugin_file("labels-changed"), ":v1");
    let host = restored(with_empty_disk(launch()));
    assert_eq!(host.status().pointer(MAPPER).unwrap(), &digest(&too_large()));
    assert_says(host.status()["config"]["rejected"]["reason"].as_str().unwrap(), &["is not a mapper"]);
}

#[test]
fn a_reload_that_failed_its_trial_stays_rejected_after_a_restart() {
    let scene = Scene::shared();
    scene.create(SECRET, "cached", json!({}));
    let config = |settings| {
        let watch = scene.watch_with(SECRET, json!({"mapper": unruly(settings)}));
        with_unruly(scene.config([json!({"for": watch})]), json!({}))
    };
    let failing = config(json!({"does": "fail"}));
    let first = saved(pod(&scene, config(json!({}))).ready());
    scene.reconciler.take(1);
    first.reload(&failing).unwrap_err();
    eventually(|| {
        let record = scene.get(CONFIG_MAP, STATE)["data"]["last-good.json"].to_string();
        assert!(!record.contains("my own words"), "{record}");
        record.contains("the trial").then_some(()).ok_or(record)
    });
    first.signal(Signal::TERM);
    assert_eq!(first.wait_exit(), Some(0));

    let host = restored(pod(&scene, format!("{failing:#}")));
    assert_says(host.status()["config"]["rejected"]["reason"].as_str().unwrap(), &["the trial of the watch"]);
    assert_eq!(names(&scene.reconciler.take(1)), ["cached"]);
}

#[test]
fn a_configuration_that_never_syncs_does_not_replace_the_last_good_one() {
    let scene = Scene::shared();
    drop(saved(pod(&scene, plain(&scene, 2)).ready()));
    let missing = scene.config([json!({"for": {"apiVersion": "absent.example.com/v1", "kind": "Thing"}})]);
    let waiting = pod(&scene, missing).start();
    waiting.wait_unready(&["Thing"]);
    waiting.signal(Signal::TERM);
    assert_eq!(waiting.wait_exit(), Some(0));
    assert_eq!(restored(pod(&scene, BROKEN)).status()["controllers"][0]["workers"], 2);
}

#[test]
fn a_token_file_is_restored_only_while_the_present_file_sends_it_to_the_same_server() {
    let scene = Scene::shared();
    let reconciler = Reconciler::https();
    let config = scene.config([json!({"for": scene.watch(SECRET), "reconciler": reconciler.config()})]);
    let caveats = saved(pod(&scene, &config).ready()).status()["config"]["lastGood"]["caveats"].to_string();
    assert_says(&caveats, &["bearerTokenFile"]);
    assert_exits(pod(&scene, BROKEN), &["bearerTokenFile"]);

    let mistyped = merged(config.clone(), json!({"plugin": {}}));
    let host = restored(pod(&scene, &mistyped));
    scene.create(SECRET, "signed", json!({}));
    assert_eq!(names(&reconciler.take(1)), ["signed"]);
    drop(host);

    let mut edited = config.clone();
    edited["controllers"][0]["reconciler"]["http"]["url"] = scene.reconciler.config()["http"]["url"].take();
    let [before, after] = [&config, &edited].map(|config| digest(config.to_string().as_bytes()));
    let record = scene.get(CONFIG_MAP, STATE)["data"]["last-good.json"].as_str().unwrap().replace(&before, &after);
    scene.patch(CONFIG_MAP, STATE, json!({"data": {"last-good.json": record, "last-good.yaml": edited.to_string()}}));
    assert_exits(pod(&scene, &mistyped), &["bearerTokenFile"]);
    assert!(scene.reconciler.calls().is_empty());
}

#[test]
fn what_cannot_be_kept_is_said_stops_nothing_and_leaves_no_older_record() {
    let scene = Scene::shared();
    let proxy = Proxy::to(Cluster::shared());
    let forbidden = proxy.inject(Fault::Status(403), |request| request.path.ends_with(STATE));
    let host = pod(&scene, plain(&scene, 1)).kubeconfig(proxy.kubeconfig()).ready();
    let wait_trouble = |words: &str| {
        host.wait_status("/config/lastGood/trouble", |it| it.as_str().is_some_and(|it| it.contains(words)))
    };
    wait_trouble("403");
    wait_event(&scene, "LastGoodNotKept");
    drop(forbidden);
    host.wait_status("/config/lastGood", |status| status["trouble"].is_null() && status["savedAt"].is_string());

    let mut with_password = plain(&scene, 1);
    let url = &mut with_password["controllers"][0]["reconciler"]["http"]["url"];
    *url = json!(url.as_str().unwrap().replace("://", "://user:sesame@"));
    host.reload(&with_password).unwrap();
    wait_trouble("credentials");
    assert_eq!(scene.get(CONFIG_MAP, STATE)["data"], Value::Null);

    scene.patch(CONFIG_MAP, STATE, json!({"data": {"other": "x".repeat(1_000_000)}}));
    let comment = base64::engine::general_purpose::STANDARD.encode(noise(100_000));
    host.offer("rewire.yaml", format!("# {comment}\n{}", plain(&scene, 2))).unwrap();
    wait_trouble("does not fit");
}
