//! The Helm chart, as far as it can be tried with no kubelet.

use std::process::Command;

use rewire_harness::{Scratch, Tool, repository};
use rewire_tests::kinds::*;
use rewire_tests::{Cluster, Finished, Kind, Launch, Scene, merged, rewire};
use serde_json::{Value, json};

use crate::permissions::{assert_runs_unrefused, kubeconfig_of, wait_check_passes};

/// Runs kubectl with these arguments on a manifest, and gives what the server answers.
fn submit(arguments: &[&str], manifest: &str) -> anyhow::Result<Value> {
    let folder = Scratch::new()?;
    let file = folder.write("manifest.yaml", manifest)?;
    let rest = ["--output=json", "--filename", file.to_str().unwrap()];
    Ok(serde_json::from_str(&Cluster::shared().plane.kubectl(arguments.iter().chain(&rest))?)?)
}

fn helm(scene: &Scene, command: &str, values: Value) -> Finished {
    let folder = Scratch::new().unwrap();
    let mut helm = Command::new(Tool::HELM.get().unwrap());
    helm.env_clear().env("HOME", folder.path()).args([command, "trial", "--namespace", scene.namespace()]);
    helm.arg(repository().join("deploy/chart"))
        .arg("--values")
        .arg(folder.write("values.json", values.to_string()).unwrap());
    Finished::run(helm.env("KUBECONFIG", Cluster::shared().plane.kubeconfig()))
}

fn render(scene: &Scene, values: Value) -> String {
    let rendered = helm(scene, "template", values);
    assert_eq!(rendered.code, Some(0), "{rendered:#?}");
    rendered.stdout
}

/// The chart's objects, as a server-side dry run leaves them.
fn dry_run(scene: &Scene, values: Value) -> Value {
    submit(&["apply", "--dry-run=server", "--validate=strict"], &render(scene, values)).unwrap()
}

fn of_kind<'a>(list: &'a Value, kind: &str) -> Vec<&'a Value> {
    list["items"].as_array().unwrap().iter().filter(|item| item["kind"] == kind).collect()
}

