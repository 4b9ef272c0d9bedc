//! The cache says only what is true, whatever the server or a gateway in front of it does.

use rewire_tests::kinds::{CONFIG_MAP, CRD, SECRET, WIDGET};
use rewire_tests::objects::{labelled, numbered};
use rewire_tests::proxy::{Fault, Request};
use rewire_tests::{Cluster, Host, Kind, Proxy, Reply, Scene, Stream, assert_says, eventually, names};
use serde_json::json;

const CACHE: &str = "/controllers/0/watches/0";

fn run_through(proxy: &Proxy, scene: &Scene, kind: Kind) -> Host {
    scene.launch([json!({"for": scene.watch(kind)})]).kubeconfig(proxy.kubeconfig()).ready()
}

fn is_verification(request: &Request) -> bool {
    request.lists(CONFIG_MAP) && request.is_for_metadata()
}

#[test]
fn a_gateway_that_answers_404_to_everything_deletes_nothing() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create_all(CONFIG_MAP, &["deleted-meanwhile", "kept"].map(str::to_owned), &json!({}));
    let host = run_through(&proxy, &scene, CONFIG_MAP);
    scene.reconciler.take(2);

    let gateway = proxy.inject(Fault::Status(404), |_| true);
    proxy.cut_watches(CONFIG_MAP);
    host.wait_unready(&["does not serve", "ConfigMap"]);
    let status = host.status();
    let cache = status.pointer(CACHE).unwrap();
    assert_eq!((&cache["state"], &cache["objects"]), (&json!("missing"), &json!(2)));

    scene.delete(CONFIG_MAP, "deleted-meanwhile");
    drop(gateway);
    let mut calls = scene.reconciler.take(1);
    calls.extend(scene.settle(CONFIG_MAP));
    assert_eq!(names(&calls), ["deleted-meanwhile"]);
    host.wait_ready();
}

#[test]
fn a_relist_stores_a_new_default_that_came_under_an_equal_version() {
    const GIZMO: Kind = Kind::namespaced("defaulted.example.com/v1", "Gizmo", "gizmos");
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.define(GIZMO);
    let created = scene.create(GIZMO, "old", json!({}));
    let _host = run_through(&proxy, &scene, GIZMO);
    scene.reconciler.take(1);

    let _gone = proxy.lose_history(GIZMO, Fault::InStream(410), || {
        let name = "gizmos.defaulted.example.com";
        let mut versions = scene.get(CRD, name)["spec"]["versions"].take();
        versions[0]["schema"]["openAPIV3Schema"]["properties"] = json!({"mode": {"type": "string", "default": "new"}});
        scene.patch(CRD, name, json!({"spec": {"versions": versions}}));
        eventually(|| (scene.list(GIZMO)[0]["mode"] == "new").then_some(()).ok_or("there is no default".into()));
    });
    let body = scene.reconciler.take(1).remove(0).body;
    assert_eq!((&body["causes"][0]["event"], &body["object"]["mode"]), (&json!("update"), &json!("new")));
    assert_eq!(body["object"]["metadata"]["resourceVersion"], created["metadata"]["resourceVersion"]);
}

#[test]
fn a_restore_whose_revision_has_caught_up_is_found_by_a_list_of_metadata() {
    let mut cluster = Cluster::private();
    let (scene, proxy) = (Scene::on(&cluster), Proxy::to(&cluster));
    scene.create_all(CONFIG_MAP, &["edited", "untouched"].map(str::to_owned), &json!({}));
    let snapshot = cluster.plane.snapshot().unwrap();
    let _host = run_through(&proxy, &scene, CONFIG_MAP);
    scene.create_all(SECRET, &numbered("before", 150), &json!({}));
    scene.create(CONFIG_MAP, "vanished", json!({}));
    assert_eq!(names(&scene.reconciler.take(3)), ["edited", "untouched", "vanished"]);

    let _down = proxy.inject_once(Fault::Status(503), |request| request.concerns(CONFIG_MAP));
    let held = proxy.inject(Fault::Hold, |_| true);
    cluster.plane.restore(&snapshot).unwrap();
    scene.patch(CONFIG_MAP, "edited", labelled("edited", "yes"));
    scene.create_all(SECRET, &numbered("after", 350), &json!({}));
    drop(held);

    let mut calls = scene.reconciler.take(2);
    calls.extend(scene.settle(CONFIG_MAP));
    assert_eq!(names(&calls), ["edited", "vanished"]);
    assert!(!proxy.requests(is_verification).is_empty());
}

