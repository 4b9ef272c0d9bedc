//! What the host asks the server for, and what it keeps.

use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::objects::{labelled, numbered};
use rewire_tests::{Cluster, Proxy, Scene, merged, names};
use serde_json::{Value, json};

#[test]
fn only_the_named_namespaces_are_seen() {
    let (scene, second, unnamed) = (Scene::shared(), Cluster::shared().namespace(), Cluster::shared().namespace());
    unnamed.create(CONFIG_MAP, "listed-elsewhere", json!({}));
    second.create(CONFIG_MAP, "listed", json!({}));
    let namespaces = json!({"namespaces": [scene.namespace(), second.namespace()]});
    let _host = scene.run(json!({"for": scene.watch_with(CONFIG_MAP, namespaces)}));
    assert_eq!(scene.reconciler.take(1)[0].body["namespace"], second.namespace());

    unnamed.create(CONFIG_MAP, "watched-elsewhere", json!({}));
    second.create(CONFIG_MAP, "watched", json!({}));
    assert_eq!(names(&scene.reconciler.take(1)), ["watched"]);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
}

#[test]
fn a_watch_without_namespaces_sees_them_all() {
    let (scene, second) = (Scene::shared(), Cluster::shared().namespace());
    let ours = labelled("scene", scene.namespace());
    scene.create(CONFIG_MAP, "listed", ours.clone());
    let selector = json!({"labelSelector": format!("scene={}", scene.namespace())});
    let _host = scene.run(json!({"for": merged(CONFIG_MAP.header(), selector)}));
    second.create(CONFIG_MAP, "watched", ours);
    assert_eq!(names(&scene.reconciler.take(2)), ["listed", "watched"]);
}

#[test]
fn an_object_that_enters_a_label_selector_is_created_and_one_that_leaves_is_deleted() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "outside", labelled("tier", "db"));
    scene.create(CONFIG_MAP, "moving", json!({}));
    let _host = scene.run(json!({"for": scene.watch_with(CONFIG_MAP, json!({"labelSelector": "tier in (web)"}))}));
    for (tier, event) in [("web", "create"), ("db", "delete")] {
        scene.patch(CONFIG_MAP, "moving", labelled("tier", tier));
        let body = scene.reconciler.take(1).remove(0).body;
        assert_eq!((&body["name"], &body["causes"][0]["event"]), (&json!("moving"), &json!(event)));
        assert_eq!(body["object"].is_null(), event == "delete");
    }
}

#[test]
fn a_field_selector_is_applied() {
    let scene = Scene::shared();
    let selector = json!({"fieldSelector": "metadata.name!=hidden"});
    let _host = scene.run(json!({"for": scene.watch_with(CONFIG_MAP, selector)}));
    scene.create(CONFIG_MAP, "hidden", json!({}));
    scene.create(CONFIG_MAP, "shown", json!({}));
    assert_eq!(names(&scene.settle(CONFIG_MAP)), ["shown"]);
}

/// What is cached of a ConfigMap that is listed and of one that is created later, under these keys of a watch.
fn cached(keys: Value) -> (Vec<Value>, Proxy) {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let fields = merged(labelled("tier", "web"), json!({"data": {"large": "…", "small": "."}}));
    scene.create(CONFIG_MAP, "listed", fields.clone());
    let controller = json!({"for": scene.watch_with(CONFIG_MAP, keys)});
    let _host = scene.launch([controller]).kubeconfig(proxy.kubeconfig()).ready();
    scene.create(CONFIG_MAP, "watched", fields);
    (scene.reconciler.take(2).iter().map(|call| call.body["object"].clone()).collect(), proxy)
}

#[test]
fn metadata_only_fetches_no_data_and_keeps_the_kind() {
    let (objects, proxy) = cached(json!({"metadataOnly": true}));
    for object in objects {
        assert_eq!(object.get("data"), None);
        assert_eq!(object["metadata"]["labels"]["tier"], "web");
        assert_eq!((&object["apiVersion"], &object["kind"]), (&json!("v1"), &json!("ConfigMap")));
    }
    for request in proxy.wait_requests(2, |request| request.concerns(CONFIG_MAP)) {
        assert!(request.accept.contains("as=PartialObjectMetadata"), "{request:?}");
    }
}

#[test]
fn drop_removes_its_paths_in_place_of_the_managed_fields() {
    for object in cached(json!({"drop": ["/data/large"]})).0 {
        assert_eq!(object["data"], json!({"small": "."}));
        assert!(object["metadata"]["managedFields"].is_array(), "{object}");
    }
}

#[test]
fn watches_and_reads_that_ask_for_the_same_share_one_list_and_one_watch() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let reading = scene.watch_with(SECRET, json!({"reads": [scene.watch(CONFIG_MAP)]}));
    let selective = scene.watch_with(SECRET, json!({"labelSelector": "tier=web"}));
    let controllers = [
        json!({"name": "first", "for": scene.watch(CONFIG_MAP)}),
        json!({"name": "second", "for": scene.watch(CONFIG_MAP)}),
        json!({"name": "reading", "for": reading}),
        json!({"name": "selective", "for": selective, "owns": [scene.watch(CONFIG_MAP)]}),
    ];
    let _host = scene.launch(controllers).kubeconfig(proxy.kubeconfig()).ready();
    scene.create(CONFIG_MAP, "shared", json!({}));
    let calls = scene.reconciler.take(2);
    assert_ne!(calls[0].body["controller"], calls[1].body["controller"]);

    proxy.wait_open_watches(SECRET, 2);
    for (kind, informers) in [(CONFIG_MAP, 1), (SECRET, 2)] {
        assert_eq!(proxy.requests(|request| request.lists(kind)).len(), informers, "lists of {}", kind.name);
        assert_eq!(proxy.requests(|request| request.watches(kind)).len(), informers, "watches of {}", kind.name);
    }
}

#[test]
fn a_list_is_read_page_by_page_and_the_watch_asks_for_bookmarks() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let objects = numbered("object", 25);
    scene.create_all(CONFIG_MAP, &objects, &json!({}));
    proxy.set_page_size(10);
    let _host = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(proxy.kubeconfig()).ready();

    assert_eq!(names(&scene.reconciler.take(25)), objects);
    let pages: Vec<_> =
        proxy.requests(|request| request.lists(CONFIG_MAP)).iter().map(|request| request.page).collect();
    assert_eq!(pages, [1, 2, 3]);
    assert_eq!(proxy.wait_requests(1, |request| request.watches(CONFIG_MAP))[0].query["allowWatchBookmarks"], "true");
}

#[test]
fn a_watch_that_times_out_is_resumed_without_a_list() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let launch = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(proxy.kubeconfig());
    let _host = launch.args(["--watch-timeout=1s"]).ready();
    scene.settle(CONFIG_MAP);
    proxy.wait_requests(3, |request| request.watches(CONFIG_MAP));
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_eq!(proxy.requests(|request| request.lists(CONFIG_MAP)).len(), 1);
}
