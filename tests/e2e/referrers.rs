//! The mappers that search the cache for those who select or name an object: `selected-by`, `all` and `referenced-by`.

use std::process::Command;

use rewire_harness::{Binaries, Scratch};
use rewire_tests::kinds::{CONFIG_MAP, NAMESPACE, SECRET, TENANT, WIDGET};
use rewire_tests::objects::labelled;
use rewire_tests::{Cluster, Finished, Kind, Scene, assert_says, merged, names, rewire};
use serde_json::{Value, json};

/// A referrer that each of a test's events wakes. Its key sorts last, so it marks the end of an event's keys.
const LAST: &str = "zz-last";

/// The keys of a watch whose mapper searches the objects of `read`.
fn searching(plugin: &str, read: &Value, settings: Value) -> Value {
    let settings = merged(json!({"apiVersion": read["apiVersion"], "kind": read["kind"]}), settings);
    json!({"mapper": {"plugin": plugin, "settings": settings}, "reads": [read]})
}

fn expression(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]})
}

fn selector(selector: &Value) -> Value {
    json!({"spec": {"selector": selector}})
}

/// The ConfigMaps that the API server lists for a selector.
fn listed(scene: &Scene, selector: &str, cache: &Scratch) -> Vec<String> {
    let mut kubectl = Command::new(Binaries::get().unwrap().kubectl());
    kubectl.arg("--kubeconfig").arg(Cluster::shared().plane.kubeconfig()).arg("--cache-dir").arg(cache.path());
    kubectl.args(["get", "configmaps", "--output=name", "--namespace", scene.namespace(), "--selector", selector]);
    let list = Finished::run(&mut kubectl);
    assert_eq!(list.code, Some(0), "{list:#?}");
    list.stdout.lines().map(|line| line.replace("configmap/", "")).collect()
}

#[test]
fn an_object_wakes_the_selectors_under_which_the_server_lists_it() {
    let scene = Scene::shared();
    let both = merged(json!({"matchLabels": {"app": "web"}}), expression("tier", "NotIn", &["front"]));
    let selectors = [
        ("app=web,tier=front", json!({"app": "web", "tier": "front"})),
        ("app=db", json!({"matchLabels": {"app": "db"}, "matchExpressions": null})),
        ("tier=", json!({"matchLabels": {"tier": ""}})),
        ("app in (web,db)", expression("app", "In", &["web", "db"])),
        ("app notin (web)", expression("app", "NotIn", &["web"])),
        ("tier", expression("tier", "Exists", &[])),
        ("!tier", expression("tier", "DoesNotExist", &[])),
        ("app=web,tier notin (front)", both),
    ];
    let name = |index: usize| format!("selector-{index}");
    for (index, (_, held)) in selectors.iter().enumerate() {
        scene.create(WIDGET, &name(index), selector(held));
    }
    scene.create(WIDGET, "absent", json!({}));
    scene.create(WIDGET, LAST, selector(&json!({})));
    let keys = searching("selected-by", &scene.watch(WIDGET), json!({"path": "/spec/selector"}));
    let _host = scene.run(json!({"for": scene.watch(WIDGET), "watches": [scene.watch_with(CONFIG_MAP, keys)]}));
    scene.reconciler.take(selectors.len() + 2);

    let maps = [
        ("bare", json!({})),
        ("web", json!({"app": "web"})),
        ("front", json!({"app": "web", "tier": "front"})),
        ("db", json!({"app": "db", "tier": ""})),
    ];
    let woken = maps.each_ref().map(|(map, labels)| {
        scene.create(CONFIG_MAP, map, json!({"metadata": {"labels": labels}}));
        scene.reconciler.take_before(LAST)
    });
    let cache = Scratch::new().unwrap();
    let lists = selectors.map(|(text, _)| listed(&scene, text, &cache));
    let listing = |maps: &[&str]| {
        let has_one = |index: &usize| lists[*index].iter().any(|map| maps.contains(&map.as_str()));
        Vec::from_iter((0..lists.len()).filter(has_one).map(name))
    };
    for ((map, _), woken) in maps.iter().zip(&woken) {
        assert_eq!(names(woken), listing(&[map]), "{map}");
    }

    scene.patch(CONFIG_MAP, "front", json!({"metadata": {"labels": {"app": "db", "tier": ""}}}));
    assert_eq!(names(&scene.reconciler.take_before(LAST)), listing(&["front", "db"]));
    scene.delete(CONFIG_MAP, "web");
    assert_eq!(names(&scene.reconciler.take_before(LAST)), listing(&["web"]));
}

