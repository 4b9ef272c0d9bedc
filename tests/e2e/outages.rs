//! A server that is silent, busy, away or partly broken.

use std::time::Duration;

use rewire_tests::kinds::{API_SERVICE, CONFIG_MAP};
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Launch, Proxy, Scene, eventually, names};
use serde_json::json;

fn launch(scene: &Scene, proxy: &Proxy) -> Launch {
    scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(proxy.kubeconfig())
}

#[test]
fn a_cut_watch_resumes_where_it_was() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let _host = launch(&scene, &proxy).ready();
    scene.settle(CONFIG_MAP);
    proxy.cut_watches(CONFIG_MAP);
    scene.create(CONFIG_MAP, "meanwhile", json!({}));
    assert_eq!(names(&scene.settle(CONFIG_MAP)), ["meanwhile"]);
    assert_eq!(proxy.requests(|request| request.lists(CONFIG_MAP)).len(), 1);
}

#[test]
fn a_watch_that_goes_silent_is_replaced() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let _host = launch(&scene, &proxy).args(["--watch-timeout=2s", "--request-timeout=2s"]).ready();
    proxy.wait_open_watches(CONFIG_MAP, 1);
    // The second watch does not even get its headers.
    let _mute = proxy.inject_once(Fault::Silence, |request| request.watches(CONFIG_MAP));
    proxy.silence_watches(CONFIG_MAP);
    scene.create(CONFIG_MAP, "unheard", json!({}));
    assert_eq!(names(&scene.reconciler.take(1)), ["unheard"]);
    proxy.wait_open_watches(CONFIG_MAP, 1);
}

#[test]
fn discovery_and_lists_that_go_silent_are_tried_again() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create(CONFIG_MAP, "unheard", json!({}));
    let _discovery = proxy.inject_once(Fault::Silence, |request| !request.concerns(CONFIG_MAP));
    let _no_headers = proxy.inject_once(Fault::Silence, |request| request.lists(CONFIG_MAP));
    let _half_a_body = proxy.inject_once(Fault::Stall, |request| request.lists(CONFIG_MAP));
    let _host = launch(&scene, &proxy).args(["--request-timeout=2s"]).ready();
    assert_eq!(names(&scene.reconciler.take(1)), ["unheard"]);
    assert!(proxy.requests(|request| request.starts_list(CONFIG_MAP)).len() >= 3);
}

#[test]
fn retry_after_is_obeyed() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create(CONFIG_MAP, "patient", json!({}));
    let _list = proxy.inject_once(Fault::Throttle(3), |request| request.lists(CONFIG_MAP));
    let _watch = proxy.inject_once(Fault::Throttle(3), |request| request.watches(CONFIG_MAP));
    let _host = launch(&scene, &proxy).ready();
    assert_eq!(names(&scene.reconciler.take(1)), ["patient"]);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);

    for tries in
        [proxy.requests(|request| request.lists(CONFIG_MAP)), proxy.requests(|request| request.watches(CONFIG_MAP))]
    {
        assert!(tries[1].at - tries[0].at >= Duration::from_secs(3), "{tries:#?}");
    }
}

#[test]
fn the_host_waits_for_a_server_that_is_away_and_outlives_its_restart() {
    let mut cluster = Cluster::private();
    let scene = Scene::on(&cluster);
    scene.create(CONFIG_MAP, "untouched", json!({}));
    scene.create(CONFIG_MAP, "doomed", json!({}));
    cluster.plane.stop_api_server();

    let host = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).start();
    host.wait_unready(&["connection refused"]);
    host.wait_log(&["connection refused"]);
    assert_eq!(host.get("health", "/healthz").0, 200);
    cluster.plane.start_api_server().unwrap();
    assert_eq!(names(&scene.reconciler.take(2)), ["doomed", "untouched"]);

    cluster.plane.start_api_server().unwrap();
    scene.delete(CONFIG_MAP, "doomed");
    scene.create(CONFIG_MAP, "new", json!({}));
    let mut calls = scene.reconciler.take(2);
    calls.extend(scene.settle(CONFIG_MAP));
    assert_eq!(names(&calls), ["doomed", "new"]);
    host.wait_ready();
}

#[test]
fn an_unrelated_api_group_that_is_down_does_not_matter() {
    let cluster = Cluster::private();
    let scene = Scene::on(&cluster);
    // The Service does not exist, so the server has nowhere to send the group's requests.
    let service = json!({"namespace": scene.namespace(), "name": "absent"});
    let spec = json!({
        "group": "down.example.com", "version": "v1", "service": service,
        "groupPriorityMinimum": 100, "versionPriority": 100,
    });
    scene.create(API_SERVICE, "v1.down.example.com", json!({"spec": spec}));
    eventually(|| match cluster.plane.kubectl(["get", "--raw=/apis/down.example.com/v1"]) {
        Err(error) if error.to_string().contains("ServiceUnavailable") => Ok(()),
        other => Err(format!("the group does not answer 503: {other:?}")),
    });

    let _host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
}
