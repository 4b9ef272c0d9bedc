//! Configurations and input that could give a wrong key or answer, and must not do so in silence.

use rewire_harness::Scratch;
use rewire_tests::kinds::{CONFIG_MAP, NAMESPACE, TENANT, WIDGET};
use rewire_tests::objects::{labelled, owned_by};
use rewire_tests::{Cluster, Finished, Scene, assert_says, merged, names, rewire};
use serde_json::{Value, json};

fn field_ref(path: &str) -> Value {
    json!({"mapper": {"plugin": "field-ref", "settings": {"path": path}}})
}

fn folder(controller: Value) -> Scratch {
    let folder = Scratch::new().unwrap();
    let config = json!({"version": 1, "controllers": [merged(json!({"name": "c"}), controller)]});
    folder.write("rewire.yaml", config.to_string()).unwrap();
    folder
}

fn run(folder: &Scratch, arguments: &[&str]) -> Finished {
    Finished::run(rewire().current_dir(folder.path()).args(arguments).args(["-crewire.yaml", "-ojson"]))
}

fn replay(controller: Value, input: &[Value]) -> Finished {
    let folder = folder(controller);
    folder.write("input", String::from_iter(input.iter().map(|item| format!("{item}\n")))).unwrap();
    run(&folder, &["replay", "input"])
}

fn object(kind: Value, namespace: Option<&str>, name: &str) -> Value {
    merged(kind, json!({"metadata": {"namespace": namespace, "name": name}}))
}

/// The namespace and name of each request of the last event.
fn last_keys(run: &Finished) -> Value {
    assert_eq!(run.code, Some(0), "{run:#?}");
    let requests = run.json().pop().unwrap()["requests"].take();
    requests.as_array().unwrap().iter().map(|it| json!([it["namespace"], it["name"]])).collect()
}

#[test]
fn a_key_of_a_cluster_scoped_kind_loses_its_namespace_and_finds_its_object() {
    let scene = Scene::shared();
    let tenant = scene.namespace();
    scene.create(TENANT, tenant, labelled("scene", tenant));
    let maps = scene.watch_with(CONFIG_MAP, field_ref("/data/tenant"));
    let _host = scene.run(json!({"for": scene.watch(TENANT), "watches": [maps]}));
    scene.reconciler.take(1);
    scene.create(CONFIG_MAP, "map", json!({"data": {"tenant": tenant}}));
    let body = scene.reconciler.take(1).remove(0).body;
    assert_eq!([&body["namespace"], &body["object"]["kind"]], [&json!(null), &json!("Tenant")]);
}

#[test]
fn a_key_that_lacks_the_namespace_of_its_kind_fails_the_mapper() {
    let scene = Scene::shared();
    let tenants = scene.watch_with(TENANT, field_ref("/spec/widget"));
    let host = scene.run(json!({"for": scene.watch(WIDGET), "watches": [tenants]}));
    let fields = merged(labelled("scene", scene.namespace()), json!({"spec": {"widget": "bare"}}));
    scene.create(TENANT, scene.namespace(), fields);
    let failure = host.wait_status("/controllers/0/watches/1/lastFailure/message", Value::is_string);
    assert_says(failure.as_str().unwrap(), &["\"bare\" has no namespace", "Widget"]);
    assert_eq!(names(&scene.settle(WIDGET)), [""; 0]);
}

#[test]
fn replay_knows_a_scope_from_kubernetes_from_the_configuration_or_from_an_object() {
    let maps = [merged(CONFIG_MAP.header(), field_ref("/metadata/name"))];
    let map = object(CONFIG_MAP.header(), Some("a"), "x");
    let tenant = object(TENANT.header(), None, "other");
    for (main, mut input) in [
        (NAMESPACE.header(), vec![]),
        (merged(TENANT.header(), json!({"scope": "Cluster"})), vec![]),
        (TENANT.header(), vec![tenant]),
    ] {
        input.push(map.clone());
        assert_eq!(last_keys(&replay(json!({"for": main, "watches": maps}), &input)), json!([[null, "x"]]));
    }

    let namespaces = [merged(NAMESPACE.header(), json!({"mapper": "self"}))];
    let bare = replay(json!({"for": WIDGET.header(), "watches": namespaces}), &[object(NAMESPACE.header(), None, "a")]);
    assert_eq!(bare.code, Some(1));
    assert_says(bare.json()[0]["error"].as_str().unwrap(), &["has no namespace", "`scope: Cluster`"]);
}

