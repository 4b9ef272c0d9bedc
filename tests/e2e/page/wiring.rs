//! The graph, and the page as a whole.

use rewire_tests::kinds::*;
use rewire_tests::objects::{binding, decision, labelled, numbered, policy, policy_set};
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Gate, Reply, Scene, eventually};
use serde_json::{Value, json};

use super::{MARKUP, assert_inert, assert_usable, open, wait_refreshes};

/// Its screenshot `readme` is the README's picture.
#[test]
fn it_shows_rates_drops_a_story_the_queue_and_a_shadow_also_on_a_phone() {
    let scene = Scene::shared();
    scene.reconciler.script(|call| {
        if call.name == "baseline" { Reply::json(json!({"requeueAfter": "10m"})) } else { Reply::done() }
    });
    let policies = ["audit-logs", "disk-encryption", "image-signing", "network-rules"].map(String::from);
    scene.create_all(POLICY, &policies, &policy());
    scene.create(POLICY_SET, "baseline", policy_set(&policies[..3]));
    scene.create(BINDING, "europe", binding((PLACEMENT, "europe"), &[(POLICY_SET, "baseline")]));
    scene.create(DECISION, "europe-1", decision("europe"));
    let every_policy = json!({"plugin": "field-ref", "settings": {"path": "/spec/policies/*"}});
    let changed = json!({"predicates": ["generation-changed"]});
    let sets = scene.watch_with(
        POLICY_SET,
        json!({"name": "sets", "mapper": every_policy, "shadow": {"mapper": "policyset-diff"}}),
    );
    let decisions = scene.watch_with(
        DECISION,
        json!({"name": "decisions", "mapper": "placement-decision", "reads": [scene.watch(BINDING)]}),
    );
    let subjects = json!({"plugin": "field-ref", "settings": {"path": "/subjects/*/name"}});
    let bindings = scene.watch_with(BINDING, json!({"name": "bindings", "mapper": subjects}));
    let controllers = [
        json!({"name": "policy", "workers": 4, "for": scene.watch_with(POLICY, changed.clone()), "watches": [sets]}),
        json!({"name": "policy-set", "for": scene.watch_with(POLICY_SET, changed), "watches": [decisions, bindings]}),
    ];
    let host = scene.launch(controllers).ready();
    let browser = open(&host, "");
    browser.wait_text("#wiring", &["PlacementBinding", "4 objects", "policyset", "0 dropped"]);

    scene.patch(POLICY, "network-rules", labelled("team", "edge"));
    browser.enter("#subject", &format!("{}/network-rules", scene.namespace()));
    browser.wait_text(
        "#answer",
        &["Dropped by", "generation-changed", "/metadata/labels/team", "success", "since the host started"],
    );
    browser.resize(1440, 580);
    let mut round = 0;
    eventually(|| {
        round += 1;
        scene.patch(POLICY_SET, "baseline", policy_set([&policies[0], &policies[1], &format!("trial-{round}")]));
        scene.patch_status(POLICY_SET, "baseline", json!({"statusMessage": format!("round {round}")}));
        let busy =
            browser.run("return [...document.querySelectorAll('text.busy')].map((label) => label.textContent).join()");
        let busy = busy.as_str().unwrap();
        if busy.contains("ev/s") && busy.contains("keys/s") && round > 15 {
            Ok(())
        } else {
            Err(format!("the busy edges are {busy:?}"))
        }
    });
    browser.screenshot("readme");
    browser.wait_text("#wiring", &["1 dropped"]);
    assert_usable(&browser, "overview");

    browser.activate("#panel a[href*='view=shadows']");
    browser.wait_text("#shadows", &["promoting would lose", "disk-encryption", "policyset-diff gave"]);
    browser.activate("#panel a[href*='view=queue']");
    browser.activate("#queue a[href*='list=hottest']");
    browser.wait_text("#queue table", &["Failed", "audit-logs"]);
    browser.activate("#queue a.key[href$=audit-logs]");
    browser.wait_text("#answer", &["sets saw the update of PolicySet", "rewire enqueue policy"]);
    let origins = browser.run(
        "return [...new Set(performance.getEntriesByType('resource').map((entry) => new URL(entry.name).origin))]",
    );
    assert_eq!(origins, json!([host.url("admin")]));
    assert_inert(&browser);
}

