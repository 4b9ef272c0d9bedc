//! The cluster's credentials under a running host: what rotates, what stays, and plugins that take their time.

use std::fs;

use rewire_harness::{ClientCertificate, Scratch};
use rewire_tests::kinds::{CONFIG_MAP, ROLE, ROLE_BINDING};
use rewire_tests::{Cluster, Host, Launch, Proxy, Scene, eventually, names};
use rustix::process::{Pid, Signal, test_kill_process};
use serde_json::{Value, json};

use crate::kubeconfigs::{kubeconfig, plugin_user, print_credential, write_plugin};

/// Shell that notes its process, and hangs until the test's folder goes.
const HANG: &str = "echo $$ > .pid; mv .pid pid; while [ -e \"$0\" ]; do sleep 1; done";

fn launch(scene: &Scene, folder: &Scratch, config: &Value) -> Launch {
    let config = folder.write("config", config.to_string()).unwrap();
    scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(config)
}

/// A kubeconfig's cluster for the proxy, and the token that it takes now.
fn reach(proxy: &Proxy) -> (Value, String) {
    let config: Value = serde_json::from_slice(&fs::read(proxy.kubeconfig()).unwrap()).unwrap();
    let token = fs::read_to_string(config["users"][0]["user"]["tokenFile"].as_str().unwrap()).unwrap();
    (config["clusters"][0]["cluster"].clone(), token)
}

fn runs(folder: &Scratch) -> usize {
    fs::read_to_string(folder.path().join("runs")).unwrap_or_default().lines().count()
}

fn wait_hanging(folder: &Scratch) -> Pid {
    let pid =
        eventually(|| fs::read_to_string(folder.path().join("pid")).map_err(|_| "the plugin does not hang".into()));
    Pid::from_raw(pid.trim().parse().unwrap()).unwrap()
}

/// A process that has ended may wait to be reaped.
fn wait_ended(pid: Pid) {
    eventually(|| {
        let state = fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).unwrap_or_default();
        (test_kill_process(pid).is_err() || state.contains(") Z ")).then_some(()).ok_or("the plugin runs".into())
    });
}

fn in_seconds(seconds: i64) -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds)).strftime("%FT%TZ").to_string()
}

fn assert_resumes(scene: &Scene, proxy: &Proxy) {
    let name = scene.fresh_name("after");
    proxy.cut_watches(CONFIG_MAP);
    scene.create(CONFIG_MAP, &name, json!({}));
    assert_eq!(names(&scene.reconciler.take(1)), [name]);
}

fn assert_stops(host: &Host) {
    host.signal(Signal::TERM);
    assert_eq!(host.wait_exit(), Some(0));
}

#[test]
fn the_context_is_fixed_at_start_and_only_its_credentials_rotate() {
    let scene = Scene::shared();
    let folder = Scratch::new().unwrap();
    let proxy = Proxy::to(Cluster::shared());
    let (cluster, token) = reach(&proxy);
    let _host = launch(&scene, &folder, &kubeconfig(cluster.clone(), json!({"token": token}))).ready();

    proxy.rotate_token();
    let mut config = kubeconfig(cluster, json!({"token": reach(&proxy).1, "as": "nobody"}));
    config["users"].as_array_mut().unwrap().push(json!({"name": "other", "user": {"token": "another-token"}}));
    let other = json!({"cluster": "main", "user": "other"});
    config["contexts"] = json!([{"name": "main", "context": other}, {"name": "other", "context": other}]);
    config["current-context"] = json!("other");
    folder.write("config", config.to_string()).unwrap();
    assert_resumes(&scene, &proxy);
}

