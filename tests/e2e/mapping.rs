//! Which keys an edit wakes, with the bundled plugins.

use std::collections::BTreeSet;

use rewire_tests::kinds::*;
use rewire_tests::objects::{binding, decision, labelled, numbered, owned_by, policy, policy_set};
use rewire_tests::{Call, Cluster, Host, Scene, merged, names};
use serde_json::json;

/// A host that maps PolicySets to Policies, with the set `big` of 200 made while it runs.
struct Sets {
    _host: Host,
    scene: Scene,
    policies: Vec<String>,
    woken_by_create: Vec<Call>,
}

impl Sets {
    fn start() -> Self {
        let scene = Scene::shared();
        let sets = scene.watch_with(POLICY_SET, json!({"mapper": "policyset-diff"}));
        let host = scene.run(json!({"for": scene.watch(POLICY), "watches": [sets]}));
        let policies = numbered("policy", 200);
        scene.create(POLICY_SET, "big", policy_set(&policies));
        let mut sets = Self { _host: host, scene, policies, woken_by_create: Vec::new() };
        sets.woken_by_create = sets.woken();
        sets
    }

    fn woken(&self) -> Vec<Call> {
        let marker = self.scene.fresh_name("marker");
        self.scene.create(POLICY_SET, &marker, policy_set([&marker]));
        self.scene.reconciler.take_before(&marker)
    }
}

#[test]
fn replacing_one_policy_of_200_wakes_exactly_two() {
    let mut sets = Sets::start();
    sets.policies[77] = "newcomer".to_owned();
    sets.scene.patch(POLICY_SET, "big", policy_set(&sets.policies));
    let calls = sets.woken();
    assert_eq!(names(&calls), ["newcomer", "policy-00077"]);
    assert!(calls.iter().all(|call| call.body["namespace"] == sets.scene.namespace()), "{calls:?}");
}

#[test]
fn reordering_a_set_or_changing_its_status_wakes_nothing() {
    let mut sets = Sets::start();
    sets.policies.reverse();
    sets.scene.patch(POLICY_SET, "big", policy_set(&sets.policies));
    sets.scene.patch_status(POLICY_SET, "big", json!({"compliant": "Compliant"}));
    assert_eq!(names(&sets.woken()), [""; 0]);
}

#[test]
fn creating_or_deleting_a_set_wakes_all_its_policies() {
    let sets = Sets::start();
    assert_eq!(names(&sets.woken_by_create), sets.policies);
    sets.scene.delete(POLICY_SET, "big");
    assert_eq!(names(&sets.woken()), sets.policies);
}

#[test]
fn a_decision_wakes_only_the_sets_bound_to_its_placement() {
    let (scene, elsewhere) = (Scene::shared(), Cluster::shared().namespace());
    let europe = (PLACEMENT, "europe");
    scene.create(BINDING, "mixed", binding(europe, &[(POLICY_SET, "first"), (POLICY, "a-policy")]));
    scene.create(BINDING, "another", binding(europe, &[(POLICY_SET, "second")]));
    scene.create(BINDING, "by-rule", binding((PLACEMENT_RULE, "europe"), &[(POLICY_SET, "bound-by-rule")]));
    scene.create(BINDING, "asia", binding((PLACEMENT, "asia"), &[(POLICY_SET, "marker")]));
    elsewhere.create(BINDING, "mixed", binding(europe, &[(POLICY_SET, "in-another-namespace")]));

    let both = json!({"namespaces": [scene.namespace(), elsewhere.namespace()]});
    let wiring = json!({"mapper": "placement-decision", "reads": [scene.watch_with(BINDING, both)]});
    let _host = scene.run(json!({"for": scene.watch(POLICY_SET), "watches": [scene.watch_with(DECISION, wiring)]}));
    scene.create(DECISION, "europe-1", decision("europe"));
    assert_eq!(names(&scene.reconciler.take(2)), ["first", "second"]);

    scene.patch_status(DECISION, "europe-1", json!({"decisions": [{"clusterName": "oslo", "reason": ""}]}));
    let mut calls = scene.reconciler.take(2);
    scene.create(DECISION, "asia-1", decision("asia"));
    calls.extend(scene.reconciler.take_before("marker"));
    assert_eq!(names(&calls), ["first", "second"]);
    assert!(calls.iter().all(|call| call.body["namespace"] == scene.namespace()), "{calls:?}");
}

