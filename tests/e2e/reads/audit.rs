//! `rewire audit` names the keys that a hand-written wiring has left stale, and `--confirm` proves a miss.

use rewire_tests::kinds::*;
use rewire_tests::{Reply, Scene, assert_says};
use serde_json::{Value, json};

use super::writes::write_of;
use super::{controller, maps, read_as_told, reader, reads_of};

fn stale(audit: &Value) -> &[Value] {
    audit["controllers"][0]["stale"].as_array().unwrap()
}

#[test]
fn the_audit_tells_three_causes_apart_and_counts_spare_runs() {
    let scene = Scene::shared();
    ["dropped", "unmapped", "mapped"].iter().for_each(|name| drop(scene.create(CONFIG_MAP, name, json!({}))));
    let predicate = json!({"plugin": "cel", "settings": {"expression": "object.metadata.name != 'dropped'"}});
    let mapper = json!({"plugin": "field-ref", "settings": {"path": "/data/wakes"}});
    let watch = scene.watch_with(CONFIG_MAP, json!({"name": "maps", "predicates": [predicate], "mapper": mapper}));
    let host = scene.run(controller(&scene, json!({"watches": [watch], "reads": [scene.watch(SERVICE_ACCOUNT)]})));
    read_as_told(&scene);
    for name in ["dropped", "unmapped", "mapped"] {
        reader(&scene, name, &[maps(&scene, &format!("/{name}?select=/data/size"))]);
    }
    reader(&scene, "unwatched", &[format!("/api/v1/namespaces/{}/serviceaccounts/a", scene.namespace())]);

    for data in [json!({"wakes": "mapped", "size": "1"}), json!({"other": "1"})] {
        scene.patch(CONFIG_MAP, "mapped", json!({"data": data}));
        scene.reconciler.take(1);
    }
    scene.create(SERVICE_ACCOUNT, "a", json!({}));
    for name in ["dropped", "unmapped"] {
        scene.patch(CONFIG_MAP, name, json!({"data": {"size": "1"}}));
    }
    let is_complete = |it: &Value| stale(it).len() == 3 && it["controllers"][0]["watches"][1]["runs"] == 2;
    let audit = host.wait_answer(&["audit"], is_complete);
    let causes = stale(&audit).iter().map(|key| (key, &key["because"][0]));
    let causes = Value::from_iter(causes.map(|(key, it)| json!([key["name"], it["kind"], it["why"], it["droppedBy"]])));
    let expected = json!([
        ["dropped", "ConfigMap", "dropped", "cel"],
        ["unmapped", "ConfigMap", "not-mapped", null],
        ["unwatched", "ServiceAccount", "unwatched", null],
    ]);
    assert_eq!(causes, expected);
    assert_eq!(audit["controllers"][0]["watches"][1], json!({"name": "maps", "runs": 2, "spare": 1}));
    assert_says(&host.tell(&["audit", "test"]), &["3 stale keys", "that cel dropped", "To mend it", "1 spare (50%)"]);
    host.ask(&["audit", "tset"]).assert_refused(&["tset", "test"]);
}

#[test]
fn a_confirmation_proves_only_a_run_that_changes_the_cluster_once() {
    let scene = Scene::shared();
    let host = scene.run(controller(&scene, json!({"reads": [scene.watch(CONFIG_MAP)]})));
    let api = scene.within(scene.namespace());
    scene.reconciler.script(move |call| {
        let value = match &*call.name {
            "missed" => call.earlier.min(1),
            "stamps" => call.earlier,
            _ => 0,
        };
        let patch = json!({"data": {"value": value.to_string()}});
        let written = tokio::task::block_in_place(|| api.patch(CONFIG_MAP, &call.name, patch));
        Reply::json(json!({"wrote": [write_of(&written, json!({}))]})).reading(reads_of(call))
    });
    for name in ["careless", "missed", "stamps"] {
        scene.create(CONFIG_MAP, name, json!({}));
        reader(&scene, name, &[maps(&scene, "/input")]);
    }
    scene.create(CONFIG_MAP, "input", json!({}));
    host.wait_answer(&["audit"], |it| stale(it).len() == 3);
    assert_eq!(host.ask(&["audit"]).code, Some(0));

    let confirmed = host.ask(&["audit", "--confirm"]);
    let audit = confirmed.json().remove(0);
    let verdicts = Value::from_iter(stale(&audit).iter().map(|key| json!([key["name"], key["confirmed"]])));
    assert_eq!((confirmed.code, verdicts), (Some(1), json!([["careless", false], ["missed", true], ["stamps", null]])));
    assert_eq!(host.ask(&["audit", "--confirm"]).code, Some(0));
    assert_says(&host.get("metrics", "/metrics").1, &["rewire_missed_reconciles_total{controller=\"test\"} 1\n"]);
}
