//! What the reader does while the page refreshes.

use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::{Scene, eventually};
use serde_json::json;

use super::{assert_inert, open, wait_refreshes};

#[test]
fn the_focus_and_a_click_survive_a_refresh_that_reorders_their_list() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let mut runs = 0;
    let mut run = |key: &str, times: usize| {
        for _ in 0..times {
            runs += 1;
            host.tell(&["enqueue", "test", key]);
            host.wait_status("/controllers/0/reconciles", |count| *count == runs);
        }
    };
    run("first", 2);
    run("second", 1);
    let place = "view=queue&list=hottest";
    let browser = open(&host, place);
    let order = "[...document.querySelectorAll('#queue a.key')].map((link) => link.textContent)";
    browser.wait_value(order, json!(["first", "second"]));
    browser.run("document.querySelector('#queue a.key').focus()");
    browser.tab();
    run("second", 2);
    browser.wait_value(order, json!(["second", "first"]));
    assert_eq!(browser.run("return document.activeElement.matches('a.key[href$=second]')"), true);

    // A banner that comes or goes may move the link while the mouse is on its way.
    eventually(|| {
        browser.press("#queue a.key");
        if browser.run("return document.querySelector('a.key:active')?.textContent") == "second" {
            return Ok(());
        }
        browser.release();
        browser.open(&format!("{}/#{place}", host.url("admin")));
        Err("the press missed the link".to_owned())
    });
    run("first", 2);
    wait_refreshes(&browser);
    browser.release();
    browser.wait_text("#explain .verdict", &["second last ran"]);

    browser.send_keys("#subject", "-half-typed");
    wait_refreshes(&browser);
    assert_eq!(browser.run("return document.activeElement.value"), "second-half-typed");
    assert_inert(&browser);
}

#[test]
fn the_page_says_that_it_is_paused_while_text_is_selected() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let browser = open(&host, "");
    browser.wait_text(".node.informer", &["0 objects"]);
    browser.run("getSelection().selectAllChildren(document.querySelector('.node.informer').lastChild)");
    browser.wait_text("#freshness", &["Paused while text is selected"]);
    scene.create(CONFIG_MAP, "map", json!({}));
    scene.reconciler.take(1);
    wait_refreshes(&browser);
    assert_eq!(browser.run("return getSelection().toString().trim()"), "0 objects");

    browser.run("getSelection().removeAllRanges()");
    browser.wait_text(".node.informer", &["1 object"]);
    browser.wait_text("#freshness", &["Live"]);
}

#[test]
fn an_open_answer_follows_its_key_and_shows_its_age_during_a_pause() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let browser = open(&host, "key=web");
    browser.wait_text("#answer", &["web has not run"]);
    host.tell(&["enqueue", "test", "web"]);
    browser.wait_text("#answer", &["web last ran", "Runs (1)"]);

    browser.activate("#pause");
    browser.wait_text("#freshness", &["Paused", "Resume"]);
    host.tell(&["enqueue", "test", "web"]);
    browser.wait_text("#age", &["As of", " ago"]);
    browser.wait_text("#answer", &["Runs (1)"]);
    browser.activate("#pause");
    browser.wait_text("#answer", &["Runs (2)"]);
}
