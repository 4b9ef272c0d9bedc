//! What becomes of the children when their parent goes, and of the parents when their controller does.

use rewire_tests::kinds::*;
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Finished, Reply, assert_says, merged, rewire};
use serde_json::json;

use super::{Family, is_marked, map, maps, wait_gone, wait_maps, wait_object};

fn with_two_children(family: &Family, parent: &str) {
    family.want(parent, [map("near"), family.far("far")]);
    wait_maps(&family.other, &["far"]);
}

#[test]
fn a_deleted_parent_loses_its_children_also_while_its_reconciler_is_broken() {
    let family = Family::new();
    let _host = family.start(json!({"deleteBudget": 0}));
    with_two_children(&family, "p");
    assert_eq!(family.get(WIDGET, "p")["metadata"]["finalizers"], json!(["kube-rewire/finalize-test"]));
    let far = family.other.get(CONFIG_MAP, "far")["metadata"].take();
    assert_eq!(far.get("ownerReferences"), None);
    family.other.create(
        CONFIG_MAP,
        "copy",
        json!({"metadata": {"labels": far["labels"], "annotations": far["annotations"]}}),
    );

    family.reconciler.script(|_| Reply::raw(500, "broken"));
    family.delete(WIDGET, "p");
    wait_gone(&family, WIDGET, "p");
    assert_eq!([maps(&family), maps(&family.other)].concat(), ["copy"]);
}

#[test]
fn a_parent_that_is_made_again_under_its_name_gets_children_of_its_own() {
    let family = Family::new();
    let host = family.start(json!({}));
    family.want("p", [map("a"), map("old")]);
    wait_maps(&family, &["a", "old"]);
    drop(host);
    family.delete(WIDGET, "p");
    family.want("p", [map("a")]);
    let uid = family.get(WIDGET, "p")["metadata"]["uid"].take();

    let _host = family.start(json!({}));
    wait_object(&family, CONFIG_MAP, "a", |child| child["metadata"]["ownerReferences"][0]["uid"] == uid);
    wait_maps(&family, &["a"]);
}

#[test]
fn an_orphaning_delete_leaves_the_children_without_their_marks() {
    let family = Family::new();
    let _host = family.start(json!({}));
    with_two_children(&family, "p");
    family.want("owner", [map("owned")]);
    wait_maps(&family, &["near", "owned"]);
    for parent in ["p", "owner"] {
        family.delete_with(WIDGET, parent, "Orphan");
        wait_gone(&family, WIDGET, parent);
    }
    for (api, name) in [(&**family, "near"), (&**family, "owned"), (&family.other, "far")] {
        wait_object(api, CONFIG_MAP, name, |child| {
            !is_marked(child) && child["metadata"].get("ownerReferences").is_none()
        });
    }
}

#[test]
fn a_deletion_that_the_parents_cache_has_yet_to_see_brings_back_no_child_and_no_owner_reference() {
    let family = Family::new();
    let host = family.start(json!({}));
    family.want("p", [family.far("far")]);
    family.want("owner", [map("owned")]);
    wait_maps(&family.other, &["far"]);
    wait_maps(&family, &["owned"]);
    family.run_again(&host, "p");
    // The watch of the parents that have the finalizer is for metadata, and goes on.
    let _stalled = family.proxy.inject(Fault::Silence, |request| {
        request.concerns(WIDGET) && !request.is_for_metadata() && (request.watches(WIDGET) || request.lists(WIDGET))
    });
    family.proxy.cut_watches(WIDGET);

    family.delete(WIDGET, "p");
    family.delete_with(WIDGET, "owner", "Orphan");
    for parent in ["p", "owner"] {
        wait_gone(&family, WIDGET, parent);
        family.run_again(&host, parent);
    }
    assert!(maps(&family.other).is_empty());
    assert_eq!(family.get(CONFIG_MAP, "owned")["metadata"].get("ownerReferences"), None);
}

#[test]
fn a_parent_goes_after_its_childrens_namespace_has_gone_and_when_no_host_saw_the_delete() {
    let family = Family::new();
    let host = family.start(json!({}));
    with_two_children(&family, "p");
    drop(host);
    family.delete(NAMESPACE, family.other.namespace());
    wait_gone(&family, NAMESPACE, family.other.namespace());
    family.delete_with(WIDGET, "p", "Foreground");

    let _host = family.start(json!({}));
    wait_gone(&family, WIDGET, "p");
    assert!(maps(&family).is_empty());
}

#[test]
fn removing_a_controller_names_its_stranded_parents_and_release_frees_them() {
    let family = Family::new();
    // The command looks at the whole cluster, where other tests have controllers too.
    let name = format!("{} mirror", family.namespace());
    let plain = json!({"for": family.watch(SECRET)});
    let host = family.launch_config(&family.config([plain.clone(), family.controller(json!({"name": name}))])).ready();
    with_two_children(&family, "p");
    let advice = format!("rewire release '{name}'");
    host.reload(&family.config([plain.clone()])).unwrap();
    host.wait_log(&["1 of the kind Widget", &advice]);

    // A host that never ran the controller says so too.
    drop(host);
    let host = family.launch_config(&family.config([plain])).ready();
    host.wait_status("/stranded/0/parents", |parents| parents == 1);
    assert_says(&host.tell(&["status"]), &[&advice]);

    family.delete(WIDGET, "p");
    let kubeconfig = Cluster::collecting().plane.kubeconfig();
    let released = Finished::run(rewire().args(["release", &name, "--kubeconfig"]).arg(kubeconfig));
    assert_eq!(released.code, Some(0), "{released:#?}");
    assert_says(&released.stdout, &[&format!("Released Widget {}", family.key("p"))]);
    wait_gone(&family, WIDGET, "p");
    assert_eq!(maps(&family.other), ["far"]);
}

#[test]
fn the_host_releases_the_parents_of_a_controller_only_once_that_has_no_children() {
    let family = Family::new();
    let host = family.start(json!({}));
    with_two_children(&family, "p");
    host.ask(&["release", "test"]).assert_refused(&["still runs"]);
    host.reload(&family.config([merged(family.controller(json!({})), json!({"children": null}))])).unwrap();
    host.wait_status("/stranded/0/parents", |parents| parents == 1);
    assert_says(&host.tell(&["release", "test"]), &["off 1 parent"]);
    let metadata = family.get(WIDGET, "p")["metadata"].take();
    assert!(
        metadata["finalizers"].as_array().is_none_or(Vec::is_empty)
            && metadata["labels"].as_object().is_none_or(|it| it.is_empty())
    );
}

#[test]
fn a_controller_that_watches_fewer_namespaces_names_and_releases_only_the_parents_that_it_left() {
    let family = Family::new();
    let host = family.start(json!({"for": family.child(WIDGET)}));
    family.want("kept", [family.far("far")]);
    let child = merged(map("near"), json!({"metadata": {"namespace": family.namespace()}}));
    family.other.create(WIDGET, "left", json!({"spec": {"reply": {"children": [child]}}}));
    wait_maps(&family, &["near"]);
    wait_maps(&family.other, &["far"]);

    drop(host);
    let host = family.start(json!({}));
    host.wait_status("/stranded/0/parents", |parents| parents == 1);
    assert_says(&host.tell(&["release", "test"]), &["/left", "off 1 parent"]);
    assert_eq!(family.get(WIDGET, "kept")["metadata"]["finalizers"], json!(["kube-rewire/finalize-test"]));
}
