//! Read sets, the audit and held plans.

use rewire_tests::kinds::*;
use rewire_tests::objects::numbered;
use rewire_tests::{Host, Scene, assert_says, eventually, merged, plugins};
use serde_json::{Value, json};

use super::{MARKUP, assert_inert, assert_usable, open, read_pages};
use crate::reads::{controller, maps, read_as_told, reader};

#[test]
fn a_read_set_shows_what_woke_the_key_and_every_other_read() {
    let scene = Scene::shared();
    let host = scene.run(controller(&scene, json!({"reads": [scene.watch(CONFIG_MAP)], "watchReads": true})));
    read_as_told(&scene);
    let mut reads =
        Vec::from_iter(numbered("map", 11).iter().map(|name| maps(&scene, &format!("/{name}?select=/data/size"))));
    reads.push(maps(&scene, "?labelSelector=tier%3Dweb"));
    reader(&scene, "web", &reads);
    host.wait_status("/controllers/0", |it| it["reconciles"] == 1 && it["running"] == 0);
    scene.create(CONFIG_MAP, "map-00007", json!({"data": {"size": "1"}}));
    let browser = open(&host, &format!("key={}/web", scene.namespace()));
    browser.wait_text("#answer", &["Runs (2)", "Read set (13)"]);
    browser.wait_text(".reads li", &["get ConfigMap", "map-00007", "woke the last run", "/data/size"]);
    assert_usable(&browser, "reads");
    let all = read_pages(&browser, "reads", ".reads li");
    assert_says(&all.concat(), &["list ConfigMap", "labelSelector=tier=web", "map-00010", "get Widget"]);
    assert_inert(&browser);
}

#[test]
fn the_audit_shows_stale_keys_by_cause_and_the_graph_shows_spare_runs() {
    let scene = Scene::shared();
    for name in ["dropped", "mapped"] {
        scene.create(CONFIG_MAP, name, json!({}));
    }
    let predicate = json!({"plugin": "field-changed", "settings": {"paths": ["/data/wakes", "/data/other"]}});
    let mapper = json!({"plugin": "field-ref", "settings": {"path": "/data/wakes"}});
    let watch = scene.watch_with(CONFIG_MAP, json!({"name": "maps", "predicates": [predicate], "mapper": mapper}));
    let host = scene.run(controller(&scene, json!({"watches": [watch], "reads": [scene.watch(SERVICE_ACCOUNT)]})));
    read_as_told(&scene);
    let names = numbered("reader", 11);
    for name in &names {
        reader(&scene, name, &[maps(&scene, "/dropped?select=/data/size")]);
    }
    reader(&scene, "mapped", &[maps(&scene, "/mapped?select=/data/size")]);
    reader(&scene, "blind", &[format!("/api/v1/namespaces/{}/serviceaccounts/a", scene.namespace())]);
    for data in [json!({"wakes": "mapped", "size": "1"}), json!({"other": "1"})] {
        scene.patch(CONFIG_MAP, "mapped", json!({"data": data}));
        scene.reconciler.take(1);
    }
    scene.create(SERVICE_ACCOUNT, "a", json!({}));
    scene.patch(CONFIG_MAP, "dropped", json!({"data": {"size": "1"}}));

    let browser = open(&host, "view=audit");
    browser.wait_text("#audit", &["12 stale keys", "changed at /data/size", "1 (50%)", "rewire audit test --confirm"]);
    let causes = [
        "Changes to a ConfigMap that field-changed dropped on the watch maps11 keys",
        "Changes to a ServiceAccount that no watch sees1 key",
    ];
    assert_eq!(browser.texts(".causes .row"), causes);
    browser.wait_value("[...document.querySelectorAll('text.spare')].at(-1)?.textContent", "50% spare");
    assert_usable(&browser, "audit");

    browser.activate(".causes a");
    browser.wait_text("#audit .stale h3", &["Stale keys (11)"]);
    let keys = Vec::from_iter(names.iter().map(|name| format!("{}/{name}", scene.namespace())));
    assert_eq!(read_pages(&browser, "stale", "#audit a.key"), keys);
    browser.activate("#audit a.key");
    browser.wait_text(".reads li", &["dropped", "changed since"]);
    assert_inert(&browser);
}

