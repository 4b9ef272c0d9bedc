//! Kinds that are missing or forbidden, and credentials that are absent, wrong or replaced.

use std::path::PathBuf;

use rewire_harness::{Kubeconfig, Scratch};
use rewire_tests::kinds::{CONFIG_MAP, ROLE, ROLE_BINDING, SECRET};
use rewire_tests::{Cluster, Finished, Host, Kind, NO_SERVERS, Proxy, Scene, eventually, names, rewire};
use serde_json::json;

fn kubeconfig_with(token: &str, folder: &Scratch) -> PathBuf {
    let plane = &Cluster::shared().plane;
    folder.write("kubeconfig", Kubeconfig::new(plane.url(), plane.authority()).token(token).text()).unwrap()
}

#[test]
fn with_no_kubeconfig_at_all_the_host_says_so_and_exits() {
    let folder = Scratch::new().unwrap();
    let config = json!({"version": 1, "controllers": [{"name": "test", "for": CONFIG_MAP.header()}]});
    let config = folder.write("rewire.yaml", config.to_string()).unwrap();
    Finished::run(rewire().args(["run", "-c"]).arg(&config).args(NO_SERVERS)).assert_refused(&["kubeconfig"]);

    let absent = ["--kubeconfig", "absent.yaml"];
    Finished::run(rewire().args(["run", "-c"]).arg(&config).args(NO_SERVERS).args(absent))
        .assert_refused(&["absent.yaml"]);
}

#[test]
fn refused_credentials_are_reported_and_the_token_is_not() {
    let (scene, folder) = (Scene::shared(), Scratch::new().unwrap());
    let kubeconfig = kubeconfig_with("a-wrong-token", &folder);
    let host = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(kubeconfig).start();
    for text in [host.wait_unready(&["credentials"]), host.wait_log(&["credentials"])] {
        assert!(!text.contains("a-wrong-token"), "{text}");
    }
    assert_eq!(host.get("health", "/healthz").0, 200);
}

#[test]
fn an_unknown_kind_in_a_known_group_is_named() {
    let scene = Scene::shared();
    let host = scene.launch([json!({"for": {"apiVersion": "v1", "kind": "ConfigMop"}})]).start();
    host.wait_log(&["ConfigMop", "WARN"]);
    host.wait_unready(&["ConfigMop"]);
}

#[test]
fn a_watch_waits_for_its_crd_each_time_that_it_is_missing() {
    const GADGET: Kind = Kind::namespaced("fickle.example.com/v1", "Gadget", "gadgets");
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let controllers = [
        json!({"name": "gadgets", "for": scene.watch(GADGET)}),
        json!({"name": "maps", "for": scene.watch(CONFIG_MAP)}),
    ];
    let host = scene.launch(controllers).kubeconfig(proxy.kubeconfig()).start();

    for name in ["first", "second"] {
        host.wait_unready(&["Gadget"]);
        scene.settle(CONFIG_MAP);

        scene.define(GADGET);
        scene.create(GADGET, name, json!({}));
        assert!(scene.reconciler.wait_for(name, 1)[0].body["object"].is_object());
        host.wait_ready();
        proxy.wait_open_watches(GADGET, 1);

        scene.undefine(GADGET);
        assert!(scene.reconciler.wait_for(name, 2)[1].body["object"].is_null());
        proxy.wait_open_watches(GADGET, 0);
    }
    assert_eq!(proxy.requests(|request| request.lists(CONFIG_MAP)).len(), 1);
}

#[test]
fn a_controller_runs_without_an_optional_kind_and_picks_it_up_later() {
    const EXTRA: Kind = Kind::namespaced("optional.example.com/v1", "Extra", "extras");
    let scene = Scene::shared();
    let extras = scene.watch_with(EXTRA, json!({"optional": true, "mapper": "self"}));
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "watches": [extras]}));
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);

    scene.define(EXTRA);
    scene.create(EXTRA, "latecomer", json!({}));
    assert_eq!(names(&scene.reconciler.take(1)), ["latecomer"]);
    assert_eq!(host.get("health", "/readyz").0, 200);
}

#[test]
fn an_optional_read_that_appears_sweeps_the_controller() {
    const LOOKUP: Kind = Kind::namespaced("optional-read.example.com/v1", "Lookup", "lookups");
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "swept", json!({}));
    let reads = json!({"reads": [scene.watch_with(LOOKUP, json!({"optional": true}))]});
    let _host = scene.run(json!({"for": scene.watch_with(CONFIG_MAP, reads)}));
    assert_eq!(names(&scene.reconciler.take(1)), ["swept"]);

    scene.define(LOOKUP);
    assert_eq!(names(&scene.reconciler.take(1)), ["swept"]);
}

fn wait_forbidden(host: &Host) {
    let names_it = |text: &str| {
        let text = text.to_lowercase();
        text.contains("secret") && text.contains("forbid") && (text.contains("list") || text.contains("watch"))
    };
    eventually(|| match host.get("health", "/readyz") {
        (503, text) if names_it(&text) => Ok(()),
        answer => Err(format!("/readyz does not name the verb and the kind: {answer:?}")),
    });
}

#[test]
fn a_forbidden_kind_is_named_holds_up_no_other_controller_and_recovers() {
    let (scene, folder) = (Scene::shared(), Scratch::new().unwrap());
    let user = Cluster::shared().plane.claim_user().unwrap();
    let grant = |resources: &[&str]| json!({"rules": [{"apiGroups": [""], "resources": resources, "verbs": ["list", "watch"]}]});
    scene.create(ROLE, "host", grant(&["configmaps"]));
    let role = json!({"apiGroup": ROLE.group(), "kind": "Role", "name": "host"});
    scene.create(ROLE_BINDING, "host", json!({"roleRef": role, "subjects": [{"kind": "User", "name": user.name}]}));

    let controllers = [
        json!({"name": "secrets", "for": scene.watch(SECRET)}),
        json!({"name": "maps", "for": scene.watch(CONFIG_MAP)}),
    ];
    // The server checks permissions only when a watch starts.
    let launch = scene.launch(controllers).args(["--watch-timeout=1s"]);
    let host = launch.kubeconfig(kubeconfig_with(&user.token, &folder)).start();

    for name in ["first", "second"] {
        wait_forbidden(&host);
        scene.create(SECRET, name, json!({}));
        assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);

        scene.patch(ROLE, "host", grant(&["configmaps", "secrets"]));
        assert_eq!(names(&scene.reconciler.take(1)), [name]);
        host.wait_ready();
        scene.patch(ROLE, "host", grant(&["configmaps"]));
    }
}

fn resumes_after(rotate: fn(&Proxy)) {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let _host = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(proxy.kubeconfig()).ready();
    scene.settle(CONFIG_MAP);
    rotate(&proxy);
    proxy.cut_watches(CONFIG_MAP);
    scene.create(CONFIG_MAP, "after", json!({}));
    assert_eq!(names(&scene.reconciler.take(1)), ["after"]);
}

#[test]
fn the_clusters_token_file_is_read_again_when_it_rotates() {
    resumes_after(Proxy::rotate_token);
}

#[test]
fn the_clusters_authority_file_is_read_again_when_it_rotates() {
    resumes_after(Proxy::rotate_authority);
}
