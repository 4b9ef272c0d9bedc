//! A cache that compresses its objects answers as any other does.

use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::objects::{labelled, numbered};
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Proxy, Scene, assert_says, names};
use serde_json::json;

#[test]
fn compressed_objects_are_reconciled_searched_compared_and_relisted_as_they_came() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let all = numbered("map", 30);
    let text = "größer \"quoted\" \u{1f980} ".repeat(50);
    all.iter().for_each(|name| _ = scene.create(CONFIG_MAP, name, json!({"data": {"secret": name, "text": text}})));
    let referrers = json!({
        "mapper": {"plugin": "referenced-by", "settings": {"apiVersion": "v1", "kind": "ConfigMap", "path": "/data/secret"}},
        "reads": [scene.watch(CONFIG_MAP)],
    });
    let controller = json!({
        "for": scene.watch_with(CONFIG_MAP, json!({"predicates": ["labels-changed"]})),
        "watches": [scene.watch_with(SECRET, referrers)],
    });
    let host = scene.launch([controller]).kubeconfig(proxy.kubeconfig()).args(["--compress-above=1"]).ready();
    let calls = scene.reconciler.take(all.len());
    assert_eq!(names(&calls), all);
    calls.iter().for_each(|call| assert_eq!(call.body["object"]["data"], scene.get(CONFIG_MAP, &call.name)["data"]));

    scene.create(SECRET, &all[7], json!({}));
    assert_eq!(names(&scene.reconciler.take(1)), [&all[7]]);

    let _gone = proxy.lose_history(CONFIG_MAP, Fault::Status(410), || {
        scene.patch(CONFIG_MAP, &all[10], json!({"data": {"text": "dropped"}}));
        scene.patch(CONFIG_MAP, &all[11], labelled("edited", "yes"));
        scene.delete(CONFIG_MAP, &all[12]);
    });
    assert_eq!(names(&scene.reconciler.take(2)), all[11..=12]);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_says(
        &host.tell(&["explain", "test", &format!("{}/{}", scene.namespace(), all[10])]),
        &["changed: /data/text"],
    );
}
