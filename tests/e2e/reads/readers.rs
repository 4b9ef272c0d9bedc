//! A change wakes exactly the keys that have read what changed.

use rewire_tests::kinds::*;
use rewire_tests::objects::labelled;
use rewire_tests::{Gate, Reply, Scene, assert_says};
use serde_json::{Value, json};

use super::{add_marker, controller, maps, read_as_told, reader, reads_of, woken};

fn watching_reads(scene: &Scene) -> Value {
    controller(scene, json!({"reads": [scene.watch(CONFIG_MAP)], "watchReads": true}))
}

#[test]
fn an_edit_wakes_the_keys_whose_answers_it_changes() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "a", json!({"data": {"size": "1"}}));
    let host = scene.run(watching_reads(&scene));
    read_as_told(&scene);
    for (name, rest) in [
        ("whole", "/a"),
        ("size", "/a?select=/data/size"),
        ("miss", "/b"),
        ("labelled", "?labelSelector=tier=web&select=/metadata/name"),
        ("owned", "?where=/data/owner=me&select=/data/size"),
    ] {
        reader(&scene, name, &[maps(&scene, rest)]);
    }
    add_marker(&scene);
    let edit = |patch: Value| (scene.patch(CONFIG_MAP, "a", patch), woken(&scene)).1;

    assert_eq!(edit(json!({"data": {"other": "1"}})), ["whole"]);
    assert_eq!(edit(json!({"data": {"size": "2"}})), ["size", "whole"]);
    assert_eq!(edit(labelled("tier", "web")), ["labelled", "whole"]);
    assert_eq!(edit(json!({"data": {"owner": "me"}})), ["owned", "whole"]);
    assert_eq!(edit(json!({"data": {"size": "3"}})), ["owned", "size", "whole"]);
    assert_eq!(edit(labelled("tier", "db")), ["labelled", "whole"]);
    scene.create(CONFIG_MAP, "b", json!({}));
    assert_eq!(woken(&scene), ["miss"]);
    scene.delete(CONFIG_MAP, "a");
    assert_eq!(woken(&scene), ["owned", "size", "whole"]);

    let key = format!("{}/owned", scene.namespace());
    let explained = host.ask(&["explain", "test", &key]).json().remove(0);
    let read = &explained["readSet"]["reads"][0];
    let shown = json!([read["kind"], read["conditions"], read["paths"], read["wokeLastRun"]]);
    assert_eq!(shown, json!(["ConfigMap", ["where=/data/owner=me"], ["/data/size"], true]));
    assert_says(&host.tell(&["explain", "test", &key]), &["where=/data/owner=me", "reads-"]);
}

#[test]
fn a_success_replaces_the_read_set_and_a_failure_adds_to_it() {
    let scene = Scene::shared();
    let _host = scene.run(watching_reads(&scene));
    scene.reconciler.script(|call| {
        let fails = call.body["object"]["spec"]["fails"] == true;
        let reply = if fails { Reply::json(json!({"error": "no", "terminal": true})) } else { Reply::done() };
        reply.reading(reads_of(call))
    });
    add_marker(&scene);
    for (name, fails) in [("fails", true), ("succeeds", false)] {
        reader(&scene, name, &[maps(&scene, "/old")]);
        scene.patch(WIDGET, name, json!({"spec": {"fails": fails, "reads": [maps(&scene, "/new")]}}));
        scene.reconciler.take(1);
    }
    assert!(woken(&scene).is_empty());
    scene.create(CONFIG_MAP, "old", json!({}));
    assert_eq!(woken(&scene), ["fails"]);
    scene.create(CONFIG_MAP, "new", json!({}));
    assert_eq!(woken(&scene), ["fails", "succeeds"]);
}

#[test]
fn a_change_during_a_run_brings_one_more() {
    let (scene, gate) = (Scene::shared(), Gate::shut());
    let host = scene.run(watching_reads(&scene));
    let held = Reply::done().behind(&gate);
    scene.reconciler.script(move |call| held.clone().reading(reads_of(call)));
    reader(&scene, "w", &[maps(&scene, "/a")]);
    scene.create(CONFIG_MAP, "a", json!({}));
    let has_asked = |watch: &Value| watch["kind"] == "ConfigMap" && watch["requests"] == 1;
    host.wait_status("/controllers/0/watches", |watches| watches.as_array().unwrap().iter().any(has_asked));
    gate.open();
    assert_eq!(scene.reconciler.take(1)[0].answers[0].0, 200);
}

#[test]
fn a_predicate_goes_ahead_of_a_written_readers_watch() {
    let scene = Scene::shared();
    let is_loud = json!({"plugin": "cel", "settings": {"expression": "object.metadata.name != 'quiet'"}});
    let watch = scene.watch_with(CONFIG_MAP, json!({"predicates": [is_loud], "mapper": "readers"}));
    let _host = scene.run(controller(&scene, json!({"watches": [watch], "watchReads": true})));
    read_as_told(&scene);
    for name in ["quiet", "loud"] {
        reader(&scene, name, &[maps(&scene, &format!("/{name}"))]);
    }
    add_marker(&scene);
    ["quiet", "loud"].iter().for_each(|name| drop(scene.create(CONFIG_MAP, name, json!({}))));
    assert_eq!(woken(&scene), ["loud"]);
}

#[test]
fn the_reload_that_brings_readers_in_runs_each_key_that_has_no_set() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch(WIDGET)}));
    reader(&scene, "w", &[maps(&scene, "/a")]);
    read_as_told(&scene);
    host.reload(&scene.config([watching_reads(&scene)])).unwrap();
    assert_eq!(scene.reconciler.take(1)[0].answers[0].0, 404);
    scene.create(CONFIG_MAP, "a", json!({}));
    assert_eq!(scene.reconciler.take(1)[0].answers[0].0, 200);
}
