//! Reconcilers that return what should exist, on a cluster whose garbage collector runs.

mod at_rest;
mod budget;
mod components;
mod crashes;
mod deleted_parents;
mod guide;
mod ownership;
mod plan;
mod refusals;
mod writers;

use std::ops::Deref;

use rewire_tests::kinds::*;
use rewire_tests::proxy::Request;
use rewire_tests::{Api, Cluster, Host, Kind, Launch, Proxy, Reply, Scene, eventually, merged};
use serde_json::{Value, json};

const MARK: &str = "kube-rewire/mark";

/// Widgets whose reconciler replies with their own `spec.reply`, and a proxy that sees every request of the host.
struct Family {
    scene: Scene,
    /// A second namespace for children.
    other: Api,
    proxy: Proxy,
}

impl Family {
    fn new() -> Self {
        let cluster = Cluster::collecting();
        let scene = Scene::on(cluster);
        scene.reconciler.script(|call| match &call.body["object"]["spec"]["reply"] {
            Value::Null => Reply::done(),
            reply => Reply::json(reply.clone()),
        });
        Self { scene, other: cluster.namespace(), proxy: Proxy::to(cluster) }
    }

    /// An entry of `children` for both namespaces.
    fn child(&self, kind: Kind) -> Value {
        merged(kind.header(), json!({"namespaces": [self.namespace(), self.other.namespace()]}))
    }

    /// A controller of Widgets whose children are ConfigMaps, unless `keys` say otherwise. Its finalizer is its own.
    fn controller(&self, keys: Value) -> Value {
        let usual =
            json!({"for": self.watch(WIDGET), "children": [self.child(CONFIG_MAP)], "backoff": {"max": "200ms"}});
        merged(usual, keys)
    }

    fn launch_config(&self, config: &Value) -> Launch {
        // The state ConfigMap goes to a namespace whose ConfigMaps no test counts.
        let state =
            ["--leader-election-namespace=default".to_owned(), format!("--leader-election-id={}", self.namespace())];
        self.launch_with(config).kubeconfig(self.proxy.kubeconfig()).args(state)
    }

    fn start(&self, keys: Value) -> Host {
        self.launch_config(&self.config([self.controller(keys)])).ready()
    }

    /// Creates a parent, or gives it another reply.
    fn reply(&self, parent: &str, reply: Value) {
        if self.find(WIDGET, parent).is_none() {
            self.create(WIDGET, parent, json!({"spec": {"reply": reply}}));
        } else {
            let nothing = json!({"children": null, "status": null, "error": null});
            self.patch(WIDGET, parent, json!({"spec": {"reply": merged(nothing, reply)}}));
        }
    }

    fn want(&self, parent: &str, children: impl IntoIterator<Item = Value>) {
        self.reply(parent, json!({"children": Value::from_iter(children)}));
    }

    /// A ConfigMap in the second namespace, which its parent cannot own.
    fn far(&self, name: &str) -> Value {
        merged(map(name), json!({"metadata": {"namespace": self.other.namespace()}}))
    }

    /// The host's writes so far, but for those of its own state.
    fn writes(&self) -> Vec<Request> {
        self.proxy.requests(|request| request.writes() && !request.path.contains("/namespaces/default/"))
    }

    /// Has the key run until it is idle, so that all which it was going to write is written.
    #[track_caller]
    fn run_again(&self, host: &Host, parent: &str) {
        let before = host.status()["controllers"][0]["reconciles"].as_u64();
        host.tell(&["enqueue", "test", &self.key(parent)]);
        host.wait_status("/controllers/0", |it| {
            it["reconciles"].as_u64() > before && it["waiting"] == 0 && it["running"] == 0
        });
    }

    /// Waits until the key's latest run has failed with all of `words`, and gives the error.
    #[track_caller]
    fn wait_error(&self, host: &Host, parent: &str, words: &[&str]) -> String {
        let error = |story: &Value| story["runs"][0]["error"].as_str().unwrap_or_default().to_owned();
        error(&host.wait_answer(&["explain", "test", &self.key(parent)], |it| {
            words.iter().all(|word| error(it).contains(word))
        }))
    }

    fn key(&self, parent: &str) -> String {
        format!("{}/{parent}", self.namespace())
    }
}

impl Deref for Family {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.scene
    }
}

fn map(name: &str) -> Value {
    merged(CONFIG_MAP.header(), json!({"metadata": {"name": name}, "data": {"a": "1"}}))
}

fn maps(api: &Api) -> Vec<String> {
    api.list(CONFIG_MAP).iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn wait_maps(api: &Api, names: &[impl AsRef<str>]) {
    let mut names = Vec::from_iter(names.iter().map(AsRef::as_ref));
    names.sort_unstable();
    eventually(|| match maps(api) {
        found if found == names => Ok(()),
        found => Err(format!("the ConfigMaps are {found:?}, not {names:?}")),
    });
}

/// Waits until the object exists and is as `wanted`, and gives it.
#[track_caller]
fn wait_object(api: &Api, kind: Kind, name: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually(|| match api.find(kind, name) {
        Some(object) if wanted(&object) => Ok(object),
        other => Err(format!("the {} {name} is {:#}", kind.name, other.unwrap_or_default())),
    })
}

#[track_caller]
fn wait_gone(api: &Api, kind: Kind, name: &str) {
    eventually(|| api.find(kind, name).map_or(Ok(()), |object| Err(format!("it is still there: {object:#}"))));
}

fn is_marked(object: &Value) -> bool {
    object["metadata"]["annotations"][MARK].is_string()
}