#[test]
fn a_plugin_runs_once_and_again_when_its_token_is_refused() {
    let scene = Scene::shared();
    let folder = Scratch::new().unwrap();
    let proxy = Proxy::to(Cluster::shared());
    let issue = || {
        let answer = print_credential(json!({"token": reach(&proxy).1, "expirationTimestamp": in_seconds(36_000)}));
        write_plugin(&folder, &format!("echo >> runs; {answer}"));
    };
    issue();
    let _host = launch(&scene, &folder, &kubeconfig(reach(&proxy).0, plugin_user(json!({})))).ready();
    assert_eq!(runs(&folder), 1);
    proxy.rotate_authority();
    assert_resumes(&scene, &proxy);
    assert_eq!(runs(&folder), 1);

    proxy.wait_open_watches(CONFIG_MAP, 1);
    proxy.rotate_token();
    issue();
    assert_resumes(&scene, &proxy);
    assert_eq!(runs(&folder), 2);
}

#[test]
fn the_lease_is_renewed_while_a_plugin_hangs() {
    let scene = Scene::shared();
    let folder = Scratch::new().unwrap();
    let plane = &Cluster::shared().plane;
    let answer = print_credential(json!({"token": plane.admin().token, "expirationTimestamp": in_seconds(3)}));
    write_plugin(&folder, &format!("if [ -e slow ]; then {HANG}; fi; {answer}"));
    let timings =
        ["lease-duration=2h", "renew-deadline=1h", "retry-period=100ms"].map(|it| format!("--leader-elect-{it}"));
    let launch = launch(&scene, &folder, &kubeconfig(json!({}), plugin_user(json!({}))));
    let host = launch.args(["--leader-elect"]).args(timings).env("POD_NAMESPACE", scene.namespace()).ready();
    host.wait_log(&["won the Lease"]);

    folder.write("slow", "").unwrap();
    let plugin = wait_hanging(&folder);
    let lease = rewire_tests::Kind::namespaced("coordination.k8s.io/v1", "Lease", "leases");
    for _ in 0..3 {
        let last = scene.get(lease, "rewire");
        eventually(|| (scene.get(lease, "rewire") != last).then_some(()).ok_or("the Lease is not renewed".into()));
    }
    scene.settle(CONFIG_MAP);
    assert_stops(&host);
    wait_ended(plugin);
}

#[test]
fn a_plugins_certificate_is_replaced_before_it_expires() {
    let scene = Scene::shared();
    let folder = Scratch::new().unwrap();
    let issue = |user, life| {
        let ClientCertificate { certificate, key } = Cluster::shared().plane.clients().issue(user).unwrap();
        let status = json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": in_seconds(life)});
        write_plugin(&folder, &print_credential(status));
    };
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list", "watch"]});
    scene.create(ROLE, "host", json!({"rules": [rule]}));
    let role = json!({"apiGroup": ROLE.group(), "kind": "Role", "name": "host"});
    scene.create(ROLE_BINDING, "host", json!({"roleRef": role, "subjects": [{"kind": "User", "name": "second"}]}));

    // A 403 prompts no renewal, so only the expiry can.
    issue("first", 3);
    let host = launch(&scene, &folder, &kubeconfig(json!({}), plugin_user(json!({})))).start();
    host.wait_unready(&["forbid"]);
    issue("second", 36_000);
    host.wait_ready();
}

#[test]
fn a_plugin_that_fails_later_is_named_beside_the_refusal() {
    let scene = Scene::shared();
    let folder = Scratch::new().unwrap();
    let answer = print_credential(json!({"token": "a-wrong-token"}));
    write_plugin(&folder, &format!("{answer}; if [ -e runs ]; then exit 7; fi; echo >> runs"));
    let host = launch(&scene, &folder, &kubeconfig(json!({}), plugin_user(json!({})))).start();
    let text = host.wait_unready(&["401", "credential plugin", "status: 7"]);
    assert!(!text.contains("a-wrong-token"), "{text}");
}

#[test]
fn sigterm_ends_a_host_whose_plugin_hangs_at_start_and_the_plugin_too() {
    let scene = Scene::shared();
    let folder = Scratch::new().unwrap();
    write_plugin(&folder, HANG);
    let host = launch(&scene, &folder, &kubeconfig(json!({}), plugin_user(json!({})))).start();
    let plugin = wait_hanging(&folder);
    assert_stops(&host);
    wait_ended(plugin);
}
