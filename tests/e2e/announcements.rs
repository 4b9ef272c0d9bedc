//! The Kubernetes Events that a host writes.

use rewire_tests::kinds::{CONFIG_MAP, EVENT, SECRET};
use rewire_tests::plugins::{built, digest, unruly, with_unruly};
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Launch, Proxy, Scene, eventually, names};
use serde_json::{Value, json};

fn config(scene: &Scene, settings: Value) -> Value {
    with_unruly(
        scene.config([json!({"for": scene.watch_with(SECRET, json!({"mapper": unruly(settings)}))})]),
        json!({}),
    )
}

fn in_a_pod(scene: &Scene, settings: Value) -> Launch {
    let launch = scene.launch_with(&config(scene, settings));
    launch.env("POD_NAME", "rewire-0").env("POD_NAMESPACE", scene.namespace()).env("POD_UID", "the-uid")
}

#[track_caller]
fn wait_event(scene: &Scene, reason: &str, words: &str, count: u64) -> Value {
    eventually(|| {
        let events = scene.list(EVENT);
        let fits = |event: &&Value| event["reason"] == reason && event["message"].as_str().unwrap().contains(words);
        let found = events.iter().filter(fits).find(|event| event["count"] == count).cloned();
        found.ok_or_else(|| format!("no {reason} with {words:?} and the count {count} is in {:#}", json!(events)))
    })
}

#[test]
fn swaps_rejections_and_failures_are_events_on_the_pod_without_a_plugins_words() {
    let scene = Scene::shared();
    scene.create(SECRET, "cached", json!({}));
    let host = in_a_pod(&scene, json!({})).ready();
    let rejected = [
        (json!({"does": "fail", "atStart": true}), "refuses its settings"),
        (json!({"does": "panic", "atStart": true}), "cannot start"),
        (json!({"does": "fail"}), "the trial of the watch \"secret\""),
    ];
    for (settings, why) in rejected {
        assert!(host.reload(&config(&scene, settings)).unwrap_err().contains("my own words"));
        assert_eq!(wait_event(&scene, "ReloadRejected", why, 1)["type"], "Warning");
    }

    host.reload(&config(&scene, json!({"does": "panic", "on": "bad"}))).unwrap();
    let swapped = wait_event(&scene, "Swapped", &digest(&std::fs::read(built("unruly")).unwrap())[..19], 1);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "namespace": scene.namespace(), "name": "rewire-0", "uid": "the-uid"});
    assert_eq!([&swapped["type"], &swapped["involvedObject"]], [&json!("Normal"), &pod]);
    wait_event(&scene, "Reloaded", host.status()["config"]["digest"].as_str().unwrap().split_at(19).0, 1);

    // Five tries, and five more in the sweep, are one Event.
    scene.create(SECRET, "bad", json!({}));
    wait_event(&scene, "PluginFailed", "\"unruly\" of the watch \"secret\" of \"test\" trapped", 10);
    let events = json!(scene.list(EVENT));
    assert!(events.as_array().unwrap().len() == 6 && !events.to_string().contains("my own words"), "{events:#}");
}

#[test]
fn outside_a_pod_the_events_are_on_the_configurations_config_map() {
    let scene = Scene::shared();
    let map =
        scene.create(CONFIG_MAP, "wiring", json!({"data": {"rewire.yaml": config(&scene, json!({})).to_string()}}));
    let source = format!("configmap://{}/wiring/rewire.yaml", scene.namespace());
    let _host = Launch::from_source(&source, &Cluster::shared().plane.kubeconfig()).ready();
    scene.patch(CONFIG_MAP, "wiring", json!({"data": {"rewire.yaml": "verzion: 1"}}));
    let subject = wait_event(&scene, "ReloadRejected", "verzion", 1)["involvedObject"].take();
    assert_eq!(
        json!([subject["kind"], subject["name"], subject["uid"]]),
        json!(["ConfigMap", "wiring", map["metadata"]["uid"]])
    );
}

#[test]
fn an_event_outlasts_an_outage_and_its_own_expiry_and_a_refusal_stops_nothing() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let host = in_a_pod(&scene, json!({})).kubeconfig(proxy.kubeconfig()).ready();
    let reject = |spaces: usize| host.offer("rewire.yaml", "verzion: 1".to_owned() + &" ".repeat(spaces)).unwrap_err();

    let forbidden = proxy.inject(Fault::Status(403), |request| request.concerns(EVENT));
    reject(0);
    host.wait_log(&["cannot write a Kubernetes Event", "403"]);
    assert_eq!((host.get("health", "/readyz").0, names(&scene.settle(SECRET)).len()), (200, 0));
    drop(forbidden);

    let _outage = proxy.inject_once(Fault::Status(500), |request| request.concerns(EVENT));
    reject(1);
    let event = wait_event(&scene, "ReloadRejected", "verzion", 1);
    scene.delete(EVENT, event["metadata"]["name"].as_str().unwrap());
    reject(2);
    wait_event(&scene, "ReloadRejected", "verzion", 1);
}