#[test]
fn names_and_messages_stay_text() {
    let scene = Scene::shared();
    scene.reconciler.script(|_| Reply::json(json!({"error": MARKUP, "terminal": true})));
    let watch = scene.watch_with(
        CONFIG_MAP,
        json!({"name": MARKUP, "mapper": unruly(json!({"prefix": MARKUP})), "shadow": {"mapper": "self"}}),
    );
    scene.create(CONFIG_MAP, "map", json!({}));
    let host = scene
        .launch_with(&with_unruly(scene.config([json!({"name": format!("{MARKUP}/?#"), "for": watch})]), json!({})))
        .ready();
    host.offer("rewire.yaml", json!({MARKUP: 1}).to_string()).unwrap_err();
    let browser = open(&host, "view=shadows");
    ["#wiring", "#shadows ul"].iter().for_each(|part| drop(browser.wait_text(part, &[MARKUP])));
    browser.wait_text("#banners", &["rejected", "<img src=x"]);
    browser.activate("#banners a[href*='list=failing']");
    browser.wait_text("#queue li", &[MARKUP, "terminal"]);
    browser.wait_text(
        "#queue .command",
        &["rewire queue '<img src=x onerror=\"document.title='\\''run'\\''\">/?#' --failing"],
    );
    browser.activate("#queue a.key");
    browser.wait_text("#explain li p.bad", &[MARKUP]);
    assert_inert(&browser);
}

#[test]
fn fifty_watches_do_not_overlap_and_can_be_filtered() {
    let scene = Scene::shared();
    let watch = |name: &String| {
        scene.watch_with(CONFIG_MAP, json!({"name": name, "mapper": "self", "predicates": ["labels-changed"]}))
    };
    let mut names = numbered("watch", 49);
    names[1] = "a-very-long-name-".repeat(12);
    let host = scene.run(json!({"for": scene.watch(POLICY), "watches": Value::from_iter(names.iter().map(watch))}));
    let browser = open(&host, "");
    browser.wait_text("#wiring", &["watch-00048", "ev/s"]);
    browser.screenshot("fifty");
    let layout = browser.run(
        "const boxes = [...document.querySelectorAll('.node')].map((node) => node.getBoundingClientRect());
         const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
         return [boxes.length, boxes.some((a) => boxes.some((b) => meet(a, b))), document.documentElement.scrollWidth > innerWidth]",
    );
    assert_eq!(layout, json!([53, false, false]));
    browser.enter("#filter", "00007");
    browser.wait_value("document.querySelectorAll('.node.watch').length", 1);
}

#[test]
fn two_selectors_on_one_kind_are_two_informers() {
    let scene = Scene::shared();
    let watch = |name: &str, selector: &str| {
        scene.watch_with(CONFIG_MAP, json!({"name": name, "mapper": "self", "labelSelector": selector}))
    };
    let watches = [watch("web", "tier=web"), watch("db", "tier=db"), watch("web-again", "tier=web")];
    let host = scene.run(json!({"for": scene.watch(WIDGET), "watches": watches}));
    let browser = open(&host, "");
    browser.wait_text("#wiring", &["web-again"]);
    let namespace = scene.namespace();
    let boxes = ["web", "db"].map(|tier| format!("ConfigMapin {namespace} with tier={tier}0 objects"));
    assert_eq!(browser.texts(".node.informer")[1..], boxes);
}

#[test]
fn the_filter_finds_the_watches_of_a_predicate_and_outlasts_a_reload() {
    let scene = Scene::shared();
    let watch = |name: &str, predicate: Value| {
        scene.watch_with(CONFIG_MAP, json!({"name": name, "mapper": "self", "predicates": [predicate]}))
    };
    let watches = [
        watch("plain", json!("labels-changed")),
        watch("other", json!("annotations-changed")),
        watch("nested", json!({"any": ["annotations-changed", "labels-changed"]})),
    ];
    let host = scene.run(json!({"for": scene.watch(WIDGET), "watches": watches}));
    let browser = open(&host, "");
    let shown = "[...document.querySelectorAll('.node.watch strong')].map((name) => name.textContent)";
    browser.enter("#filter", "Labels-Changed");
    browser.wait_value(shown, json!(["plain", "nested"]));
    browser.reload();
    browser.wait_value(shown, json!(["plain", "nested"]));
    browser.wait_value("document.querySelector('#filter').value", "Labels-Changed");
    browser.enter("#filter", "no-such-plugin");
    browser.wait_text("#wiring", &["No watch matches"]);
}

