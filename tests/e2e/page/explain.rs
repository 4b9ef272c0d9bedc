//! Questions about keys and objects.

use rewire_tests::Scene;
use rewire_tests::kinds::*;
use rewire_tests::objects::numbered;
use serde_json::json;

use super::{assert_inert, assert_usable, open, read_pages};

#[test]
fn an_answer_outlasts_a_reload_can_be_shared_and_has_a_way_back() {
    let scene = Scene::shared();
    let controller = |name: &str| json!({"name": name, "for": scene.watch(CONFIG_MAP)});
    let host = scene.launch([controller("one"), controller("two")]).ready();
    host.tell(&["enqueue", "two", "a/ran"]);
    let browser = open(&host, "");
    browser.send_keys("#controller", "two");
    browser.wait_value("location.hash.includes('controller=two')", true);
    browser.enter("#subject", "a/ran");
    browser.wait_text("#answer", &["a/ran last ran"]);
    let shared = browser.run("return location.href");
    browser.enter("#subject", "a/idle");
    browser.wait_text("#answer", &["a/idle has not run"]);
    browser.reload();
    browser.wait_text("#answer", &["a/idle has not run"]);

    let asked = "['#controller', '#subject'].map((field) => document.querySelector(field)?.value)";
    browser.back();
    browser.wait_text("#answer", &["a/ran last ran"]);
    browser.wait_value(asked, json!(["two", "a/ran"]));
    browser.open("about:blank");
    browser.open(shared.as_str().unwrap());
    browser.wait_text("#answer", &["a/ran last ran"]);
    browser.wait_value(asked, json!(["two", "a/ran"]));
    assert_inert(&browser);

    browser.open(&format!("{}/#view=constructor&controller=gone&key=a&runs=-1", host.url("admin")));
    browser.wait_text("#explain [role=alert]", &["gone"]);
}

#[test]
fn a_short_name_finds_the_object_and_each_of_its_keys_shows_its_next_run() {
    let scene = Scene::shared();
    let mapper = json!({"plugin": "field-ref", "settings": {"path": "/data/*"}});
    let watch = scene.watch_with(CONFIG_MAP, json!({"mapper": mapper}));
    let host = scene.run(json!({"for": scene.watch(WIDGET), "watches": [watch]}));
    let names = numbered("key", 25);
    scene.create(
        CONFIG_MAP,
        "web",
        json!({"data": serde_json::Map::from_iter(names.iter().map(|name| (name.clone(), json!(name))))}),
    );
    let browser = open(&host, "");
    browser.send_keys("#mode", "Object");
    browser.enter("#subject", "cm/web");
    let object = format!("{}/web", scene.namespace());
    browser.wait_text("#answer", &[&format!("ConfigMap {object}"), "gave 25 keys", "key-00000 next ran at"]);
    browser.wait_text("#answer .command", &[&format!("rewire trigger test configmap {object} --admin")]);
    assert_usable(&browser, "object");

    browser.activate("#answer a.more");
    assert_eq!(
        read_pages(&browser, "requests", ".request a"),
        Vec::from_iter(names.iter().map(|name| format!("{}/{name}", scene.namespace())))
    );
    assert_inert(&browser);
}

#[test]
fn a_name_that_two_namespaces_have_is_a_choice() {
    let scene = Scene::shared();
    let other = Scene::shared();
    let watch = scene.watch_with(CONFIG_MAP, json!({"namespaces": [scene.namespace(), other.namespace()]}));
    for scene in [&scene, &other] {
        scene.create(CONFIG_MAP, "web", json!({}));
    }
    let host = scene.run(json!({"for": watch}));
    let browser = open(&host, "object=configmaps/web");
    browser.wait_text("#answer", &["2 namespaces have one of this name"]);
    browser.activate(&format!("#answer a[href$='/{}/web']", other.namespace()));
    browser.wait_text("#answer", &[&format!("ConfigMap {}/web", other.namespace()), "gave 1 key"]);
}
