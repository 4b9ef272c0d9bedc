//! `rewire rbac` and `check --cluster`, against the API server's own authoriser.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rewire_harness::{Kubeconfig, Scratch, repository};
use rewire_tests::kinds::*;
use rewire_tests::{Cluster, Finished, Host, Kind, Launch, Scene, Stream, eventually, guest, rewire};
use serde_json::{Value, json};

/// A kubeconfig with a token of this ServiceAccount.
pub fn kubeconfig_of(namespace: &str, account: &str, folder: &Scratch) -> PathBuf {
    kubeconfig_on(Cluster::shared(), namespace, account, folder)
}

pub fn kubeconfig_on(Cluster { plane, .. }: &Cluster, namespace: &str, account: &str, folder: &Scratch) -> PathBuf {
    let token = plane.kubectl(["create", "token", "--namespace", namespace, account]).unwrap();
    folder.write("kubeconfig", Kubeconfig::new(plane.url(), plane.authority()).token(token.trim()).text()).unwrap()
}

/// Waits until a host leads, has every watch open and was refused nothing.
#[track_caller]
pub fn assert_runs_unrefused(host: &Host) {
    host.wait_ready();
    host.wait_log(&["won the Lease"]);
    host.signal(rustix::process::Signal::TERM);
    assert_eq!(host.wait_exit(), Some(0));
    host.wait_log(&["released the Lease"]);
    let refusals: Vec<_> = host.lines(Stream::Stderr).into_iter().filter(|line| line.contains("forbidden")).collect();
    assert_eq!(refusals, [""; 0]);
}

#[track_caller]
pub fn wait_check_passes(check: &mut Command) {
    eventually(|| match Finished::run(check) {
        Finished { code: Some(0), .. } => Ok(()),
        failed => Err(format!("{failed:#?}")),
    });
}

/// Grants what `rbac` prints and runs the host under it. Then takes each rule away in turn.
fn prove_least(scene: &Scene, config: &str, flags: &[&str]) {
    let (plane, folder, namespace) = (&Cluster::shared().plane, Scratch::new().unwrap(), scene.namespace());
    let account = scene.fresh_name("host");
    let election = ["--leader-elect", "--leader-election-namespace", namespace, "--leader-election-id", &account];
    let mut rbac = rewire();
    rbac.args(["rbac", "-c", config, "--service-account", &account]).args(election).args(flags);
    let printed = Finished::run(rbac.env("KUBECONFIG", plane.kubeconfig()));
    assert_eq!(printed.code, Some(0), "{printed:#?}");
    let file = folder.write("roles.yaml", printed.stdout).unwrap();
    plane.kubectl(["create", "--filename", file.to_str().unwrap()]).unwrap();
    scene.create(SERVICE_ACCOUNT, &account, json!({}));
    let kubeconfig = kubeconfig_of(namespace, &account, &folder);

    let mut check = rewire();
    check.args(["check", "--cluster", "-c", config, "--kubeconfig"]).arg(&kubeconfig).args(election).args(flags);
    wait_check_passes(&mut check);
    assert_runs_unrefused(&Launch::from_source(config, &kubeconfig).args(election).args(flags).start());

    let manifests = Finished::run(rbac.args(["-o", "json"])).json();
    for role in manifests[0]["items"].as_array().unwrap() {
        let kind = if role["kind"] == "Role" { ROLE } else { CLUSTER_ROLE };
        let api = scene.within(role["metadata"]["namespace"].as_str().unwrap_or(namespace));
        let (name, rules) =
            (role["metadata"]["name"].as_str().unwrap(), role["rules"].as_array().cloned().unwrap_or_default());
        for rule in &rules {
            api.patch(kind, name, json!({"rules": rules.iter().filter(|other| *other != rule).collect::<Vec<_>>()}));
            // Another rule may grant some of its verbs too.
            let names_it = |line: &str| {
                let has = |word: &Value| line.contains(word.as_str().unwrap());
                has(&rule["resources"][0]) && rule["verbs"].as_array().unwrap().iter().any(has)
            };
            eventually(|| match Finished::run(&mut check) {
                Finished { code: Some(1), stderr, .. } if stderr.lines().any(names_it) => Ok(()),
                other => Err(format!("{rule} is not missed: {other:#?}")),
            });
            api.patch(kind, name, json!({"rules": rules}));
        }
    }
}

/// An example with its own plugin built, and without the reconcilers that are programs, which do not run here.
fn wiring_of(example: &Path) -> Option<Value> {
    let mut config: Value = serde_saphyr::from_str(&fs::read_to_string(example).ok()?).ok()?;
    for controller in config.get_mut("controllers")?.as_array_mut()? {
        if controller["reconciler"]["plugin"].is_string() {
            // It runs, and must not write for the objects of other tests.
            controller["for"]["labelSelector"] = "no-object-has-this-label".into();
        } else {
            controller.as_object_mut()?.remove("reconciler");
        }
    }
    for (name, entry) in config.get_mut("plugins").and_then(Value::as_object_mut).into_iter().flatten() {
        if !entry["source"].as_str()?.contains(':') {
            entry["source"] = json!(guest::build(&example.with_file_name("plugin"), name));
        }
    }
    Some(config)
}

#[test]
fn each_example_runs_with_what_rbac_prints_and_check_misses_any_one_rule() {
    let (scene, folder) = (Scene::shared(), Scratch::new().unwrap());
    let examples =
        fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path().join("rewire.yaml"));
    let configs: Vec<Value> = examples.filter(|file| file.exists()).map(|file| wiring_of(&file).unwrap()).collect();
    assert!(!configs.is_empty());
    for config in configs {
        prove_least(&scene, folder.write("rewire.yaml", config.to_string()).unwrap().to_str().unwrap(), &[]);
    }
}