#[test]
fn a_manifest_may_lack_its_namespace_or_have_one_that_the_server_would_drop() {
    let unplaced = replay(json!({"for": CONFIG_MAP.header()}), &[object(CONFIG_MAP.header(), None, "x")]);
    assert_eq!(last_keys(&unplaced), json!([[null, "x"]]));
    let main = merged(NAMESPACE.header(), json!({"namespaces": ["b"]}));
    let placed = replay(json!({"for": main}), &[object(NAMESPACE.header(), Some("a"), "x")]);
    assert_eq!(placed.json()[0]["object"], json!({"kind": "Namespace", "namespace": null, "name": "x"}));
}

#[test]
fn an_owner_is_woken_when_it_loses_a_child_unless_the_predicate_is_strict() {
    let scene = Scene::shared();
    let parent = scene.create(CONFIG_MAP, "parent", json!({}));
    scene.create(WIDGET, "child", owned_by(&parent));
    let controller = |name: &str, strict: bool| {
        let predicates = json!({"predicates": [{"plugin": "generation-changed", "settings": {"strict": strict}}]});
        let main = scene.watch_with(CONFIG_MAP, json!({"predicates": [{"any": []}]}));
        json!({"name": name, "for": main, "owns": [scene.watch_with(WIDGET, predicates)]})
    };
    let _host = scene.launch([controller("default", false), controller("strict", true)]).ready();
    scene.reconciler.take(2);

    scene.patch(WIDGET, "child", json!({"metadata": {"ownerReferences": null}}));
    scene.create(WIDGET, "later", owned_by(&scene.create(CONFIG_MAP, "marker", json!({}))));
    scene.reconciler.wait_for("marker", 2);
    let woken = scene.reconciler.wait_for("parent", 3);
    assert_eq!(Vec::from_iter(woken[2..].iter().map(|call| &call.body["controller"])), ["default"]);
}

#[test]
fn cel_takes_the_escapes_of_kubernetes_and_no_misspelled_member() {
    let mapped = |expression: &str| {
        let mapper = json!({"mapper": {"plugin": "cel", "settings": {"expression": expression}}});
        replay(json!({"for": merged(CONFIG_MAP.header(), mapper)}), &[object(CONFIG_MAP.header(), Some("a"), "x")])
    };
    assert_eq!(last_keys(&mapped("[object.metadata.?__namespace__.orValue('absent')]")), json!([["a", "a"]]));
    mapped("[{'namepace': 'b', 'name': 'x'}]").assert_refused(&["namepace"]);
    // A member's name that is computed shows only when the expression runs.
    let typo = mapped("[{'name' + 'pace': 'b', 'name': 'x'}]");
    assert_eq!(typo.code, Some(1));
    assert_says(typo.json()[0]["error"].as_str().unwrap(), &["namepace"]);
}

#[test]
fn a_kind_in_another_case_or_in_the_plural_is_told_its_spelling() {
    for (api_version, kind, meant) in
        [("v1", "CONFIGMAP", "ConfigMap"), ("v1", "secrets", "Secret"), ("apps/v1", "deployment", "Deployment")]
    {
        let misspelled = json!({"apiVersion": api_version, "kind": kind});
        let reader = merged(WIDGET.header(), json!({"reads": [misspelled]}));
        for main in [misspelled, reader] {
            run(&folder(json!({"for": main})), &["check"]).assert_refused(&[&format!("did you mean \"{meant}\"")]);
        }
    }
    let custom = json!({"for": {"apiVersion": "example.com/v1", "kind": "policies"}});
    let policy = object(json!({"apiVersion": "example.com/v1", "kind": "Policy"}), Some("a"), "x");
    assert_says(&replay(custom, &[policy]).stderr, &["Policy", "is skipped", "policies"]);
}