#[test]
fn a_malformed_selector_is_logged_hides_no_other_and_selects_all_until_it_is_mended() {
    let scene = Scene::shared();
    let tenant = |name: &str| format!("{}-{name}", scene.namespace());
    let selectors =
        [("bad", expression("app", "Near", &[])), ("db", json!({"app": "db"})), ("web", json!({"app": "web"}))];
    for (name, held) in selectors.into_iter().chain([(LAST, json!({}))]) {
        scene.create(TENANT, &tenant(name), merged(labelled("scene", scene.namespace()), selector(&held)));
    }
    let keys = searching("selected-by", &scene.watch(TENANT), json!({"path": "/spec/selector"}));
    let host = scene.run(json!({"for": scene.watch(TENANT), "watches": [scene.watch_with(CONFIG_MAP, keys)]}));
    scene.reconciler.take(4);
    scene.create(CONFIG_MAP, "first", labelled("app", "web"));
    assert_eq!(names(&scene.reconciler.take_before(&tenant(LAST))), [tenant("bad"), tenant("web")]);
    host.wait_log(&[&tenant("bad"), "/spec/selector", "matchExpressions/0/operator"]);

    scene.patch(TENANT, &tenant("bad"), selector(&expression("app", "In", &["db"])));
    scene.reconciler.take(1);
    scene.create(CONFIG_MAP, "second", labelled("app", "web"));
    assert_eq!(names(&scene.reconciler.take_before(&tenant(LAST))), [tenant("web")]);
}

#[test]
fn a_reference_leads_across_namespaces_and_is_matched_whole() {
    let scene = Scene::shared();
    let other = Cluster::shared().namespace();
    let here = scene.namespace();
    let referrers = [
        (&*scene, "at-home", json!([{"name": "tls", "namespace": "", "kind": null}])),
        (&*scene, "looking-away", json!([{"name": "tls", "namespace": other.namespace()}])),
        (&*scene, "of-another-kind", json!([{"name": "tls", "kind": "ConfigMap"}, {"name": "x", "kind": "Secret"}])),
        (&*scene, "marker", json!([{"name": "marker"}])),
        (&other, "across", json!(["tls", {"name": "tls", "namespace": here, "kind": "Secret"}])),
        (&other, "mixed", json!([{"name": "tls"}, {"name": "x", "namespace": here}])),
    ];
    for (api, name, refs) in &referrers {
        api.create(WIDGET, name, json!({"spec": {"refs": refs}}));
    }
    let widgets = merged(WIDGET.header(), json!({"namespaces": [here, other.namespace()]}));
    let keys = searching("referenced-by", &widgets, json!({"refs": ["/spec/refs/*"]}));
    let secrets = scene.watch_with(SECRET, merged(keys, json!({"metadataOnly": true})));
    let _host = scene.run(json!({"for": widgets, "watches": [secrets]}));
    scene.reconciler.take(referrers.len());

    scene.create(SECRET, "tls", json!({}));
    scene.create(SECRET, "marker", json!({}));
    let calls = scene.reconciler.take_before("marker");
    let mut woken = names(&calls);
    woken.sort();
    assert_eq!(woken, ["across", "at-home"]);
}

#[test]
fn a_cluster_scoped_object_wakes_its_referrers_in_a_namespace() {
    let scene = Scene::shared();
    let tenant = scene.namespace();
    let referrers = [
        ("by-label", labelled("plan", "gold")),
        ("by-reference", json!({"spec": {"ref": {"name": tenant, "kind": "Tenant"}}})),
        ("by-selector", selector(&json!({"scene": tenant}))),
        ("stranger", json!({"spec": {"ref": {"name": "other"}, "selector": {"scene": "other"}}})),
    ];
    for (name, fields) in &referrers {
        scene.create(WIDGET, name, fields.clone());
    }
    let mappers = [
        ("all", json!({"labelSelector": "plan=gold"})),
        ("referenced-by", json!({"refs": ["/spec/ref"]})),
        ("selected-by", json!({"path": "/spec/selector"})),
    ];
    let watches = mappers.map(|(plugin, settings)| {
        scene.watch_with(TENANT, merged(json!({"name": plugin}), searching(plugin, &scene.watch(WIDGET), settings)))
    });
    let _host = scene.run(json!({"for": scene.watch(WIDGET), "watches": watches}));
    scene.reconciler.take(referrers.len());

    scene.create(TENANT, tenant, labelled("scene", tenant));
    let calls = [scene.reconciler.take(3), scene.settle(WIDGET)].concat();
    let mut woken = names(&calls);
    woken.sort();
    assert_eq!(woken, ["by-label", "by-reference", "by-selector"]);
}

/// Runs a command on a configuration with one watch, beside the file `input`.
fn offline(arguments: &[&str], main: Kind, watch: Value, input: &[Value]) -> Finished {
    let folder = Scratch::new().unwrap();
    let config = json!({"version": 1, "controllers": [{"name": "c", "for": main.header(), "watches": [watch]}]});
    folder.write("rewire.yaml", config.to_string()).unwrap();
    folder.write("input", String::from_iter(input.iter().map(|item| format!("{item}\n")))).unwrap();
    Finished::run(rewire().current_dir(folder.path()).args(arguments).args(["-crewire.yaml", "-ojson"]))
}

