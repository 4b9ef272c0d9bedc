//! Seeded random selectors and objects of both scopes, through a live host and through `replay`. The two must agree.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rewire_harness::Scratch;
use rewire_tests::kinds::{CONFIG_MAP, EVENT, SECRET, SERVICE_ACCOUNT, TENANT, WIDGET};
use rewire_tests::{Finished, Host, Kind, Scene, eventually, merged, rewire};
use serde_json::{Value, json};

const OBJECTS_OF_A_KIND: usize = 8;
const CONTROLLERS_OF_A_KIND: usize = 8;

/// A kind, the terms that can select it, and the fields of one random object.
struct Subject {
    kind: Kind,
    terms: &'static [&'static str],
    fields: fn(&mut Rng) -> Value,
}

const SUBJECTS: [Subject; 8] = [
    Subject { kind: WIDGET, terms: &["metadata.namespace="], fields: |_| json!({}) },
    Subject { kind: TENANT, terms: &["metadata.name=none"], fields: |_| json!({}) },
    Subject {
        kind: Kind::cluster_wide("v1", "Node", "nodes"),
        terms: &["spec.unschedulable=false", "spec.unschedulable=true"],
        fields: |rng| json!({"spec": {"unschedulable": maybe(rng, [true, false])}}),
    },
    Subject {
        kind: SECRET,
        terms: &["type=Opaque", "type=own", "type="],
        fields: |rng| json!({"type": maybe(rng, ["Opaque", "own", ""])}),
    },
    Subject {
        kind: Kind::namespaced("v1", "Service", "services"),
        terms: &["spec.type=ClusterIP", "spec.type=ExternalName", "spec.clusterIP=None"],
        fields: |rng| match maybe(rng, ["ClusterIP", "ExternalName"]) {
            Some("ExternalName") => json!({"spec": {"type": "ExternalName", "externalName": "a.example"}}),
            other => json!({"spec": {"type": other, "clusterIP": "None"}}),
        },
    },
    Subject {
        kind: Kind::namespaced("batch/v1", "Job", "jobs"),
        terms: &["status.successful=1", "status.successful=0", "status.successful="],
        fields: |rng| {
            let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
            json!({"spec": {"template": {"spec": pod}}, "status": {"succeeded": maybe(rng, [0, 1, 1])}})
        },
    },
    Subject {
        kind: EVENT,
        terms: &["source=a", "source=b", "source=", "reportingComponent=b", "involvedObject.kind=Node", "reason="],
        fields: |rng| {
            json!({
                "involvedObject": {"kind": maybe(rng, ["Node", "Pod"])},
                "source": {"component": maybe(rng, ["a"])},
                "reportingComponent": maybe(rng, ["b"]),
                "reason": maybe(rng, ["Why"]),
            })
        },
    },
    Subject {
        kind: Kind::namespaced("v1", "Pod", "pods"),
        terms: &[
            "spec.host=a",
            "spec.nodeName=",
            "spec.hostNetwork=false",
            "spec.restartPolicy=Always",
            "spec.schedulerName=default-scheduler",
            "spec.serviceAccountName=one",
            "status.phase=Pending",
            "status.podIP=10.0.0.1",
            "status.podIPs=",
        ],
        fields: |rng| {
            let account = if rng.bool() { "serviceAccount" } else { "serviceAccountName" };
            json!({
                "spec": {
                    "containers": [{"name": "a", "image": "a"}],
                    account: rng.choice(["one", "two"]),
                    "nodeName": maybe(rng, ["a", "b"]),
                    "hostNetwork": maybe(rng, [true, false]),
                    "restartPolicy": maybe(rng, ["Always", "Never"]),
                    "schedulerName": maybe(rng, ["own"]),
                },
                "status": {"phase": maybe(rng, ["Running"]), "podIPs": maybe(rng, [[json!({"ip": "10.0.0.1"})]])},
            })
        },
    },
];

const LABEL_TERMS: [&str; 9] =
    ["tier=web", "tier!=web", "tier=", "tier", "!tier", "tier in (web,db)", "tier notin (db)", "rank>3", "rank<7"];

/// One of `choices`, or else nothing.
fn maybe<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> Option<T> {
    choices.into_iter().nth(rng.usize(..=N))
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(members) = value else { return value };
    members.into_iter().filter(|(_, member)| !member.is_null()).map(|(name, it)| (name, without_nulls(it))).collect()
}

fn labels(rng: &mut Rng) -> Value {
    json!({"tier": maybe(rng, ["web", "db", ""]), "rank": maybe(rng, ["1", "5", "9", "x"])})
}

fn manifest(scene: &Scene, subject: &Subject, number: usize, rng: &mut Rng) -> Value {
    let namespace = subject.kind.namespaced.then(|| scene.namespace());
    let mut object = merged(
        merged(subject.kind.header(), (subject.fields)(rng)),
        json!({"metadata": {
            "namespace": namespace,
            "name": format!("{}-{number}", scene.namespace()),
            "labels": merged(labels(rng), json!({"scene": scene.namespace()})),
            "annotations": {"needs": rng.choice(["first", "second", "absent"])},
        }}),
    );
    if object["involvedObject"].is_object() {
        object["involvedObject"]["namespace"] = json!(namespace);
    }
    without_nulls(object)
}

