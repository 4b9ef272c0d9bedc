//! What a run says that it wrote.

use rewire_tests::kinds::*;
use rewire_tests::objects::labelled;
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Gate, Proxy, Reply, Scene, merged, names};
use serde_json::{Value, json};

use super::{controller, maps, reader};

/// An entry of `wrote` for an object as the server returned it.
pub fn write_of(object: &Value, more: Value) -> Value {
    let metadata = &object["metadata"];
    let write = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "namespace": metadata["namespace"],
        "name": metadata["name"], "resourceVersion": metadata["resourceVersion"]});
    merged(write, more)
}

#[test]
fn a_run_waits_for_a_lagging_watch_to_show_the_child_that_the_last_one_made() {
    let (scene, proxy, gate) = (Scene::shared(), Proxy::to(Cluster::shared()), Gate::shut());
    let wiring = controller(&scene, json!({"reads": [scene.watch(CONFIG_MAP)]}));
    let _host = scene.launch([wiring]).kubeconfig(proxy.kubeconfig()).ready();
    proxy.wait_open_watches(CONFIG_MAP, 1);
    let lag = proxy.inject(Fault::Hold, |request| request.watches(CONFIG_MAP));
    proxy.cut_watches(CONFIG_MAP);
    proxy.wait_open_watches(CONFIG_MAP, 0);
    let child = scene.create(CONFIG_MAP, "child-x7k2p", json!({}));
    let reply = json!({"error": "try again", "wrote": [write_of(&child, json!({"created": true}))]});
    let (first, children) = (Reply::json(reply).behind(&gate), maps(&scene, ""));
    scene
        .reconciler
        .script(move |call| if call.earlier == 0 { first.clone() } else { Reply::done() }.reading([children.clone()]));
    assert_eq!(reader(&scene, "parent", &[]).answers[0].1["items"], json!([]));
    gate.open();

    // The host has asked the server twice by now, and other keys have not been kept waiting.
    proxy.wait_requests(2, |request| request.query.get("fieldSelector").is_some_and(|it| it.contains("child")));
    assert!(scene.settle(WIDGET).is_empty());
    drop(lag);
    let second = scene.reconciler.wait_for("parent", 2).remove(1);
    assert_eq!(second.answers[0].1["items"][0]["metadata"]["name"], "child-x7k2p");
}

#[test]
fn a_write_outside_the_selector_stalls_nothing() {
    let scene = Scene::shared();
    let selected = scene.watch_with(CONFIG_MAP, json!({"labelSelector": "tier=web"}));
    let _host = scene.run(controller(&scene, json!({"reads": [selected]})));
    let outside = scene.create(CONFIG_MAP, "a", labelled("tier", "db"));
    let reply = Reply::json(json!({"requeueAfter": "1ms", "wrote": [write_of(&outside, json!({"created": true}))]}));
    scene.reconciler.script(move |call| if call.earlier == 0 { reply.clone() } else { Reply::done() });
    scene.create(WIDGET, "w", json!({}));
    scene.reconciler.wait_for("w", 2);
}

#[test]
fn only_the_exact_step_of_a_runs_own_write_is_ignored() {
    let scene = Scene::shared();
    let api = scene.within(scene.namespace());
    scene.reconciler.script(move |call| {
        if call.earlier > 0 || call.name.starts_with("marker") {
            return Reply::done();
        }
        let patch =
            |step: u8| tokio::task::block_in_place(|| api.patch(WIDGET, &call.name, json!({"spec": {"step": step}})));
        let previous = call.body["object"]["metadata"]["resourceVersion"].clone();
        let more = if call.name == "vague" { json!({}) } else { json!({"previousResourceVersion": previous}) };
        if call.name == "overtaken" {
            patch(1);
        }
        Reply::json(json!({"wrote": [write_of(&patch(2), more)]}))
    });
    let host = scene.run(controller(&scene, json!({"ignoreOwnWrites": true})));
    for name in ["exact", "vague", "overtaken"] {
        scene.create(WIDGET, name, json!({}));
    }
    ["vague", "overtaken"].iter().for_each(|name| drop(scene.reconciler.wait_for(name, 2)));
    let calls = scene.settle(WIDGET);
    assert_eq!(names(&calls).iter().filter(|name| **name == "exact").count(), 1);
    let metrics = host.get("metrics", "/metrics").1;
    assert!(metrics.contains("rewire_ignored_reruns_total{controller=\"test\"} 1\n"), "{metrics}");
}
