//! When the server can no longer say what happened, a list must.

use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::objects::{labelled, numbered, owned_by};
use rewire_tests::proxy::{Fault, Request};
use rewire_tests::{Call, Cluster, Host, Proxy, Scene, names};
use serde_json::{Value, json};

/// Owners that each have one ConfigMap of their own name, and a host that has run them and watches through a proxy.
struct Owners {
    _host: Host,
    proxy: Proxy,
    scene: Scene,
}

impl Owners {
    fn start(owners: &[&str]) -> Self {
        let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
        for name in owners {
            scene.create(CONFIG_MAP, name, owned_by(&scene.create(SECRET, name, json!({}))));
        }
        let controller = json!({"for": scene.watch(SECRET), "owns": [scene.watch(CONFIG_MAP)]});
        let host = scene.launch([controller]).kubeconfig(proxy.kubeconfig()).ready();
        assert_eq!(names(&scene.reconciler.take(owners.len())), owners);
        Self { _host: host, proxy, scene }
    }

    /// The next `count` calls, and any more that come before a marker that is sent after them.
    fn woken(&self, count: usize) -> Vec<Call> {
        let mut calls = self.scene.reconciler.take(count);
        let owner = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "marker", "uid": "marker"}});
        self.scene.create(CONFIG_MAP, "marker", owned_by(&owner));
        calls.extend(self.scene.reconciler.take_before("marker"));
        calls
    }
}

/// A page of the objects themselves. A slow server makes the host check its cache too, and that is no relist.
fn is_page(request: &Request) -> bool {
    request.lists(CONFIG_MAP) && !request.is_for_metadata()
}

fn event(call: &Call) -> &Value {
    &call.body["causes"][0]["event"]
}

fn a_missed_delete_wakes_its_owner_alone(gone: Fault) {
    let owners = Owners::start(&["bereft", "calm", "quiet"]);
    let _gone = owners.proxy.lose_history(CONFIG_MAP, gone, || owners.scene.delete(CONFIG_MAP, "bereft"));
    let calls = owners.woken(1);
    assert_eq!(names(&calls), ["bereft"]);
    assert_eq!(event(&calls[0]), "delete");
    assert_eq!(owners.proxy.requests(|request| is_page(request) && request.page == 1).len(), 2);
}

#[test]
fn a_410_in_the_stream_leads_to_a_relist_that_finds_a_delete() {
    a_missed_delete_wakes_its_owner_alone(Fault::InStream(410));
}

#[test]
fn a_410_as_the_http_status_leads_to_a_relist_that_finds_a_delete() {
    a_missed_delete_wakes_its_owner_alone(Fault::Status(410));
}

#[test]
fn an_object_recreated_under_another_owner_wakes_both() {
    let owners = Owners::start(&["calm", "new", "old"]);
    let _gone = owners.proxy.lose_history(CONFIG_MAP, Fault::InStream(410), || {
        owners.scene.delete(CONFIG_MAP, "old");
        owners.scene.create(CONFIG_MAP, "old", owned_by(&owners.scene.get(SECRET, "new")));
    });
    let calls = owners.woken(2);
    let story: Vec<_> = calls.iter().map(|call| (call.name.as_str(), event(call).as_str().unwrap())).collect();
    assert_eq!(story, [("old", "delete"), ("new", "create")]);
}

fn a_broken_relist_starts_again_and_deletes_nothing(third_page: Fault) {
    let all = numbered("owner", 8);
    let owners = Owners::start(&Vec::from_iter(all.iter().map(String::as_str)));
    let (proxy, last) = (&owners.proxy, all[7].as_str());
    proxy.set_page_size(2);
    let _broken = proxy.inject_once(third_page, |request| is_page(request) && request.page == 3);
    let _gone = proxy.lose_history(CONFIG_MAP, Fault::InStream(410), || {
        owners.scene.patch(CONFIG_MAP, last, labelled("edited", "yes"));
    });

    let calls = owners.woken(1);
    assert_eq!(names(&calls), [last]);
    assert_eq!(event(&calls[0]), "update");
    let pages: Vec<_> = proxy.requests(is_page).iter().map(|request| request.page).collect();
    assert_eq!(pages[..8], [1, 1, 2, 3, 1, 2, 3, 4]);
}

#[test]
fn a_relist_that_fails_on_its_third_page_starts_again() {
    a_broken_relist_starts_again_and_deletes_nothing(Fault::Status(500));
}

#[test]
fn a_relist_whose_continue_token_expires_starts_again() {
    a_broken_relist_starts_again_and_deletes_nothing(Fault::Status(410));
}

#[test]
fn after_etcd_is_restored_the_next_edit_and_all_that_was_undone_are_reconciled() {
    let mut cluster = Cluster::private();
    let scene = Scene::on(&cluster);
    let at_first = ["edited-later", "revived", "reverted", "untouched"].map(str::to_owned);
    scene.create_all(CONFIG_MAP, &at_first, &json!({}));
    let snapshot = cluster.plane.snapshot().unwrap();

    let _host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    scene.reconciler.take(4);
    // Far more writes than a restart makes, so that the restored server stays behind the host.
    scene.create_all(SECRET, &numbered("filler", 200), &json!({}));
    scene.delete(CONFIG_MAP, "revived");
    scene.patch(CONFIG_MAP, "reverted", labelled("edited", "yes"));
    scene.create(CONFIG_MAP, "vanished", json!({}));
    assert_eq!(names(&scene.reconciler.take(3)), ["reverted", "revived", "vanished"]);

    cluster.plane.restore(&snapshot).unwrap();
    scene.patch(CONFIG_MAP, "edited-later", labelled("edited", "yes"));
    let mut calls = scene.reconciler.take(4);
    calls.extend(scene.settle(CONFIG_MAP));
    assert_eq!(names(&calls), ["edited-later", "reverted", "revived", "vanished"]);
    let object = |name: &str| &calls.iter().find(|call| call.name == name).unwrap().body["object"];
    assert!(object("vanished").is_null() && object("revived").is_object());
    assert_eq!(object("reverted")["metadata"].get("labels"), None);
}
