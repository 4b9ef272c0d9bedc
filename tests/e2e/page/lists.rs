//! Long lists, a page at a time.

use rewire_tests::kinds::*;
use rewire_tests::objects::{labelled, numbered};
use rewire_tests::{Reply, Scene, assert_says};
use serde_json::{Value, json};

use super::{assert_inert, assert_usable, open, read_pages};

#[test]
fn every_event_and_every_run_of_a_key_can_be_reached() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch_with(CONFIG_MAP, json!({"predicates": ["labels-changed"]}))}));
    scene.create(CONFIG_MAP, "map", json!({}));
    scene.reconciler.take(1);
    // Both are more than an answer has by default.
    let labels = numbered("label", 22);
    let fields = numbered("field", 52);
    for label in &labels {
        scene.patch(CONFIG_MAP, "map", labelled(label, "yes"));
        scene.reconciler.take(1);
    }
    for field in &fields {
        scene.patch(CONFIG_MAP, "map", json!({"data": {field: "yes"}}));
    }
    let key = format!("{}/map", scene.namespace());
    let browser = open(&host, &format!("key={key}"));
    browser.wait_text("#answer", &["did not wake it (52)", "Runs (23)"]);
    let assert_all = |texts: Vec<String>, names: &[String]| {
        texts.iter().zip(names[1..].iter().rev()).for_each(|(text, name)| assert_says(text, &[name]));
        texts.len()
    };
    assert_eq!(assert_all(read_pages(&browser, "missed", ".missed li"), &fields), 52);
    assert_eq!(assert_all(read_pages(&browser, "runs", ".runs li"), &labels), 23);
    browser.reload();
    browser.wait_text("#answer", &["51–52 of 52", "21–23 of 23"]);
    assert_eq!(host.ask(&["explain", "test", &key, "--offset=20"]).json()[0]["runs"].as_array().unwrap().len(), 3);

    browser.activate(".runs a.object");
    assert_eq!(assert_all(read_pages(&browser, "events", "#answer li"), &fields), 75);
    assert_inert(&browser);
}

#[test]
fn every_difference_of_a_shadow_can_be_reached() {
    let scene = Scene::shared();
    let mut doorbell = scene.doorbell();
    doorbell["shadow"] = json!({"mapper": "self"});
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "watches": [doorbell]}));
    let names = numbered("key", 103);
    scene.wake(&names);
    let browser = open(&host, "view=shadows");
    browser.wait_text("#shadows", &["promoting would lose these (103)"]);
    assert_usable(&browser, "shadows");
    let keys = Vec::from_iter(names.iter().map(|name| format!("{}/{name}", scene.namespace())));
    assert_eq!(read_pages(&browser, "keys", "li.lost a.key"), keys);
    assert_eq!(
        host.ask(&["shadow", "--offset=100"]).json()[0]["shadows"][0]["onlyLive"]["examples"][2]["key"],
        keys[102]
    );
    assert_inert(&browser);
}

#[test]
fn the_page_and_the_command_list_every_failing_key_until_it_succeeds() {
    let scene = Scene::shared();
    scene.reconciler.script(|call| Reply::json(json!({"error": format!("no database for {}", call.name)})));
    let host =
        scene.run(json!({"for": scene.watch(CONFIG_MAP), "workers": 4, "backoff": {"initial": "1h", "max": "9h"}}));
    let enqueue = |keys: &[String]| {
        host.tell(&Vec::from_iter(["enqueue", "test"].into_iter().chain(keys.iter().map(String::as_str))))
    };
    let keys = numbered("key", 1001);
    enqueue(&keys[..300]);
    let browser = open(&host, "");
    browser.wait_text("#banners", &["test has 300 failing keys"]);
    enqueue(&keys[..1]);
    browser.activate("#banners a");
    browser.wait_text("#queue li", &["key-00000", "no database for key-00000", "2 attempts", "next retry in"]);
    assert_usable(&browser, "failing");
    assert_eq!(read_pages(&browser, "keys", "#queue li a.key"), keys[..300]);

    // The command asks for 1,000 at a time.
    enqueue(&keys[300..]);
    let listed = host.wait_answer(&["queue", "test", "--failing"], |it| it["failingCount"] == 1001);
    assert_eq!(Value::from_iter(listed["failing"].as_array().unwrap().iter().map(|it| it["key"].clone())), json!(keys));
    let words = ["1001 failing keys", "ATTEMPTS", "NEXT RETRY", "no database for key-01000"];
    assert_says(&host.tell(&["queue", "test", "--failing"]), &words);
    assert_says(&host.tell(&["queue", "test", "--failing", "--offset=7", "--limit=1"]), &["key-00007", "1000 more"]);
    assert_says(&host.tell(&["queue", "test"]), &["1001 failing keys; see --failing"]);
    host.ask(&["queue", "tset", "--failing"]).assert_refused(&["tset"]);

    scene.reconciler.script(|_| Reply::done());
    enqueue(&keys[1..]);
    browser.wait_text("#queue", &["Failing 1\n", "The list has only 1 now"]);
    browser.activate("#queue .pager .first");
    browser.wait_text("#queue li", &["key-00000"]);
    assert_inert(&browser);
}
