//! Who writes: a Rust reconciler through its `Context`, and the host as a ServiceAccount with what `rbac` prints.

use kube_rewire::{Action, Host};
use rewire_harness::Scratch;
use rewire_tests::kinds::*;
use rewire_tests::{Cluster, Finished, NO_SERVERS, assert_says, eventually, rewire};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Family, map, wait_gone, wait_maps, wait_object};
use crate::permissions::{kubeconfig_on, wait_check_passes};

#[test]
fn a_rust_reconciler_returns_its_children_and_its_status_through_its_context() {
    let (family, folder, runtime) = (Family::new(), Scratch::new().unwrap(), Runtime::new().unwrap());
    let config = folder.write("rewire.yaml", family.config([family.controller(json!({}))]).to_string()).unwrap();
    let flags = [
        format!("--config={}", config.display()),
        format!("--kubeconfig={}", Cluster::collecting().plane.kubeconfig().display()),
        format!("--cache-dir={}", rewire_tests::plugin_cache().display()),
        format!("--state-configmap={}", family.namespace()),
    ];
    let host = Host::from_flags(flags.into_iter().chain(NO_SERVERS.map(String::from))).reconciler(
        "test",
        async |request, context| {
            let parent = context.object::<Value>(&request.key)?.unwrap_or_default();
            let names: Vec<String> = serde_json::from_value(parent["spec"]["names"].clone())?;
            context.children(names.iter().map(|name| map(name)))?;
            context.status(json!({"count": names.len()}))?;
            Ok(Action::Done)
        },
    );
    runtime.spawn(host.run());
    family.create(WIDGET, "p", json!({"spec": {"names": ["a", "b"]}}));
    wait_maps(&family, &["a", "b"]);
    family.patch(WIDGET, "p", json!({"spec": {"names": ["b"]}}));
    wait_object(&family, WIDGET, "p", |parent| parent["status"]["count"] == 1);
    wait_maps(&family, &["b"]);
}

#[test]
fn the_host_writes_as_the_service_account_and_needs_just_what_rbac_prints() {
    let (family, folder, plane) = (Family::new(), Scratch::new().unwrap(), &Cluster::collecting().plane);
    let namespace = family.namespace();
    let config = family.config([family.controller(json!({"serviceAccount": format!("{namespace}/writer")}))]);
    let file = folder.write("rewire.yaml", config.to_string()).unwrap();
    let mut rbac = rewire();
    rbac.args(["rbac", "--namespace", namespace, "--service-account=host", "-c"]).arg(&file);
    let roles = folder.write("roles.yaml", Finished::run(rbac.env("KUBECONFIG", plane.kubeconfig())).stdout).unwrap();
    plane.kubectl(["create", "--filename", roles.to_str().unwrap()]).unwrap();
    family.create(SERVICE_ACCOUNT, "host", json!({}));
    let kubeconfig = kubeconfig_on(Cluster::collecting(), namespace, "host", &folder);
    let mut check = rewire();
    check.args(["check", "--cluster", "-c"]).arg(&file).arg("--kubeconfig").arg(&kubeconfig);
    wait_check_passes(&mut check);
    let own = family.get(ROLE, &format!("{namespace}-host"))["rules"].to_string();
    assert!(own.contains("impersonate") && !own.contains("delete"), "{own}");

    let host =
        family.launch_with(&config).kubeconfig(kubeconfig).args(["--leader-election-namespace", namespace]).ready();
    family.reply("p", json!({"children": [family.far("old")], "status": {"done": true}}));
    wait_object(&family, WIDGET, "p", |parent| parent["status"]["done"] == true);
    family.want("p", [family.far("new")]);
    wait_maps(&family.other, &["new"]);
    family.delete(WIDGET, "p");
    wait_gone(&family, WIDGET, "p");
    assert_eq!(host.status()["controllers"][0]["failures"], 0);

    family.other.delete(ROLE, &format!("{namespace}-host-as-{namespace}-writer"));
    let refusal =
        eventually(|| Some(Finished::run(&mut check)).filter(|it| it.code == Some(1)).ok_or("check passes".into()));
    assert_says(&refusal.stderr, &["writing the children", ":writer may not get or list or create"]);
    family.want("p", [family.far("refused")]);
    family.wait_error(&host, "p", &["forbidden", ":writer"]);
}
