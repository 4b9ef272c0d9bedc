//! The host inside a Rust program.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use kube_rewire::{Action, Context, Error, Handle, Host, HostError, Key, ReadError, Request};
use parking_lot::Mutex;
use rewire_harness::{Process, Scratch, repository};
use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::objects::labelled;
use rewire_tests::{Cluster, NO_SERVERS, Scene, assert_says, eventually, merged, rewire};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

struct Embedded {
    handle: Handle,
    running: JoinHandle<Result<(), HostError>>,
    runtime: Runtime,
    _folder: Scratch,
}

fn embed<F: Future<Output = Result<Action, Error>> + Send + 'static>(
    config: &Value,
    controller: &str,
    reconcile: impl Fn(Request, Context) -> F + Send + Sync + 'static,
) -> Embedded {
    let (folder, runtime) = (Scratch::new().unwrap(), Runtime::new().unwrap());
    let paths = [
        ("config", folder.write("rewire.yaml", config.to_string()).unwrap()),
        ("kubeconfig", Cluster::shared().plane.kubeconfig()),
        ("cache-dir", folder.path().into()),
    ];
    let flags = paths
        .map(|(flag, path)| format!("--{flag}={}", path.display()))
        .into_iter()
        .chain(NO_SERVERS.map(String::from));
    let host = Host::from_flags(flags).reconciler(controller, reconcile);
    Embedded { handle: host.handle(), running: runtime.spawn(host.run()), runtime, _folder: folder }
}

fn wait_seen(seen: &Mutex<Vec<String>>, count: usize) -> Vec<String> {
    eventually(|| Some(seen.lock().clone()).filter(|seen| seen.len() >= count).ok_or_else(|| format!("{seen:?}")))
}

#[test]
fn a_function_reads_the_caches_survives_its_own_panic_and_takes_generic_events() {
    let scene = Scene::shared();
    scene.create(SECRET, "wanted", labelled("tier", "gold"));
    scene.create(SECRET, "other", labelled("tier", "tin"));
    scene.create(CONFIG_MAP, "map", json!({"data": {"tier": "gold"}}));
    let config = scene.config([json!({"for": scene.watch_with(CONFIG_MAP, json!({"reads": [scene.watch(SECRET)]}))})]);
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let sink = seen.clone();
    let host = embed(&config, "test", move |request, context| {
        let sink = sink.clone();
        async move {
            assert!(request.attempt > 1 || request.causes[0].event != "create", "the first try panics");
            let Some(map) = context.object::<k8s_openapi::api::core::v1::ConfigMap>(&request.key)? else {
                sink.lock().push(format!("{} is absent", request.key));
                return Ok(Action::RequeueAfter(Duration::from_secs(3600)));
            };
            let secrets: Vec<Value> =
                context.find("v1", "Secret").labels(format!("tier={}", map.data.unwrap()["tier"])).all()?;
            assert!(matches!(context.get::<Value>("v1", "Pod", &request.key), Err(ReadError::NotCached(_))));
            let names = Value::from_iter(secrets.iter().map(|secret| secret["metadata"]["name"].clone()));
            sink.lock().push(format!("{} {} {names}", request.causes[0].event, request.attempt));
            Ok(Action::Done)
        }
    });
    host.runtime.block_on(host.handle.ready()).unwrap();
    assert_eq!(wait_seen(&seen, 1), [r#"create 2 ["wanted"]"#]);

    host.handle.trigger("test", "configmap", &Key::new(Some(scene.namespace()), "map").unwrap()).unwrap();
    assert_eq!(wait_seen(&seen, 2)[1], r#"generic 1 ["wanted"]"#);
    host.handle.enqueue("test", &"a/b".parse().unwrap()).unwrap();
    assert_eq!(wait_seen(&seen, 3)[2], "a/b is absent");
    assert_says(&host.handle.sweep("tset").unwrap_err().to_string(), &["tset", "did you mean"]);

    host.handle.shutdown();
    host.runtime.block_on(host.running).unwrap().unwrap();
    assert!(scene.reconciler.calls().is_empty(), "the function stands in for the configured reconciler");
}

#[test]
fn a_reconciler_for_no_controller_is_refused() {
    let scene = Scene::shared();
    let host = embed(&scene.config([json!({"for": scene.watch(CONFIG_MAP)})]), "tests", async |_, _| Ok(Action::Done));
    assert!(host.runtime.block_on(host.handle.ready()).is_err());
    let error = host.runtime.block_on(host.running).unwrap().unwrap_err();
    assert_says(&error.to_string(), &["\"tests\"", "did you mean \"test\""]);
    assert_eq!(error.exit_code(), 2);
}

#[test]
fn the_mirror_example_writes_a_copy_and_keeps_it_in_step() {
    let (scene, rewire) = (Scene::shared(), rewire());
    let mut example = Command::new(std::path::Path::new(rewire.get_program()).with_file_name("examples/mirror"));
    example
        .env_clear()
        .envs(rewire.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .env("RUST_LOG", "error");
    example.arg("-c").arg(repository().join("host/examples/mirror.yaml")).args(NO_SERVERS);
    let _running = Process::spawn(example.arg("--kubeconfig").arg(Cluster::shared().plane.kubeconfig())).unwrap();
    let wait_copy = |colour: &str| {
        eventually(|| {
            match Cluster::shared().plane.kubectl([
                "get",
                "configmap/source-copy",
                "-n",
                scene.namespace(),
                "-o",
                "jsonpath={.data.colour}",
            ]) {
                Ok(found) if found == colour => Ok(()),
                other => Err(format!("the copy is {other:?}")),
            }
        });
    };
    scene.create(
        CONFIG_MAP,
        "source",
        merged(labelled("example.com/mirror", "yes"), json!({"data": {"colour": "red"}})),
    );
    wait_copy("red");
    scene.patch(CONFIG_MAP, "source", json!({"data": {"colour": "blue"}}));
    wait_copy("blue");
    scene.delete(CONFIG_MAP, "source-copy");
    wait_copy("blue");
}
