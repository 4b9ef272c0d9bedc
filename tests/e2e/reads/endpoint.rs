//! The cache's endpoint answers as the API server does, and refuses clearly.

use std::process::Command;

use http::Method;
use rewire_harness::{Binaries, Scratch, python_tools};
use rewire_tests::kinds::*;
use rewire_tests::objects::labelled;
use rewire_tests::proxy::Fault;
use rewire_tests::{Call, Cluster, Finished, Gate, Host, Proxy, Reply, Scene, Stream, assert_says, eventually, merged};
use serde_json::{Value, json};

use super::{controller, maps, read_as_told, reader, reads_of};

/// Starts a host, and gives a run that lasts until the gate opens.
fn open_run(scene: &Scene, keys: Value) -> (Host, Call, Gate) {
    let (host, gate) = (scene.run(controller(scene, keys)), Gate::shut());
    let held = Reply::done().behind(&gate);
    scene.reconciler.script(move |_| held.clone());
    (host, reader(scene, "open", &[]), gate)
}

#[track_caller]
fn assert_refused((code, status): (u16, Value), wanted: u16, words: &[&str]) {
    assert_eq!((code, &status["kind"], &status["code"]), (wanted, &json!("Status"), &json!(wanted)), "{status}");
    assert_says(status["message"].as_str().unwrap(), words);
}

#[test]
fn kubectl_prints_the_same_from_the_cache_as_from_the_server() {
    let (scene, scratch) = (Scene::shared(), Scratch::new().unwrap());
    for (name, tier) in [("c", "web"), ("a", "web"), ("b", "db")] {
        scene.create(CONFIG_MAP, name, merged(labelled("tier", tier), json!({"data": {"text": "<\"é\">"}})));
    }
    let (_host, run, _gate) = open_run(&scene, json!({"reads": [scene.watch(CONFIG_MAP)]}));
    let kubectl = |connection: &[&str], arguments: &str| {
        let mut kubectl = Command::new(Binaries::get().unwrap().kubectl());
        kubectl.arg("--cache-dir").arg(scratch.path()).args(connection).args(["--namespace", scene.namespace()]);
        let Finished { code, stdout, stderr } = Finished::run(kubectl.arg("get").args(arguments.split(' ')));
        (code, stdout, stderr)
    };
    let (empty, admin) = (scratch.write("empty", "").unwrap(), Cluster::shared().plane.kubeconfig());
    for arguments in [
        "cm a -o yaml",
        "configmaps -o json",
        "configmaps -l tier=web -o name",
        "configmaps -l tier!=web,tier -o name",
        "configmaps --field-selector metadata.name!=b -o name --chunk-size 1",
        "widgets.example.com open -o json",
        "configmap absent",
    ] {
        let cached = kubectl(&["--kubeconfig", empty.to_str().unwrap(), "--server", run.cache_url()], arguments);
        assert_eq!(cached, kubectl(&["--kubeconfig", admin.to_str().unwrap()], arguments), "{arguments}");
        assert_eq!(cached.0 == Some(0), !arguments.contains("absent"), "{cached:?}");
    }
}

#[test]
fn the_python_client_gets_and_lists() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "a", merged(labelled("tier", "web"), json!({"data": {"size": "3"}})));
    scene.create(CONFIG_MAP, "b", json!({}));
    let (_host, run, _gate) = open_run(&scene, json!({"reads": [scene.watch(CONFIG_MAP)]}));
    let program = "
import sys
from kubernetes import client
api, namespace = client.ApiClient(client.Configuration(host=sys.argv[1])), sys.argv[2]
core = client.CoreV1Api(api)
print(core.read_namespaced_config_map('a', namespace).data)
print([it.metadata.name for it in core.list_namespaced_config_map(namespace, label_selector='!tier').items])
print(client.CustomObjectsApi(api).get_namespaced_custom_object('example.com', 'v1', namespace, 'widgets', 'open')['kind'])
try:
    core.read_namespaced_config_map('absent', namespace)