#[test]
fn the_chart_passes_a_dry_run_and_its_pod_the_restricted_level() {
    let scene = Scene::shared();
    scene.define(Kind::namespaced("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors"));
    let restricted = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    scene.patch(NAMESPACE, scene.namespace(), restricted);
    let everything = json!({
        "shards": 3,
        "configFrom": "file",
        "sidecar": {"image": "registry.example/reconciler:v1"},
        "serviceMonitor": {"enabled": true, "labels": {"team": "a"}},
        "registry": {"credentialsSecret": "pull", "caConfigMap": "ca", "plainHttp": ["registry.example:5000"]},
        "rbac": {"pluginConfigMaps": ["plugins"], "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]},
        "podLabels": {"team": "a"},
        "podAnnotations": {"note": "b"},
        "nodeSelector": {"pool": "c"},
        "extraEnv": [{"name": "RUST_LOG", "value": "debug"}],
        "extraVolumes": [{"name": "token", "secret": {"secretName": "token"}}],
        "extraVolumeMounts": [{"name": "token", "mountPath": "/token"}],
    });
    for (values, counts) in [(json!({}), [1, 1, 0]), (everything, [3, 3, 1])] {
        let list = dry_run(&scene, values);
        assert_eq!(
            ["Deployment", "PodDisruptionBudget", "ServiceMonitor"].map(|kind| of_kind(&list, kind).len()),
            counts
        );
        let header =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial", "namespace": scene.namespace()}});
        let mut pod = merged(of_kind(&list, "Deployment")[0]["spec"]["template"].clone(), header);
        submit(&["create", "--dry-run=server"], &pod.to_string()).unwrap();
        let context = &mut pod["spec"]["containers"][0]["securityContext"];
        assert_eq!(context["readOnlyRootFilesystem"], true);
        (context["privileged"], context["allowPrivilegeEscalation"]) = (json!(true), json!(true));
        let refusal = submit(&["create", "--dry-run=server"], &pod.to_string()).unwrap_err().to_string();
        assert!(refusal.contains("violates PodSecurity") && refusal.contains("privileged"), "{refusal}");
    }
}

#[test]
fn a_changed_configuration_or_plugin_leaves_the_pods_alone() {
    let scene = Scene::shared();
    let before = dry_run(&scene, json!({}));
    let config = "# {{ not a template }}\nversion: 1\n\n\n";
    let after =
        dry_run(&scene, json!({"config": config, "rbac": {"pluginConfigMaps": ["plugins"], "clusterRules": []}}));
    assert_eq!(of_kind(&after, "ConfigMap")[0]["data"]["rewire.yaml"].as_str().unwrap().trim_end(), config.trim_end());
    assert_eq!(of_kind(&before, "Deployment")[0]["spec"], of_kind(&after, "Deployment")[0]["spec"]);
}

#[test]
fn the_last_good_configuration_is_kept_unless_that_is_turned_off() {
    let scene = Scene::shared();
    for (value, is_on) in [(json!(true), true), (Value::Null, true), (json!(false), false)] {
        let manifests = render(&scene, json!({"keepLastGood": value}));
        assert_eq!(["--keep-last-good", "-state\""].map(|part| manifests.contains(part)), [is_on; 2], "{value}");
    }
}

#[test]
fn an_upgrade_changes_the_number_of_shards_only_while_none_runs() {
    let scene = Scene::shared();
    let steps =
        [("install", 1, 2, 0), ("upgrade", 2, 2, 1), ("upgrade", 1, 0, 0), ("upgrade", 2, 2, 0), ("upgrade", 3, 2, 1)];
    for (command, shards, replicas, code) in steps {
        let done = helm(&scene, command, json!({"shards": shards, "replicas": replicas}));
        assert_eq!((done.code, done.stderr.contains("replicas=0")), (Some(code), code == 1), "{done:#?}");
    }
}

#[test]
fn the_host_runs_with_the_charts_own_arguments_configuration_and_roles() {
    for shards in [1, 2] {
        let (scene, folder) = (Scene::shared(), Scratch::new().unwrap());
        let list = submit(&["apply"], &render(&scene, json!({"shards": shards}))).unwrap();
        let deployment = *of_kind(&list, "Deployment").last().unwrap();
        let (name, pod) = (deployment["metadata"]["name"].as_str().unwrap(), &deployment["spec"]["template"]["spec"]);
        let kubeconfig = kubeconfig_of(scene.namespace(), pod["serviceAccountName"].as_str().unwrap(), &folder);
        let arguments =
            pod["containers"][0]["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap());

        let mut check = rewire();
        let is_shared =
            |flag: &&str| ["--config", "--leader", "--shard", "--keep"].iter().any(|start| flag.starts_with(start));
        check.args(["check", "--cluster", "--deny-warnings"]).args(arguments.clone().filter(is_shared));
        wait_check_passes(check.env("KUBECONFIG", &kubeconfig));

        let on_loopback = arguments.map(|argument| match argument.split_once("-bind-address=") {
            Some((server, _)) => format!("{server}-bind-address=127.0.0.1:0"),
            None => argument.to_owned(),
        });
        let host = Launch::exactly(on_loopback, &kubeconfig)
            .env("POD_NAME", "pod")
            .env("POD_NAMESPACE", scene.namespace())
            .start();
        for probe in ["livenessProbe", "readinessProbe"] {
            host.wait_ready();
            assert_eq!(host.get("health", pod["containers"][0][probe]["httpGet"]["path"].as_str().unwrap()).0, 200);
        }
        host.wait_status("/config/lastGood/savedAt", Value::is_string);
        assert_runs_unrefused(&host);
        assert_eq!(scene.get(LEASE, name)["spec"]["leaseTransitions"], 0);
    }
}