/// A controller for some objects of a kind, which ConfigMaps also wake: by naming them, and by being named.
fn controller(scene: &Scene, subject: &Subject, number: usize, rng: &mut Rng) -> Value {
    let mut labels = vec![format!("scene={}", scene.namespace())];
    labels.extend(maybe(rng, LABEL_TERMS).filter(|_| rng.bool()).map(str::to_owned));
    let mut term = || rng.choice(subject.terms).unwrap().replacen('=', rng.choice(["=", "==", "!="]).unwrap(), 1);
    let fields = Vec::from_iter((0..1 + number % 2).map(|_| term()));
    let namespaces = if rng.bool() { vec![scene.namespace()] } else { Vec::new() };
    let selection = merged(
        subject.kind.header(),
        json!({"namespaces": namespaces, "labelSelector": labels.join(","), "fieldSelector": fields.join(",")}),
    );
    let referrers = merged(subject.kind.header(), json!({"path": "/metadata/annotations/needs"}));
    let maps = match number % 2 {
        0 => json!({"mapper": {"plugin": "referenced-by", "settings": referrers}, "reads": [selection]}),
        _ => json!({"mapper": {"plugin": "field-ref", "settings": {"path": "/data/target"}}}),
    };
    let name = format!("{}-{number}", subject.kind.plural);
    json!({"name": name, "for": selection, "watches": [scene.watch_with(CONFIG_MAP, maps)]})
}

/// By controller: how many events its watches saw, and the keys that it was asked for.
type Outcome = BTreeMap<String, (u64, BTreeSet<String>)>;

fn key(of: &Value) -> String {
    format!("{}/{}", of["namespace"].as_str().unwrap_or_default(), of["name"].as_str().unwrap())
}

fn replayed(config: &Value, input: &[Value]) -> Outcome {
    let folder = Scratch::new().unwrap();
    folder.write("rewire.yaml", config.to_string()).unwrap();
    folder.write("input", String::from_iter(input.iter().map(|item| format!("{item}\n")))).unwrap();
    let run = Finished::run(rewire().current_dir(folder.path()).args(["replay", "-crewire.yaml", "-ojson", "input"]));
    assert_eq!(run.code, Some(0), "{run:#?}");
    let mut outcome = Outcome::new();
    for line in run.json() {
        let (events, keys) = outcome.entry(line["controller"].as_str().unwrap().into()).or_default();
        *events += 1;
        keys.extend(line["requests"].as_array().unwrap().iter().map(key));
    }
    outcome
}

fn wait_agreement(scene: &Scene, host: &Host, config: &Value, replayed: &Outcome) {
    eventually(|| {
        let status = host.status();
        let calls = scene.reconciler.calls();
        for controller in config["controllers"].as_array().unwrap() {
            let name = controller["name"].as_str().unwrap();
            let state = status["controllers"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
            let events = state["watches"].as_array().unwrap().iter().map(|it| it["events"].as_u64().unwrap()).sum();
            let keys = calls.iter().filter(|call| call.body["controller"] == name).map(|call| key(&call.body));
            let live = (events, keys.collect());
            if live != replayed[name] {
                return Err(format!("{}\nlive:   {live:?}\nreplay: {:?}", controller["for"], replayed[name]));
            }
        }
        Ok(())
    });
}

fn assert_agreement(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let scene = Scene::shared();
    for account in ["one", "two"] {
        scene.create(SERVICE_ACCOUNT, account, json!({}));
    }
    let map = |name| scene.create(CONFIG_MAP, name, json!({"data": {"target": format!("target-of-{name}")}}));
    let mut stored = Vec::from(["first", "second"].map(map));
    let mut written = stored.clone();
    let mut objects = Vec::new();
    let mut controllers = Vec::new();
    for subject in &SUBJECTS {
        for number in 0..OBJECTS_OF_A_KIND {
            let object = manifest(&scene, subject, number, rng);
            let name = object["metadata"]["name"].as_str().unwrap().to_owned();
            let created = scene.create(subject.kind, &name, object.clone());
            let status = object.get("status").map(|status| scene.patch_status(subject.kind, &name, status.clone()));
            stored.push(status.unwrap_or(created));
            written.push(object);
            objects.push((subject.kind, name));
        }
        controllers.extend((0..CONTROLLERS_OF_A_KIND).map(|number| controller(&scene, subject, number, rng)));
    }
    let config = scene.config(controllers);
    let host = scene.launch_with(&config).ready();
    let listed = replayed(&config, &stored);
    wait_agreement(&scene, &host, &config, &listed);
    assert_eq!(replayed(&config, &written), listed, "a manifest is selected otherwise than its stored object");
    let selecting = listed.values().filter(|(events, _)| (3..2 + OBJECTS_OF_A_KIND as u64).contains(events)).count();
    assert!(selecting > listed.len() / 4, "only {selecting} selectors take some objects and leave others");

    // Objects enter and leave the selectors, and at last leave them all.
    for leaves in [false, true] {
        for (kind, name) in &objects {
            let labels = if leaves { json!({"scene": null}) } else { labels(rng) };
            let object = scene.patch(*kind, name, json!({"metadata": {"labels": labels}}));
            stored.push(json!({"type": "MODIFIED", "object": object}));
        }
    }
    wait_agreement(&scene, &host, &config, &replayed(&config, &stored));
}

#[test]
fn replay_selects_and_maps_as_a_live_host_does() {
    (1..=rewire_tests::sized(2, 20)).for_each(assert_agreement);
}