#[test]
fn a_predicate_on_for_does_not_hide_owned_objects() {
    let scene = Scene::shared();
    let _host = scene.run(json!({
        "for": scene.watch_with(TENANT, json!({"predicates": ["generation-changed"]})),
        "owns": [scene.watch(NAMESPACE), scene.watch(CLUSTER_ROLE_BINDING)],
    }));
    let name = format!("{}-tenant", scene.namespace());
    let expect_owner = |watch: &str, event: &str| {
        let body = scene.reconciler.take(1).remove(0).body;
        assert_eq!((&body["namespace"], &body["name"]), (&json!(null), &json!(name)));
        assert_eq!((&body["causes"][0]["watch"], &body["causes"][0]["event"]), (&json!(watch), &json!(event)));
    };

    let in_scene = labelled("scene", scene.namespace());
    let owned = merged(owned_by(&scene.create(TENANT, &name, in_scene.clone())), in_scene);
    expect_owner("tenant", "create");
    scene.create(NAMESPACE, &name, owned.clone());
    expect_owner("namespace", "create");
    let role = json!({"roleRef": {"apiGroup": CLUSTER_ROLE_BINDING.group(), "kind": "ClusterRole", "name": "view"}});
    scene.create(CLUSTER_ROLE_BINDING, &name, merged(owned, role));
    expect_owner("clusterrolebinding", "create");

    scene.patch(NAMESPACE, &name, labelled("tier", "gold"));
    expect_owner("namespace", "update");
    scene.delete(CLUSTER_ROLE_BINDING, &name);
    expect_owner("clusterrolebinding", "delete");
}

#[test]
fn generation_changed_drops_labels_and_status_but_passes_the_spec() {
    let scene = Scene::shared();
    let _host = scene.run(json!({"for": scene.watch_with(POLICY, json!({"predicates": ["generation-changed"]}))}));
    scene.create(POLICY, "quiet", policy());
    scene.create(POLICY, "edited", policy());
    assert_eq!(names(&scene.reconciler.take(2)), ["edited", "quiet"]);

    scene.patch(POLICY, "quiet", labelled("tier", "gold"));
    scene.patch_status(POLICY, "quiet", json!({"compliant": "Compliant"}));
    scene.patch(POLICY, "edited", json!({"spec": {"disabled": true}}));
    assert_eq!(names(&scene.reconciler.take_before("edited")), [""; 0]);
}

#[test]
fn a_resync_passes_generation_changed_at_low_priority_unless_it_is_strict() {
    let scene = Scene::shared();
    let controller = |name: &str, strict: bool| {
        let predicate = json!({"plugin": "generation-changed", "settings": {"strict": strict}});
        json!({"name": name, "for": scene.watch_with(POLICY, json!({"resync": "1s", "predicates": [predicate]}))})
    };
    let _host = scene.launch([controller("lenient", false), controller("strict", true)]).ready();
    scene.create(POLICY, "steady", policy());

    // Two creates, and then the lenient controller's resyncs are the clock for the strict one's.
    let calls = scene.reconciler.wait_for("steady", 5);
    let priorities = |controller: &str| -> Vec<_> {
        calls.iter().filter(|call| call.body["controller"] == controller).map(|call| &call.body["priority"]).collect()
    };
    assert_eq!(priorities("strict"), [0]);
    assert_eq!(priorities("lenient")[..4], [0, -100, -100, -100]);
}

#[test]
fn one_object_with_a_field_of_the_wrong_type_is_named_and_stops_no_other() {
    let scene = Scene::shared();
    let good = numbered("good", 99);
    scene.create(WIDGET, "bad-apple", policy_set(7));
    for name in &good {
        scene.create(WIDGET, name, policy_set([name]));
    }
    let sets = scene.watch_with(WIDGET, json!({"mapper": "policyset-diff"}));
    let host = scene.run(json!({"for": scene.watch(POLICY), "watches": [sets]}));

    // The failure ends in a sweep, so a key may run twice.
    let mut waiting = BTreeSet::from_iter(good);
    while !waiting.is_empty() {
        waiting.remove(&scene.reconciler.take(1)[0].name);
    }
    host.wait_log(&["bad-apple", "policyset-diff"]);
    assert_eq!(host.get("health", "/readyz").0, 200);
}

#[test]
fn an_object_that_is_being_deleted_is_reconciled_after_a_restart() {
    let scene = Scene::shared();
    let controller = json!({"for": scene.watch_with(POLICY, json!({"predicates": ["generation-changed"]}))});
    let host = scene.run(controller.clone());
    scene.create(POLICY, "leaving", merged(policy(), json!({"metadata": {"finalizers": ["example.com/clean-up"]}})));
    scene.reconciler.take(1);
    drop(host);

    scene.delete(POLICY, "leaving");
    let _host = scene.run(controller);
    let call = scene.reconciler.take(1).remove(0);
    assert_eq!(call.name, "leaving");
    assert!(call.body["object"]["metadata"]["deletionTimestamp"].is_string(), "{}", call.body);
}