/// Settings with which each mapper looks at the referrers' labels or `spec`.
fn each_mapper() -> [(&'static str, Value); 4] {
    [
        ("all", json!({"labelSelector": "plan=gold"})),
        ("selected-by", json!({"path": "/spec/rules/*/selector"})),
        ("referenced-by", json!({"paths": ["/spec/name"]})),
        ("referenced-by", json!({"refs": ["/spec/ref"]})),
    ]
}

#[test]
fn a_replay_looks_in_one_namespace_only_if_both_kinds_have_one() {
    let object = |kind: Kind, namespace: &str, name: &str, fields: Value| {
        let metadata = json!({"namespace": kind.namespaced.then_some(namespace), "name": name});
        merged(merged(kind.header(), json!({"metadata": metadata})), fields)
    };
    let rules = json!([{}, {"selector": {"app": "db"}}, {"selector": {"app": "web"}}]);
    let links = merged(labelled("plan", "gold"), json!({"spec": {"rules": rules, "name": "x", "ref": {"name": "x"}}}));
    for (referrer, watched, expected) in [
        (WIDGET, CONFIG_MAP, json!(["in-a"])),
        (WIDGET, NAMESPACE, json!(["in-a", "in-b"])),
        (TENANT, CONFIG_MAP, json!(["in-a", "in-b"])),
        (TENANT, NAMESPACE, json!(["in-a", "in-b"])),
    ] {
        let input = [
            object(referrer, "a", "in-a", links.clone()),
            object(referrer, "b", "in-b", links.clone()),
            object(referrer, "a", "stranger", json!({})),
            object(watched, "a", "x", labelled("app", "web")),
        ];
        for (plugin, settings) in each_mapper() {
            let watch = merged(watched.header(), searching(plugin, &referrer.header(), settings));
            let run = offline(&["replay", "input"], referrer, watch.clone(), &input);
            let requests = run.json().pop().unwrap()["requests"].take();
            let woken = Value::from_iter(requests.as_array().unwrap().iter().map(|request| request["name"].clone()));
            assert_eq!(woken, expected, "{watch}: {run:#?}");
        }
    }
}

#[test]
fn a_bad_setting_or_a_missing_grant_rejects_the_configuration() {
    let check = |keys: Value, said: &str| {
        let checked = offline(&["check"], WIDGET, merged(CONFIG_MAP.header(), keys), &[]);
        assert_eq!(checked.json()[0]["valid"], false, "{checked:#?}");
        assert_says(&checked.stderr, &["rewire.yaml:1:", said]);
    };
    for (plugin, settings, said) in [
        ("all", json!({"labelSelector": "plan in"}), "setting labelSelector: bad label selector"),
        ("selected-by", json!({}), "refuses its settings: missing field `path`"),
        ("selected-by", json!({"path": "spec.selector"}), "must start with a slash"),
        ("selected-by", json!({"path": "/a".repeat(513)}), "longer than 1024 bytes"),
        ("referenced-by", json!({"refs": ["/spec/ref", "/~"]}), "setting refs/1:"),
        ("referenced-by", json!({"paths": []}), "at least one path"),
    ] {
        check(searching(plugin, &WIDGET.header(), settings), said);
    }
    for (plugin, settings) in each_mapper() {
        check(merged(searching(plugin, &WIDGET.header(), settings), json!({"reads": []})), "to the watch's `reads`");
    }
}

#[test]
fn check_knows_what_each_mapper_looks_at_and_requests() {
    let check = |main: Kind, keys: Value| offline(&["check"], main, merged(CONFIG_MAP.header(), keys), &[]);
    let warnings = |keys: Value| check(WIDGET, keys).json().remove(0)["warnings"].to_string();
    let stripped = merged(WIDGET.header(), json!({"drop": ["/metadata/labels", "/spec"]}));
    for (plugin, settings) in each_mapper() {
        assert_says(&warnings(searching(plugin, &stripped, settings.clone())), &["removed-path", "of Widget"]);
        let keys = searching(plugin, &WIDGET.header(), settings);
        assert_says(&check(TENANT, keys.clone()).stderr, &["requests the kind \"Widget\"", "`for` is Tenant"]);
        let unlabelled = warnings(merged(keys, json!({"drop": ["/metadata/labels"]})));
        assert_eq!(unlabelled.contains("/metadata/labels of ConfigMap"), plugin == "selected-by", "{unlabelled}");
    }
    assert_eq!(warnings(searching("all", &stripped, json!({}))), "[]");
}