/// A controller whose plugin replies with the children that its Widget lists, and may delete two in a minute.
fn with_echo(scene: &Scene, settings: Value) -> Value {
    let children = [scene.watch(CONFIG_MAP), scene.watch(SECRET)];
    let mut config = scene.config([json!({"for": scene.watch(WIDGET), "children": children, "deleteBudget": 2})]);
    config["controllers"][0]["reconciler"] = json!({"plugin": "echo", "settings": settings});
    merged(config, json!({"plugins": {"echo": {"source": plugins::built("echo"), "limits": {"time": "1m"}}}}))
}

/// Starts a host, and waits until it has made a Secret and these ConfigMaps.
fn with_children(scene: &Scene, names: &[String]) -> Host {
    let state =
        ["--leader-election-namespace=default".to_owned(), format!("--leader-election-id={}", scene.namespace())];
    let host = scene.launch_with(&with_echo(scene, json!({}))).args(state).ready();
    let map = |name| merged(CONFIG_MAP.header(), json!({"metadata": {"name": name}, "data": {"page": MARKUP}}));
    let secret = merged(SECRET.header(), json!({"metadata": {"name": "login"}, "data": {"password": "aHVudGVyMg=="}}));
    let children = Value::from_iter(names.iter().map(map).chain([secret]));
    scene.create(WIDGET, "site", json!({"spec": {"reply": {"children": children}}}));
    host.wait_status("/controllers/0/watches", |watches| {
        watches[1]["objects"] == names.len() && watches[2]["objects"] == 1
    });
    host
}

#[test]
fn a_held_version_shows_as_a_diff_with_the_command_that_approves_it() {
    let scene = Scene::shared();
    let host = with_children(&scene, &numbered("page", 5));
    let browser = open(&host, "view=hold");
    browser.wait_text("#hold", &["test holds nothing"]);
    host.replace("rewire.yaml", with_echo(&scene, json!({"rename": "-v2"})).to_string());
    browser.wait_text("#banners", &["test holds 6 deletes"]);
    browser.wait_text("#hold", &["6 deletes held", "that version does not run", "Changes (12)"]);
    browser.wait_text("#hold del", &["- /data", "<img src=x"]);
    browser.wait_text("#hold ins", &["+ /data", "<img src=x"]);
    assert_usable(&browser, "hold");
    let changes = read_pages(&browser, "changes", "#hold li");
    assert!(
        changes[..6].iter().all(|it| it.starts_with("delete"))
            && changes[6..].iter().all(|it| it.starts_with("create")),
        "{changes:#?}"
    );
    assert_eq!(changes.iter().filter(|it| it.contains("Secret") && it.contains("(hidden)")).count(), 2, "{changes:#?}");
    assert!(!host.get("admin", "/v1/controllers/test/hold").1.contains("aHVudGVyMg"));

    let command = browser.texts("#hold .command code").remove(0);
    let (words, admin) = command.strip_prefix("rewire ").unwrap().split_once(" --admin ").unwrap();
    assert_eq!(admin, host.url("admin"));
    assert_says(&host.tell(&Vec::from_iter(words.split(' '))), &["Approved 6 deletes"]);
    browser.wait_text("#hold", &["test holds nothing"]);
    eventually(|| scene.find(SECRET, "login-v2").ok_or("the new version has not run".to_owned()));
    assert_inert(&browser);
}

#[test]
fn deletes_past_the_budget_show_with_what_they_would_lose() {
    let scene = Scene::shared();
    let host = with_children(&scene, &numbered("page", 3));
    scene.patch(WIDGET, "site", json!({"spec": {"reply": {"children": []}}}));
    let browser = open(&host, "");
    browser.activate("#banners a[href*='view=hold']");
    browser.wait_text("#hold", &["4 deletes held", "Its creates and updates go on", "rewire approve test"]);
    browser.wait_text(
        "#hold li",
        &["delete ConfigMap", "page-00000", &format!("for {}/site", scene.namespace()), "- /data"],
    );
    assert_inert(&browser);
}