#[test]
fn the_roles_cover_config_map_sources_shadows_shards_state_and_kinds_with_odd_plurals() {
    const MOUSE: Kind = Kind::cluster_wide("odd.example.com/v1", "Mouse", "mice");
    let (scene, other) = (Scene::shared(), Cluster::shared().namespace());
    scene.define(MOUSE);
    other.create(CONFIG_MAP, "plugins", crate::sources::holding("self"));
    let controller = json!({
        "name": "test",
        "for": scene.watch_with(WIDGET, json!({"shadow": {"mapper": "mine", "reads": [scene.watch(POLICY)]}})),
        "watches": [
            {"apiVersion": MOUSE.api_version, "kind": "Mouse", "namespaces": ["ignored"], "mapper": "mine"},
            scene.watch_with(SECRET, json!({"fieldSelector": "metadata.name=one", "namespaceSelector": "team", "mapper": "self"})),
        ],
    });
    let source = format!("configmap://{}/plugins/mine.wasm", other.namespace());
    let config = json!({"version": 1, "plugins": {"mine": {"source": source}}, "controllers": [controller]});
    scene.create(CONFIG_MAP, "wiring", json!({"data": {"rewire.yaml": config.to_string()}}));
    prove_least(
        &scene,
        &format!("configmap://{}/wiring/rewire.yaml", scene.namespace()),
        &["--shard=1/2", "--keep-last-good"],
    );
}

#[test]
fn with_no_cluster_rbac_prints_each_rule_once_and_names_its_guesses() {
    let config = "
version: 1
plugins: {mine: {source: 'configmap://no/plugins/mine.wasm'}}
controllers:
  - name: test
    for: {apiVersion: example.com/v1, kind: Proxy, scope: Cluster, namespaces: [a]}
    owns:
      - {apiVersion: networking.k8s.io/v1, kind: Ingress, namespaces: [a]}
      - {apiVersion: v1, kind: Node, namespaces: [a]}
      - {apiVersion: v1, kind: Endpoints, namespaces: [a], reads: [{apiVersion: v1, kind: Endpoints}]}
";
    let folder = Scratch::new().unwrap();
    let file = folder.write("rewire.yaml", config).unwrap();
    let printed = Finished::run(rewire().args(["rbac", "--no-events", "-o", "json", "-c"]).arg(file));
    assert!(printed.stderr.contains("guesses: Proxy as proxies"), "{printed:#?}");
    let rule = |group: &str, resource: &str| json!({"apiGroups": [group], "resources": [resource], "verbs": ["list", "watch"]});
    let one_config_map = rewire_tests::merged(rule("", "configmaps"), json!({"resourceNames": ["plugins"]}));
    let roles = printed.json()[0]["items"]
        .as_array()
        .unwrap()
        .iter()
        .step_by(2)
        .map(|role| json!([role["metadata"]["namespace"], role["rules"]]))
        .collect::<Value>();
    let expected = json!([
        [null, [rule("", "endpoints"), rule("", "nodes"), rule("example.com", "proxies")]],
        ["a", [rule("networking.k8s.io", "ingresses")]],
        ["no", [one_config_map]],
    ]);
    assert_eq!(roles, expected);
}

#[test]
fn check_names_each_missing_kind_and_verb_and_only_warns_of_an_optional_kind() {
    let (scene, folder) = (Scene::shared(), Scratch::new().unwrap());
    let check = |watches: Value, flags: &[&str]| {
        let config = scene.config([json!({"for": scene.watch(SECRET), "owns": watches})]);
        let mut check = rewire();
        check
            .args(["check", "--cluster", "-o", "json", "-c"])
            .arg(folder.write("rewire.yaml", config.to_string()).unwrap());
        Finished::run(check.args(flags).env("KUBECONFIG", Cluster::shared().plane.kubeconfig()))
    };
    let optional = check(json!([{"apiVersion": "absent.example.com/v1", "kind": "Thing", "optional": true}]), &[]);
    assert_eq!((optional.code, &optional.json()[0]["warnings"][0]["code"]), (Some(0), &json!("optional-kind-missing")));

    let missing = check(
        json!([{"apiVersion": "absent.example.com/v1", "kind": "Thing"}, {"apiVersion": "v1", "kind": "ConfigMop"}]),
        &[],
    );
    assert_eq!((missing.code, missing.json()[0]["errors"].as_array().unwrap().len()), (Some(1), 2));
    assert!(
        ["Thing", "install its CRD", "did you mean \"ConfigMap\""].iter().all(|word| missing.stderr.contains(word))
    );

    let user = format!("lister-{}", scene.namespace());
    scene.create(ROLE, "half", json!({"rules": [{"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}]}));
    let role = json!({"apiGroup": ROLE.group(), "kind": "Role", "name": "half"});
    scene.create(ROLE_BINDING, "half", json!({"roleRef": role, "subjects": [{"kind": "User", "name": user}]}));
    let wanted = format!("{user} may not watch secrets in the namespace \"{}\"", scene.namespace());
    eventually(|| match check(json!([]), &["--as", &user, "--no-events"]) {
        Finished { code: Some(1), stderr, .. }
            if stderr.trim_end().ends_with(&wanted) && stderr.lines().count() == 1 =>
        {
            Ok(())
        }
        other => Err(format!("{other:#?}")),
    });
}