#[test]
fn a_mapper_of_another_kind_is_refused_by_check_and_warned_of_elsewhere() {
    let mapper = |plugin: &str, settings: Value| {
        let keys = json!({"mapper": {"plugin": plugin, "settings": settings}, "reads": [TENANT.header()]});
        json!({"for": WIDGET.header(), "watches": [merged(CONFIG_MAP.header(), keys)]})
    };
    let referrers = mapper("referenced-by", merged(TENANT.header(), json!({"path": "/spec/map"})));
    let words = ["requests the kind \"Tenant\"", "`for` is Widget"];
    let checked = run(&folder(referrers.clone()), &["check"]);
    assert_eq!((checked.code, &checked.json()[0]["valid"]), (Some(1), &json!(false)));
    assert_says(&checked.stderr, &words);
    assert_says(&replay(referrers.clone(), &[]).stderr, &words);
    Scene::shared().launch([referrers]).start().wait_log(&["requests the kind", "`for` is Widget"]);

    let owners = mapper("owner", json!({"apiVersion": "example.com/v1", "kind": "WIDGET"}));
    let warnings = run(&folder(owners), &["check"]).json().remove(0)["warnings"].to_string();
    assert_says(&warnings, &["owner-kind", "`kind: Widget`"]);
}

#[test]
fn check_asks_the_cluster_whether_it_takes_each_field_selector() {
    let kubeconfig = Cluster::shared().plane.kubeconfig();
    let check = |watch: Value| {
        run(&folder(json!({"for": watch})), &["check", "--cluster", "--kubeconfig", kubeconfig.to_str().unwrap()])
    };
    let selecting = |kind: Value, fields: &str| merged(kind, json!({"fieldSelector": fields}));
    assert_eq!(check(selecting(NAMESPACE.header(), "status.phase=Active")).code, Some(0));
    let reader = merged(NAMESPACE.header(), json!({"reads": [selecting(WIDGET.header(), "spec.size=1")]}));
    for (watch, field) in [(selecting(CONFIG_MAP.header(), "data.a=b"), "data.a"), (reader, "spec.size")] {
        let refused = check(watch);
        assert_eq!(refused.code, Some(1));
        assert_says(&refused.stderr, &["rewire.yaml:1:", "refuses its fieldSelector", field]);
    }
}

#[test]
fn a_folder_may_hold_files_that_are_not_manifests_but_no_broken_manifest() {
    let folder = folder(json!({"for": CONFIG_MAP.header()}));
    let foreign = [
        ("kustomization.yaml", "kind: Kustomization\nresources: [map.yaml]\n"),
        ("package.json", r#"{"name": "site", "type": "module"}"#),
        ("Chart.yaml", "apiVersion: v2\nname: chart\ntype: application\n"),
        ("values.yaml", "replicas: 2\n"),
        ("patch.yaml", "- {op: add, path: /a}\n- {op: remove, path: /b}\n"),
        ("words.json", r#"["a", "b"]"#),
    ];
    std::fs::create_dir(folder.path().join("base")).unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join("base").join(name), text).unwrap();
    foreign.iter().for_each(|(name, text)| write(name, text));
    write("map.yaml", &object(CONFIG_MAP.header(), Some("a"), "x").to_string());
    let played = run(&folder, &["replay", "base"]);
    assert_eq!(last_keys(&played), json!([["a", "x"]]));
    assert_eq!(played.stderr.lines().count(), foreign.len(), "{}", played.stderr);
    assert_says(&played.stderr, &foreign.map(|(name, _)| name));

    run(&folder, &["replay", "base/values.yaml"]).assert_refused(&["values.yaml:1", "apiVersion"]);
    write("typo.yaml", "kind: ConfigMap\nmetadata: {name: y}\n");
    run(&folder, &["replay", "base"]).assert_refused(&["typo.yaml:1", "apiVersion"]);
}