except client.ApiException as error:
    print(error.status)
";
    let mut python = Command::new(python_tools().unwrap().join("bin/python"));
    let ran = Finished::run(python.env_clear().args(["-c", program, run.cache_url(), scene.namespace()]));
    assert_eq!(ran.stdout, "{'size': '3'}\n['b']\nWidget\n404\n", "{ran:#?}");
}

#[test]
fn where_finds_by_a_path_and_select_leaves_the_rest_out() {
    let scene = Scene::shared();
    let uid = scene.create(CONFIG_MAP, "a", json!({"data": {"owner": "x=y", "size": "3"}}))["metadata"]["uid"].take();
    scene.create(CONFIG_MAP, "b", json!({"data": {"owner": "z"}}));
    let (_host, run, _gate) = open_run(&scene, json!({"reads": [scene.watch(CONFIG_MAP)]}));

    let (_, list) = run.read(&maps(&scene, "?where=/data/*=x%3Dy&select=/data/size&select=/data/absent"));
    let metadata = json!({"name": "a", "namespace": scene.namespace(), "uid": uid});
    let selected = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"size": "3"}});
    assert_eq!((&list["kind"], &list["items"]), (&json!("ConfigMapList"), &json!([selected])));
}

#[test]
fn each_refusal_says_what_to_change_and_the_key_runs_on() {
    let scene = Scene::shared();
    let (host, run, gate) = open_run(&scene, json!({"reads": [scene.watch(CONFIG_MAP)]}));
    let here = format!("/api/v1/namespaces/{}", scene.namespace());
    for (path, code, words) in [
        (maps(&scene, "?labelSelector=a%20in%20("), 400, &["selector"][..]),
        (maps(&scene, "?where=/data/a"), 400, &["where=PATH=TEXT"]),
        (maps(&scene, "?where=data=a"), 400, &["data"]),
        (maps(&scene, "?select=/data/*"), 400, &["*"]),
        (maps(&scene, "?labelselector=a"), 400, &["no parameter", "labelSelector"]),
        (maps(&scene, &format!("?{}", "select=/a&".repeat(65))), 400, &["at most 64"]),
        (maps(&scene, "/a?where=/data/a=b"), 400, &["no condition"]),
        (maps(&scene, "?watch=true"), 403, &["cannot be watched"]),
        (format!("{here}/serviceaccounts"), 403, &["ServiceAccount", "`reads`"]),
        ("/api/v1/namespaces/default/configmaps/a".into(), 403, &["namespace default", "`reads`"]),
        ("/metrics".into(), 404, &["only the API's paths"]),
    ] {
        assert_refused(run.read(&path), code, words);
    }
    assert_refused(run.request(Method::DELETE, &maps(&scene, "/a")), 403, &["only reads", "`wrote`"]);

    gate.open();
    scene.patch(WIDGET, "open", json!({"spec": {"again": true}}));
    assert_ne!(scene.reconciler.take(1)[0].cache_url(), run.cache_url());
    assert_refused(run.read(&maps(&scene, "")), 403, &["the run is over"]);
    let token = run.cache_url().rsplit('/').next().unwrap();
    assert!(host.lines(Stream::Stderr).iter().chain(&host.lines(Stream::Stdout)).all(|line| !line.contains(token)));
}

