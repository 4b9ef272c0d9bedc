//! The web page, in a real browser. One browser serves all of it, because a start costs seconds.

use rewire_tests::kinds::{BINDING, CONFIG_MAP, DECISION, PLACEMENT, POLICY, POLICY_SET};
use rewire_tests::objects::{binding, decision, labelled, numbered, policy, policy_set};
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Browser, Cluster, Launch, Reply, Scene, eventually};
use serde_json::{Value, json};

/// The lowest contrast of any text with its background, as WCAG computes it.
const CONTRAST: &str = "
    const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((c) => c / 255)
        .map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4).reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0);
    const behind = (e) => { const c = getComputedStyle(e).backgroundColor; return c === 'rgba(0, 0, 0, 0)' ? behind(e.parentElement) : c; };
    const texts = [...document.querySelectorAll('body *')].filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim()));
    return Math.min(...texts.map((e) => {
        const [a, b] = [getComputedStyle(e)[e instanceof SVGElement ? 'fill' : 'color'], behind(e)].map((c) => luminance(c) + 0.05);
        return Math.max(a / b, b / a);
    }));";

#[test]
fn the_page_works_in_a_browser() {
    let browser = Browser::start();
    it_shows_rates_drops_the_queue_a_story_and_a_shadow(&browser);
    names_and_messages_stay_text(&browser);
    fifty_watches_do_not_overlap_and_can_be_filtered(&browser);
    assert_eq!(browser.errors(), [Value::Null; 0]);
    it_asks_for_a_token_and_says_so_when_nothing_runs_or_the_host_is_gone(&browser);
}

fn it_shows_rates_drops_the_queue_a_story_and_a_shadow(browser: &Browser) {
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
    browser.open(&host.url("admin"));
    browser.wait_text("#wiring", &["PlacementBinding", "4 objects", "policyset", "0 dropped"]);

    scene.patch(POLICY, "network-rules", labelled("team", "edge"));
    let mut round = 0;
    eventually(|| {
        round += 1;
        scene.patch(POLICY_SET, "baseline", policy_set([&policies[0], &policies[1], &format!("trial-{}", round % 2)]));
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
    browser.wait_text("#wiring", &["1 dropped"]);
    browser.wait_text("#queue", &["Hottest", "audit-logs"]);
    browser.wait_text("#shadows", &["PROMOTING WOULD LOSE", "disk-encryption", "policyset-diff gave"]);
    browser.enter("#subject", &format!("{}/network-rules", scene.namespace()));
    browser.wait_text(
        "#story",
        &["Dropped by", "generation-changed", "/metadata/labels/team", "success", "since the host started"],
    );
    let backgrounds = ["light", "dark"].map(|scheme| {
        browser.prefer(scheme);
        browser.screenshot(scheme);
        assert!(browser.run(CONTRAST).as_f64().unwrap() >= 4.5, "{scheme}: {}", browser.run(CONTRAST));
        browser.run("return getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);
    browser.prefer("light");

    browser.run("document.querySelector('#queue button.key').click()");
    browser.wait_text("#story", &["sets saw the update of PolicySet"]);
    let origins = browser.run(
        "return [...new Set(performance.getEntriesByType('resource').map((entry) => new URL(entry.name).origin))]",
    );
    assert_eq!(origins, json!([host.url("admin")]));
    browser.open("about:blank");
}

fn names_and_messages_stay_text(browser: &Browser) {
    const MARKUP: &str = "<img src=x onerror=\"document.title='run'\">";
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
    browser.open(&host.url("admin"));
    ["#wiring", "#queue table", "#shadows ul"].iter().for_each(|part| drop(browser.wait_text(part, &[MARKUP])));
    browser.wait_text("#banners", &["rejected", "<img src=x"]);
    browser.run("document.querySelector('#queue button.key').click()");
    browser.wait_text("#story p.bad", &[MARKUP]);
    assert_eq!(browser.run("return [document.images.length, document.title]"), json!([0, "rewire"]));
    browser.open("about:blank");
}

fn fifty_watches_do_not_overlap_and_can_be_filtered(browser: &Browser) {
    let scene = Scene::shared();
    let watch = |name: &String| {
        scene.watch_with(CONFIG_MAP, json!({"name": name, "mapper": "self", "predicates": ["labels-changed"]}))
    };
    let mut names = numbered("watch", 49);
    names[1] = "a-very-long-name-".repeat(12);
    let host = scene.run(json!({"for": scene.watch(POLICY), "watches": Value::from_iter(names.iter().map(watch))}));
    browser.open(&host.url("admin"));
    browser.wait_text("#wiring", &["watch-00048", "ev/s"]);
    browser.screenshot("fifty");
    let layout = browser.run(
        "const boxes = [...document.querySelectorAll('.node')].map((node) => node.getBoundingClientRect());
         const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
         return [boxes.length, boxes.some((a) => boxes.some((b) => meet(a, b))), document.documentElement.scrollWidth > innerWidth]",
    );
    assert_eq!(layout, json!([53, false, false]));
    browser.enter("#filter", "00007");
    assert_eq!(browser.run("return document.querySelectorAll('.node.watch').length"), 1);
    browser.open("about:blank");
}

fn it_asks_for_a_token_and_says_so_when_nothing_runs_or_the_host_is_gone(browser: &Browser) {
    let launch = Launch::from_source("configmap://default/absent/rewire.yaml", &Cluster::shared().plane.kubeconfig());
    let host = launch.env("REWIRE_ADMIN_TOKEN", "sesame").start();
    browser.open(&host.url("admin"));
    browser.wait_text("#banners", &["admin token"]);
    browser.enter("#token", "sesame");
    browser.wait_text("body", &["not ready", "no such ConfigMap", "No controller runs yet", "No watch has a shadow"]);
    browser.screenshot("empty");
    drop(host);
    browser.wait_text("#banners", &["does not answer"]);
}
