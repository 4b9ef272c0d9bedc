//! `rewire plan`.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rewire_harness::Scratch;
use rewire_tests::kinds::*;
use rewire_tests::{Finished, assert_says, merged, rewire, sized};
use serde_json::{Value, json};

use super::components::with_echo;
use super::{Family, map, wait_object};

fn plan(family: &Family, config: &Value, arguments: &[&str]) -> Finished {
    let folder = Scratch::new().unwrap();
    let mut plan = rewire();
    plan.args(["plan", "-c"]).arg(folder.write("next.yaml", config.to_string()).unwrap());
    Finished::run(plan.arg("--kubeconfig").arg(family.proxy.kubeconfig()).args(arguments))
}

fn findings(plan: &Finished) -> BTreeSet<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let brief =
        |it: &Value| format!("{} {} {}", text(&it["action"]), text(&it["object"]["kind"]), text(&it["object"]["name"]));
    plan.json().iter().map(brief).collect()
}

#[test]
fn a_plan_shows_each_change_with_its_diff_and_no_secret_and_writes_nothing() {
    let family = Family::new();
    let keys = json!({"children": [family.child(CONFIG_MAP), family.child(SECRET)]});
    let config = with_echo(&family, json!({}), keys);
    let secret = |password: &str| {
        merged(SECRET.header(), json!({"metadata": {"name": "s"}, "stringData": {"password": password}}))
    };
    let host = family.launch_config(&config).ready();
    family.want("p", [map("changed"), map("dropped"), secret("hunter2")]);
    wait_object(&family, SECRET, "s", |_| true);
    drop(host);
    let written = family.writes().len();
    assert_eq!(plan(&family, &config, &[]).code, Some(0));

    family.want("p", [merged(map("changed"), json!({"data": {"a": "2"}})), map("new"), secret("swordfish")]);
    let json = plan(&family, &config, &["-o", "json"]);
    let expected = ["create ConfigMap new", "delete ConfigMap dropped", "update ConfigMap changed", "update Secret s"];
    assert_eq!((json.code, findings(&json)), (Some(1), expected.map(String::from).into()));
    assert_eq!(json.json()[0]["parent"], json!({"namespace": family.namespace(), "name": "p"}));
    let text = plan(&family, &config, &[]);
    assert_says(
        &text.stdout,
        &[
            "- /data/a: \"1\"",
            "+ /data/a: \"2\"",
            "/data/password: \"(hidden)\"",
            "1 to create, 2 to update, 1 to delete",
        ],
    );
    for value in ["hunter2", "swordfish", "aHVudGVyMg", "c3dvcmRmaXNo"] {
        assert!(!format!("{json:?}{text:?}").contains(value));
    }

    family.create(CONFIG_MAP, "new", json!({}));
    family.create(WIDGET, "broken", json!({"spec": {"trap": true}}));
    let failing = plan(&family, &config, &["-o", "json"]);
    let expected = ["conflict ConfigMap new", "error Widget broken", "update ConfigMap changed", "update Secret s"];
    assert_eq!((failing.code, findings(&failing)), (Some(2), expected.map(String::from).into()));
    assert_eq!(family.writes().len(), written);
}

#[test]
fn an_http_reconciler_is_called_only_when_asked_and_only_if_it_has_children() {
    let family = Family::new();
    family.want("p", [map("a")]);
    let config = family.config([family.controller(json!({})), json!({"name": "plain", "for": family.watch(WIDGET)})]);
    let silent = plan(&family, &config, &[]);
    assert_says(&silent.stderr, &["only with --call-http", "has no `children`"]);
    assert!(silent.code == Some(0) && family.reconciler.calls().is_empty());

    assert_eq!(
        findings(&plan(&family, &config, &["--call-http", "-o", "json"])),
        ["create ConfigMap a".to_owned()].into()
    );
    let calls = family.reconciler.calls();
    assert_eq!(
        (calls.len(), &calls[0].body["dryRun"], &calls[0].body["controller"]),
        (1, &json!(true), &json!("test"))
    );
}

mod soak {
    use super::*;

    const PARENTS: [&str; 3] = ["p", "q", "r"];

    /// The uid and the version of each child, and each parent's status.
    fn state(family: &Family) -> BTreeMap<String, Value> {
        let name = |object: &Value| {
            format!(
                "{} {}",
                object["kind"].as_str().unwrap_or("ConfigMap"),
                object["metadata"]["name"].as_str().unwrap()
            )
        };
        let children = [family.list(CONFIG_MAP), family.other.list(CONFIG_MAP)].concat().into_iter();
        let children = children.map(|child| (name(&child), child["metadata"]["resourceVersion"].clone()));
        children
            .chain(family.list(WIDGET).into_iter().map(|parent| (name(&parent), parent["status"].clone())))
            .collect()
    }

    fn edit(family: &Family, rng: &mut Rng) {
        let parent = rng.choice(PARENTS).unwrap();
        let name = |number: u8| format!("{parent}-{number}");
        let home = |number: u8| if number.is_multiple_of(2) { &***family } else { &family.other };
        let number = rng.u8(..4);
        match rng.u8(..5) {
            0 => home(number).patch_or_delete_if_present(CONFIG_MAP, &name(number), None),
            1 => {
                let drift = json!({"data": {*rng.choice(&["a", "theirs"]).unwrap(): rng.u8(..3).to_string()}});
                home(number).patch_or_delete_if_present(CONFIG_MAP, &name(number), Some(drift));
            }
            _ => {
                let numbers = Vec::from_iter((0..4).filter(|_| rng.u8(..4) > 0));
                let child = |number: u8| {
                    let data = json!({"a": rng.u8(..2).to_string(), "b": rng.bool().then_some("b")});
                    merged(
                        map(&name(number)),
                        json!({"metadata": {"namespace": home(number).namespace()}, "data": data}),
                    )
                };
                let children = Value::from_iter(numbers.iter().copied().map(child));
                family.reply(parent, json!({"children": children, "status": {"count": numbers.len()}}));
            }
        }
    }

    #[test]
    fn the_plan_equals_what_then_happens_after_random_edits() {
        const EDITS_PER_ROUND: usize = 5;
        let (family, mut rng) = (Family::new(), Rng::with_seed(15));
        let config = with_echo(&family, json!({}), json!({"deleteBudget": 10_000}));
        let mut actions = BTreeSet::new();
        for round in 0..sized(60, 500) / EDITS_PER_ROUND {
            (0..EDITS_PER_ROUND).for_each(|_| edit(&family, &mut rng));
            let (before, planned) = (state(&family), plan(&family, &config, &["-o", "json"]));
            let host = family.launch_config(&config).ready();
            host.wait_status("/controllers/0", |it| {
                it["state"] == "running" && it["waiting"] == 0 && it["running"] == 0 && it["timers"] == 0
            });
            drop(host);

            let after = state(&family);
            let happened = BTreeSet::from_iter(before.keys().chain(after.keys()).filter_map(|name| {
                match (before.get(name), after.get(name)) {
                    (None, _) => Some(format!("create {name}")),
                    (_, None) => Some(format!("delete {name}")),
                    (old, new) => (old != new).then(|| format!("update {name}")),
                }
            }));
            assert_eq!(
                (findings(&planned), planned.code),
                (happened.clone(), Some((!happened.is_empty()).into())),
                "round {round}"
            );
            actions.extend(happened.iter().map(|finding| finding[..6].to_owned()));
        }
        assert_eq!(actions.len(), 3);
    }
}
