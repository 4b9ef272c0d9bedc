//! HTTP reconcilers that read through the host.

mod audit;
mod endpoint;
mod readers;
mod settings;
mod writes;

use rewire_tests::kinds::*;
use rewire_tests::{Call, Reply, Scene, merged, names};
use serde_json::{Value, json};

/// A controller of Widgets that may read the cache.
pub fn controller(scene: &Scene, keys: Value) -> Value {
    let reconciler = merged(scene.reconciler.config(), json!({"http": {"cache": true}}));
    merged(json!({"reconciler": reconciler, "for": scene.watch(WIDGET)}), keys)
}

/// The path of the scene's ConfigMaps, followed by `rest`.
pub fn maps(scene: &Scene, rest: &str) -> String {
    format!("/api/v1/namespaces/{}/configmaps{rest}", scene.namespace())
}

/// The paths that a Widget lists in `spec.reads`.
fn reads_of(call: &Call) -> Vec<String> {
    serde_json::from_value(call.body["object"]["spec"]["reads"].clone()).unwrap_or_default()
}

/// Has each run read what its Widget lists.
pub fn read_as_told(scene: &Scene) {
    scene.reconciler.script(|call| Reply::done().reading(reads_of(call)));
}

/// Creates a Widget that reads these paths, and takes its first call.
#[track_caller]
pub fn reader(scene: &Scene, name: &str, reads: &[String]) -> Call {
    scene.create(WIDGET, name, json!({"spec": {"reads": reads}}));
    let call = scene.reconciler.take(1).remove(0);
    assert_eq!(call.name, name);
    call
}

/// Creates the Widget `marker`, which reads the ConfigMap `bell`.
#[track_caller]
fn add_marker(scene: &Scene) {
    scene.create(CONFIG_MAP, "bell", json!({}));
    scene.create(WIDGET, "marker", json!({"spec": {"reads": [maps(scene, "/bell?select=/data/rung")]}}));
    while scene.reconciler.take(1)[0].answers[0].0 != 200 {}
}

/// The keys that the edits to ConfigMaps so far have run.
#[track_caller]
fn woken(scene: &Scene) -> Vec<String> {
    scene.patch(CONFIG_MAP, "bell", json!({"data": {"rung": scene.fresh_name("ring")}}));
    let mut calls = Vec::new();
    // The bell's own creation may have run the marker once more.
    let rung = scene.get(CONFIG_MAP, "bell")["data"].take();
    while calls.last().is_none_or(|call: &Call| call.name != "marker" || call.answers[0].1["data"] != rung) {
        calls.extend(scene.reconciler.take(1));
    }
    names(&calls).into_iter().filter(|name| *name != "marker").map(str::to_owned).collect()
}