#[test]
fn a_cache_that_is_verified_after_an_outage_is_not_listed_again_and_misses_nothing() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create_all(CONFIG_MAP, &numbered("object", 5), &json!({}));
    let _host = run_through(&proxy, &scene, CONFIG_MAP);
    scene.reconciler.take(5);
    proxy.wait_open_watches(CONFIG_MAP, 1);

    proxy.set_page_size(2);
    let _down = proxy.inject_once(Fault::Status(503), |request| request.concerns(CONFIG_MAP));
    proxy.cut_watches(CONFIG_MAP);
    scene.create(CONFIG_MAP, "meanwhile", json!({}));
    assert_eq!(names(&scene.settle(CONFIG_MAP)), ["meanwhile"]);
    let pages = proxy.requests(|request| request.lists(CONFIG_MAP));
    assert_eq!(Vec::from_iter(pages.iter().map(is_verification)), [false, true, true, true]);
}

#[test]
fn deletes_that_a_relist_finds_do_not_count_toward_the_backlog() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let all = numbered("ring", 40);
    all.iter().for_each(|name| _ = scene.create(WIDGET, name, json!({"spec": {"wakes": [name]}})));
    let doorbell = rewire_tests::merged(scene.doorbell(), json!({"backlog": 5}));
    let controller = json!({"for": scene.watch(CONFIG_MAP), "watches": [doorbell]});
    let host = scene.launch([controller]).kubeconfig(proxy.kubeconfig()).ready();
    scene.reconciler.take(40);

    let _gone = proxy.lose_history(WIDGET, Fault::Status(410), || all.iter().for_each(|it| scene.delete(WIDGET, it)));
    assert_eq!(names(&scene.reconciler.take(40)), all);
    assert_eq!(host.status()["controllers"][0]["watches"][1]["discarded"], 0);
}

#[test]
fn a_throttled_page_is_tried_again_and_its_list_goes_on() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create_all(CONFIG_MAP, &numbered("object", 5), &json!({}));
    proxy.set_page_size(2);
    let mut last_page = 0;
    let first_try = move |request: &Request| {
        request.lists(CONFIG_MAP) && std::mem::replace(&mut last_page, request.page) < request.page && request.page > 1
    };
    let _busy = proxy.inject(Fault::Status(429), first_try);
    let _host = run_through(&proxy, &scene, CONFIG_MAP);
    let pages = proxy.requests(|request| request.lists(CONFIG_MAP));
    assert_eq!(Vec::from_iter(pages.iter().map(|request| request.page)), [1, 2, 2, 3, 3]);
}

#[test]
fn a_page_that_times_out_is_asked_for_in_smaller_pieces() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let limit = |request: &Request| request.query["limit"].parse::<usize>().unwrap();
    let _slow = proxy.inject(Fault::Status(504), move |request| request.lists(CONFIG_MAP) && limit(request) > 200);
    let _host = run_through(&proxy, &scene, CONFIG_MAP);
    assert_eq!(Vec::from_iter(proxy.requests(|request| request.lists(CONFIG_MAP)).iter().map(limit)), [500, 250, 125]);
}

#[test]
fn a_kind_that_cannot_be_watched_is_named_and_never_counts_as_synced() {
    let host = Scene::shared().launch([json!({"for": {"apiVersion": "v1", "kind": "ComponentStatus"}})]).start();
    assert_says(&host.wait_unready(&["cannot be watched"]), &["ComponentStatus", "get, list"]);
}

#[test]
fn a_watch_whose_headers_come_after_the_request_timeout_is_waited_for() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene
        .reconciler
        .script(|call| if call.earlier == 0 { Reply::json(json!({"requeueAfter": "4s"})) } else { Reply::done() });
    scene.create(CONFIG_MAP, "clock", json!({}));
    let late = proxy.inject(Fault::Hold, |request| request.watches(CONFIG_MAP));
    let launch = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(proxy.kubeconfig());
    let host = launch.args(["--request-timeout=2s"]).ready();
    scene.reconciler.take(2);
    assert_eq!(host.status().pointer(CACHE).unwrap()["state"], "synced");

    drop(late);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_eq!(proxy.requests(|request| request.watches(CONFIG_MAP)).len(), 1);
}

#[test]
fn a_quiet_watch_that_gets_no_bookmarks_runs_its_full_time() {
    // On the shared cluster, other tests' writes would make its version too old to resume from.
    let cluster = Cluster::private();
    let (scene, proxy) = (Scene::on(&cluster), Proxy::to(&cluster));
    proxy.withhold_bookmarks();
    let launch = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(proxy.kubeconfig());
    // That is longer than a watch with bookmarks may be silent.
    let host = launch.args(["--watch-timeout=96s"]).ready();
    scene.settle(CONFIG_MAP);
    let watches = proxy.wait_requests(2, |request| request.watches(CONFIG_MAP));
    assert!((watches[1].at - watches[0].at).as_secs() >= 95, "{watches:#?}");
    assert!(!host.lines(Stream::Stderr).iter().any(|line| line.contains("cannot watch")));
}