#[test]
fn after_a_swap_each_count_says_which_version_it_covers() {
    let scene = Scene::shared();
    let config = |predicate: &str| {
        scene.config([
            json!({"for": scene.watch_with(CONFIG_MAP, json!({"predicates": [predicate], "onSwap": "none"}))}),
        ])
    };
    let host = scene.launch_with(&config("labels-changed")).ready();
    let edit = |value: &str| scene.patch(CONFIG_MAP, "map", json!({"data": {"value": value}}));
    scene.create(CONFIG_MAP, "map", json!({}));
    edit("1");
    edit("2");
    let browser = open(&host, "");
    assert!(!browser.wait_text(".node.watch", &["3 events", "2 dropped"]).contains("ersion"));

    host.reload(&config("annotations-changed")).unwrap();
    host.wait_swapped("/controllers/0/watches/0", 1);
    edit("3");
    browser.wait_text(".node.watch", &["4 events in 2 versions", "annotations-changed", "1 dropped by this version"]);
    browser.wait_text(".node.watch .version", &["Version 2, since", "1 event"]);
}

#[test]
fn with_200_watches_and_100_000_keys_a_refresh_is_small_and_typing_draws_nothing() {
    let scene = Scene::shared();
    let gate = Gate::shut();
    scene.reconciler.script(move |_| Reply::done().behind(&gate));
    let watch = |name: &String| scene.watch_with(CONFIG_MAP, json!({"name": name, "mapper": "self"}));
    let watches = Value::from_iter(numbered("watch", 199).iter().map(watch));
    let host = scene.run(json!({"for": scene.watch(WIDGET), "watches": watches}));
    for keys in numbered("key", 100_500).chunks(10_050) {
        host.tell(&Vec::from_iter(["enqueue", "test"].into_iter().chain(keys.iter().map(String::as_str))));
    }
    let browser = open(&host, "view=queue");
    browser.wait_text("#graphs .pager", &["1–50 of 200"]);
    browser.wait_text("#queue .pager", &["1–20 of 100,"]);
    browser.activate("#queue .pager .last");
    browser.wait_text("#queue table", &["key-100499"]);
    browser.activate("#graphs .pager .last");
    browser.wait_text("#wiring", &["watch-00198"]);

    wait_refreshes(&browser);
    let largest = |route: &str| {
        let sizes = format!(
            "performance.getEntriesByType('resource').filter(({{name}}) => name.includes({route:?})).map((it) => it.transferSize)"
        );
        eventually(|| {
            browser.run(&format!("return Math.max(...{sizes})")).as_u64().ok_or(format!("no {route} was asked for"))
        })
    };
    let bytes = largest("/status") + largest("/queue");
    assert!((1..64 << 10).contains(&bytes), "a refresh moves {bytes} bytes");
    assert!(browser.run("return document.querySelectorAll('*').length").as_u64().unwrap() < 1500);

    // A key's handlers run between these two listeners.
    browser.run(
        "const changes = new MutationObserver(() => { window.draws += window.isTyping ? 1 : 0; });
         changes.observe(document.body, {subtree: true, childList: true, characterData: true, attributes: true});
         window.draws = 0;
         addEventListener('input', () => { window.isTyping = true; }, {capture: true});
         addEventListener('input', () => { window.draws += changes.takeRecords().length; window.isTyping = false; });",
    );
    browser.send_keys("#filter", "watch-0");
    wait_refreshes(&browser);
    browser.send_keys("#filter", "0123");
    browser.wait_value(
        "[...document.querySelectorAll('.node.watch strong')].map((name) => name.textContent)",
        json!(["watch-00123"]),
    );
    assert_eq!(browser.run("return [document.activeElement.value, window.draws]"), json!(["watch-00123", 0]));
}