#[test]
fn a_flood_of_reads_is_refused_and_what_was_refused_still_wakes_the_key() {
    let scene = Scene::shared();
    let (host, run, gate) = open_run(&scene, json!({"reads": [scene.watch(CONFIG_MAP)], "watchReads": true}));
    let (address, token) = run.cache_url().strip_prefix("http://").unwrap().split_once('/').unwrap();
    // One connection, and no request waits for the answer to the one before.
    let mut connection = std::net::TcpStream::connect(address).unwrap();
    let request = |number: usize| {
        let close = if number == 100_000 { "Connection: close\r\n" } else { "" };
        format!("HEAD /{token}{} HTTP/1.1\r\nHost: cache\r\n{close}\r\n", maps(&scene, &format!("/m{number}")))
    };
    let (requests, mut answers) = (String::from_iter((1..=100_000).map(request)), connection.try_clone().unwrap());
    let drained = std::thread::spawn(move || std::io::copy(&mut answers, &mut std::io::sink()).unwrap());
    std::io::Write::write_all(&mut connection, requests.as_bytes()).unwrap();
    drained.join().unwrap();
    assert_refused(run.read(&maps(&scene, "/late")), 429, &["100000 reads", "list the objects"]);

    gate.open();
    let key = format!("{}/open", scene.namespace());
    let set = host.wait_answer(&["explain", "test", &key], |it| it["readSet"]["widened"] == true)["readSet"].take();
    assert!(set["count"].as_u64().unwrap() < 1100, "{set}");
    scene.create(CONFIG_MAP, "late", json!({}));
    scene.reconciler.wait_for("open", 2);
}

#[test]
fn no_secret_comes_with_its_data_or_silently_without() {
    let scene = Scene::shared();
    let applied = json!({"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "note": "kept"});
    scene.create(SECRET, "s", json!({"metadata": {"annotations": applied}, "stringData": {"key": "hunter2"}}));
    let secrets = |rest: &str| format!("/api/v1/namespaces/{}/secrets{rest}", scene.namespace());
    let (host, run, gate) = open_run(&scene, json!({"reads": [scene.watch(SECRET)]}));
    for rest in [
        "/s",
        "",
        "/s?select=/data/key",
        "?select=/type&where=/data/*=aHVudGVyMg==",
        "?select=/type&where=/*/key=aHVudGVyMg==",
        "?select=/type&where=/metadata/annotations/*=hunter2",
    ] {
        assert_refused(run.read(&secrets(rest)), 403, &["includeSecretData"]);
    }
    let (code, shown) = run.read(&secrets("/s?select=/metadata&select=/type"));
    assert_eq!((code, &shown["metadata"]["annotations"]), (200, &json!({"note": "kept"})), "{shown}");

    gate.open();
    read_as_told(&scene);
    let allowed = json!({"reads": [scene.watch(SECRET)], "reconciler": {"http": {"includeSecretData": true}}});
    host.reload(&scene.config([controller(&scene, allowed)])).unwrap();
    scene.create(WIDGET, "allowed", json!({"spec": {"reads": [secrets("/s")]}}));
    assert_eq!(scene.reconciler.wait_for("allowed", 1)[0].answers[0].1["data"]["key"], "aHVudGVyMg==");
}

#[test]
fn any_kind_but_secrets_can_be_read_under_a_star_once_its_informer_has_synced() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create(CONFIG_MAP, "a", json!({}));
    let wiring = controller(&scene, json!({"reads": [{"kind": "*"}], "watchReads": true}));
    let host = scene.launch([wiring]).kubeconfig(proxy.kubeconfig()).ready();
    assert!(proxy.requests(|request| request.concerns(CONFIG_MAP)).is_empty());

    let slow = proxy.inject(Fault::Hold, |request| request.concerns(CONFIG_MAP));
    scene.reconciler.script(|call| Reply::done().reading(reads_of(call)));
    let secret = format!("/api/v1/namespaces/{}/secrets/s?select=/type", scene.namespace());
    let reads = [maps(&scene, "/a"), secret, "/api/v1/namespaces/default/configmaps".into()];
    scene.create(WIDGET, "w", json!({"spec": {"reads": reads}}));
    proxy.wait_requests(1, |request| request.concerns(CONFIG_MAP));
    host.wait_ready();
    drop(slow);
    let codes = |call: &Call| Vec::from_iter(call.answers.iter().map(|(code, _)| *code));
    assert_eq!(codes(&scene.reconciler.take(1)[0]), [200, 403, 403]);

    scene.delete(CONFIG_MAP, "a");
    eventually(|| scene.reconciler.calls().last().filter(|it| codes(it)[0] == 404).map(drop).ok_or("no run".into()));
}
