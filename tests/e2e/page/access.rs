//! The token, and a host that does not answer.

use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::{Cluster, Launch, Scene};
use rustix::process::Signal;
use serde_json::json;

use super::{assert_usable, open};

#[test]
fn a_wrong_token_is_refused_and_the_page_says_so_when_nothing_runs_or_the_host_is_gone() {
    let launch = Launch::from_source("configmap://default/absent/rewire.yaml", &Cluster::shared().plane.kubeconfig());
    let host = launch.env("REWIRE_ADMIN_TOKEN", "sesame").start();
    let browser = open(&host, "view=shadows");
    assert!(!browser.wait_text("#sign-in", &["admin token"]).contains("refused"));
    browser.enter("#token", "barley");
    browser.wait_text("#sign-in", &["That token was refused. Try again."]);
    browser.enter("#token", "“sesame”");
    browser.wait_text("#sign-in", &["That token was refused.", "curly quote"]);
    assert_usable(&browser, "sign-in");

    browser.enter("#token", "sesame");
    browser.wait_text("body", &["not ready", "no such ConfigMap", "No controller runs yet", "No watch has a shadow"]);
    assert_eq!(
        browser.run("return [document.querySelector('#sign-in'), location.href.includes('sesame')]"),
        json!([null, false])
    );
    drop(host);
    browser.wait_text("#access", &["does not answer"]);
}

#[test]
fn a_frozen_host_is_marked_stale_before_its_request_times_out() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let browser = open(&host, "");
    browser.wait_text("#freshness", &["Live"]);
    browser.run(
        "const access = document.querySelector('#access');
         const note = () => { window.firstAlert ??= access.querySelector('[role=alert]')?.textContent; };
         new MutationObserver(note).observe(access, {childList: true});
         note();",
    );
    host.signal(Signal::STOP);
    // After a timeout, the alert would name it.
    browser.wait_value("window.firstAlert", "The host does not answer, so this page is stale.");
    browser.wait_text("#freshness", &["Stale"]);
    browser.wait_text("#access", &["It shows", " ago"]);
    assert_usable(&browser, "stale");
    host.signal(Signal::CONT);
    browser.wait_text("#freshness", &["Live"]);
}
