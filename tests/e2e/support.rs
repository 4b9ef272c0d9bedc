//! The tests' own tools, tried with kubectl in the host's place. A fault that did not happen would prove nothing.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rewire_harness::{Binaries, Process, Scratch};
use rewire_tests::kinds::*;
use rewire_tests::objects::{binding, decision, numbered, policy, policy_set, scan};
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Finished, Proxy, Scene};
use serde_json::json;

fn get_config_maps(scene: &Scene, proxy: &Proxy, cache: &Scratch) -> Command {
    let mut kubectl = Command::new(Binaries::get().unwrap().kubectl());
    kubectl.arg("--kubeconfig").arg(proxy.kubeconfig()).arg("--cache-dir").arg(cache.path());
    kubectl.args(["get", "configmaps", "--output=name", "--namespace", scene.namespace()]);
    kubectl
}

#[test]
fn the_proxy_pages_a_list_and_fails_the_page_that_it_is_told_to() {
    let (scene, proxy, cache) = (Scene::shared(), Proxy::to(Cluster::shared()), Scratch::new().unwrap());
    scene.create_all(CONFIG_MAP, &numbered("object", 7), &json!({}));
    proxy.set_page_size(2);
    let _broken = proxy.inject_once(Fault::Status(500), |request| request.lists(CONFIG_MAP) && request.page == 3);

    let failed = Finished::run(&mut get_config_maps(&scene, &proxy, &cache));
    assert!(failed.stderr.contains("the proxy is told to fail"), "{failed:?}");
    assert_eq!(Finished::run(&mut get_config_maps(&scene, &proxy, &cache)).stdout.lines().count(), 7);
    let pages: Vec<_> =
        proxy.requests(|request| request.lists(CONFIG_MAP)).iter().map(|request| request.page).collect();
    assert_eq!(pages, [1, 2, 3, 1, 2, 3, 4]);
}

#[test]
fn the_proxy_streams_a_watch_and_passes_nothing_once_it_is_silenced() {
    let (scene, proxy, cache) = (Scene::shared(), Proxy::to(Cluster::shared()), Scratch::new().unwrap());
    let mut watch = get_config_maps(&scene, &proxy, &cache);
    let mut kubectl = Process::spawn(watch.arg("--watch").stdout(Stdio::piped()).stderr(Stdio::null())).unwrap();
    let mut lines = BufReader::new(kubectl.take_stdout().unwrap()).lines().map(Result::unwrap);
    proxy.wait_open_watches(CONFIG_MAP, 1);
    scene.create(CONFIG_MAP, "heard", json!({}));
    assert_eq!(lines.next().as_deref(), Some("configmap/heard"));

    proxy.silence_watches(CONFIG_MAP);
    scene.create(CONFIG_MAP, "unheard", json!({}));
    proxy.rotate_authority();
    assert_eq!(lines.next(), None);
    proxy.wait_open_watches(CONFIG_MAP, 0);
}

#[test]
fn the_installed_crds_keep_the_fields_of_the_test_objects() {
    let scene = Scene::shared();
    let objects = [
        (POLICY, policy()),
        (POLICY_SET, policy_set(["a"])),
        (BINDING, binding((PLACEMENT_RULE, "a"), &[(POLICY, "b"), (POLICY_SET, "c")])),
        (DECISION, decision("a")),
        (SCAN, scan()),
    ];
    for (kind, fields) in objects {
        let stored = scene.create(kind, "sample", fields.clone());
        assert_eq!(rewire_tests::merged(stored.clone(), fields), stored);
    }
}
