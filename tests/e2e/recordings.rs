//! `--record` and `dump`, and what replays from them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rewire_harness::{Scratch, repository};
use rewire_tests::kinds::{CONFIG_MAP, SECRET, TENANT, WIDGET};
use rewire_tests::objects::{labelled, numbered, owned_by};
use rewire_tests::proxy::Fault;
use rewire_tests::{
    Cluster, Finished, Host, Kind, Proxy, Scene, assert_says, eventually, merged, names, rewire, sized,
};
use rustix::process::Signal;
use serde_json::{Value, json};

/// For each watch and object, its decisions in order.
type Decisions = BTreeMap<(String, String), Vec<Value>>;

fn replay(config: &Path, input: &Path) -> Finished {
    Finished::run(rewire().args(["replay", "-o", "json", "-c"]).arg(config).arg(input))
}

fn replayed(host: &Host, input: &Path) -> Decisions {
    let run = replay(&host.folder().path().join("rewire.yaml"), input);
    assert_eq!((run.code, &*run.stderr), (Some(0), ""));
    let key = |key: &Value| {
        key["namespace"].as_str().map(|namespace| format!("{namespace}/")).unwrap_or_default()
            + key["name"].as_str().unwrap()
    };
    let mut decisions = Decisions::new();
    for line in run.json() {
        let requests = Value::from_iter(
            line["requests"].as_array().unwrap().iter().map(|r| json!([key(r), r["priority"], r["afterMs"]])),
        );
        let object = format!("{}/{}", line["object"]["kind"].as_str().unwrap(), key(&line["object"]));
        let decision = json!([line["event"], line["initialList"], line["resync"], line["droppedBy"], requests]);
        decisions.entry((line["watch"].as_str().unwrap().into(), object)).or_default().push(decision);
    }
    decisions
}

/// What the host's journal holds on one watch and object.
fn journalled(host: &Host, (watch, object): &(String, String)) -> Vec<Value> {
    let story: Value = serde_json::from_str(&host.get("admin", &format!("/v1/explain?object={object}")).1).unwrap();
    let story = story["watches"].as_array().unwrap().iter().find(|story| story["watch"] == **watch).unwrap();
    let decisions = story["decisions"].as_array().unwrap().iter().rev().map(|one| {
        let requests = Value::from_iter(
            one["requests"].as_array().unwrap().iter().map(|r| json!([r["key"], r["priority"], r["afterMs"]])),
        );
        let initial = one["occasion"] == "initial-list" || one["occasion"] == "sweep";
        json!([one["event"], initial, one["occasion"] == "resync", one["droppedBy"]["predicate"], requests])
    });
    decisions.collect()
}

/// Waits until the host has evaluated as many events as its recording replays to, and gives those.
fn wait_replayable(host: &Host, recording: &Path) -> Decisions {
    eventually(|| {
        let watches = host.status()["controllers"][0]["watches"].take();
        let made: u64 = watches.as_array().unwrap().iter().map(|watch| watch["events"].as_u64().unwrap()).sum();
        let decisions = replayed(host, recording);
        let count = decisions.values().map(Vec::len).sum::<usize>() as u64;
        if count == made {
            Ok(decisions)
        } else {
            Err(format!("the host made {made} decisions, and the recording has {count}"))
        }
    })
}

mod soak {
    use super::*;

    #[test]
    fn a_recording_with_reads_a_relist_a_late_kind_and_a_sweep_replays_to_the_hosts_decisions() {
        const LATE: Kind = Kind::namespaced("recorded.example.com/v1", "Late", "lates");
        let (scene, proxy, folder) = (Scene::shared(), Proxy::to(Cluster::shared()), Scratch::new().unwrap());
        let (maps, recording) = (numbered("map", sized(25, 250)), folder.path().join("recording.jsonl"));
        scene.create_all(CONFIG_MAP, &maps, &json!({}));
        let user = |name: &str, uses: &[String]| json!({"spec": {"uses": uses}, "metadata": {"name": name}});
        scene.create(WIDGET, "a", user("a", &maps[..10]));
        scene.create(WIDGET, "b", user("b", &maps[5..20]));

        let used =
            json!({"plugin": "referenced-by", "settings": merged(WIDGET.header(), json!({"path": "/spec/uses/*"}))});
        let due =
            json!({"plugin": "rescan-due", "settings": {"timestamp": "/metadata/creationTimestamp", "interval": "1h"}});
        let watches = json!([
            scene.watch_with(
                CONFIG_MAP,
                json!({"predicates": ["labels-changed"], "mapper": used, "reads": [scene.watch(WIDGET)]})
            ),
            scene.watch_with(
                CONFIG_MAP,
                json!({"name": "odd", "labelSelector": "round in (2, 6)", "metadataOnly": true, "mapper": due})
            ),
            scene.watch_with(LATE, json!({"optional": true, "mapper": "self"})),
        ]);
        let launch =
            scene.launch([json!({"for": scene.watch(WIDGET), "watches": watches})]).kubeconfig(proxy.kubeconfig());
        let host = launch.args(["--record".as_ref(), recording.as_os_str()]).ready();
        let wait_events = |watch: usize, count: usize| {
            host.wait_status(&format!("/controllers/0/watches/{watch}/events"), |seen| *seen == count)
        };
        let churn = |rounds: std::ops::Range<usize>| {
            for round in rounds {
                let patch = if round % 2 == 0 {
                    labelled("round", &round.to_string())
                } else {
                    json!({"data": {"round": round.to_string()}})
                };
                scene.patch_all(CONFIG_MAP, &maps[1..], &patch);
            }
        };

        churn(0..20);
        let mut seen = maps.len() + 20 * (maps.len() - 1);
        wait_events(1, seen);
        scene.patch(WIDGET, "a", user("a", &maps[15..]));
        wait_events(0, 3);
        let gone = proxy.lose_history(CONFIG_MAP, Fault::InStream(410), || {
            scene.delete(CONFIG_MAP, &maps[0]);
            scene.patch(CONFIG_MAP, &maps[16], labelled("missed", "yes"));
        });
        seen += 2;
        wait_events(1, seen);
        drop(gone);
        scene.define(LATE);
        scene.create(LATE, "late", json!({}));
        wait_events(3, 1);
        host.ask(&["sweep", "test"]);
        host.ask(&["trigger", "test", "widget", &format!("{}/b", scene.namespace())]);
        churn(20..41);
        wait_events(1, seen + 22 * (maps.len() - 1));

        let decisions = wait_replayable(&host, &recording);
        assert_eq!(decisions.len(), 2 * maps.len() + 2);
        assert!(host.status()["controllers"][0]["watches"][1]["relists"].as_u64() >= Some(1));
        decisions.iter().for_each(|(topic, replayed)| assert_eq!(*replayed, journalled(&host, topic), "{topic:?}"));
    }
}

#[test]
fn a_recording_notes_the_scope_and_the_resyncs_and_keeps_secret_data_out() {
    let (scene, folder) = (Scene::shared(), Scratch::new().unwrap());
    let recording = folder.write("recording.jsonl", "an earlier one").unwrap();
    let tenant = scene.create(TENANT, &format!("recorded-{}", scene.namespace()), labelled("scene", scene.namespace()));
    let applied = json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "aHVudGVyMg=="}});
    let secret = merged(owned_by(&tenant), json!({"metadata": applied, "data": {"password": "aHVudGVyMg=="}}));
    scene.create(SECRET, "before", secret.clone());
    let controller =
        json!({"for": scene.watch_with(TENANT, json!({"resync": "100ms"})), "owns": [scene.watch(SECRET)]});
    let host = scene.launch([controller]).args(["--record".as_ref(), recording.as_os_str()]).ready();
    scene.create(SECRET, "after", secret);
    host.wait_status("/controllers/0/watches", |watches| {
        watches[0]["events"].as_u64() > Some(1) && watches[1]["events"] == 2
    });
    let dump = host.ask(&["dump"]).stdout;
    host.signal(Signal::TERM);
    assert_eq!(host.wait_exit(), Some(0));

    let text = fs::read_to_string(&recording).unwrap();
    assert!(
        [&text, &dump].iter().all(|text| text.contains("\"after\"") && !text.contains("aHVudGVyMg")),
        "{text}{dump}"
    );
    assert_eq!(fs::read_to_string(recording.with_added_extension("1")).unwrap(), "an earlier one");
    let decisions = replayed(&host, &recording);
    let name = tenant["metadata"]["name"].as_str().unwrap();
    assert_eq!(
        decisions[&("secret".into(), format!("Secret/{}/after", scene.namespace()))][0][4],
        json!([[name, 0, 0]])
    );
    assert_eq!(
        decisions[&("tenant".into(), format!("Tenant/{name}"))][1],
        json!(["update", false, true, null, [[name, -100, 0]]])
    );
}

#[test]
fn a_dump_replays_the_recent_events_from_the_state_ahead_of_them() {
    let (scene, folder) = (Scene::shared(), Scratch::new().unwrap());
    scene.create_all(CONFIG_MAP, &["edited".into(), "deleted".into(), "idle".into()], &json!({}));
    let host = scene.run(json!({"for": scene.watch_with(CONFIG_MAP, json!({"predicates": ["labels-changed"]}))}));
    scene.patch(CONFIG_MAP, "edited", labelled("a", "b"));
    scene.patch(CONFIG_MAP, "edited", json!({"data": {"a": "b"}}));
    scene.delete(CONFIG_MAP, "deleted");
    scene.create(CONFIG_MAP, "new", json!({}));
    scene.reconciler.wait_for("new", 1);

    let dump =
        eventually(|| Some(host.ask(&["dump"]).stdout).filter(|dump| dump.contains("ADDED")).ok_or("no create".into()));
    let decisions = replayed(&host, &folder.write("dump.jsonl", dump).unwrap());
    assert_eq!(decisions.values().map(Vec::len).collect::<Vec<_>>(), [2, 3, 1, 1]);
    decisions.iter().for_each(|(topic, replayed)| assert_eq!(*replayed, journalled(&host, topic), "{topic:?}"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_stops_the_recording_loudly_and_not_the_host() {
    let scene = Scene::shared();
    let host = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).args(["--record", "/dev/full"]).ready();
    host.wait_log(&["ERROR", "the recording has stopped", "No space left"]);
    assert_says(&host.tell(&["status"]), &["STOPPED", "No space left"]);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
}

#[test]
fn a_disk_that_takes_nothing_stops_the_recording_and_holds_up_neither_events_nor_the_exit() {
    let (scene, folder) = (Scene::shared(), Scratch::new().unwrap());
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    scene.create(CONFIG_MAP, "large", json!({"data": {"filling": "x".repeat(1_000_000)}}));
    let controller = json!({"for": scene.watch(CONFIG_MAP), "reconciler": "log"});
    let host = scene.launch([controller]).args(["--record".as_ref(), pipe.as_os_str()]).ready();
    (0..70).for_each(|_| drop(host.ask(&["trigger", "test", "configmap", &format!("{}/large", scene.namespace())])));
    host.wait_log(&["ERROR", "the recording has stopped", "64 MiB behind"]);
    host.wait_status("/controllers/0/watches/0/events", |events| *events == 71);
    host.signal(Signal::TERM);
    assert_eq!(host.wait_exit(), Some(0));
}

/// The samples in `tests/recordings` are what users have stored. They are never changed or made again.
#[test]
fn a_recording_of_each_released_format_replays_whole() {
    let versions: Vec<_> =
        fs::read_dir(repository().join("tests/recordings")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!versions.is_empty());
    for folder in versions {
        let run = replay(&folder.join("rewire.yaml"), &folder.join("recording.jsonl"));
        assert_eq!((run.code, &*run.stderr), (Some(0), ""), "{folder:?}");
        let expected = fs::read_to_string(folder.join("expected.jsonl")).unwrap();
        let (lines, expected): (_, Vec<Value>) =
            (run.json(), expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect());
        assert_eq!(lines.len(), expected.len());
        // Later releases may add members to a line.
        lines.into_iter().zip(expected).for_each(|(line, expected)| assert_eq!(merged(line.clone(), expected), line));
    }
}

#[test]
fn a_recording_that_is_cut_short_replays_up_to_the_cut_and_one_from_the_future_is_refused() {
    let (sample, folder) = (repository().join("tests/recordings/v1"), Scratch::new().unwrap());
    let text = fs::read_to_string(sample.join("recording.jsonl")).unwrap();
    let run = |text: &str| replay(&sample.join("rewire.yaml"), &folder.write("cut.jsonl", text).unwrap());
    let last = text.rfind(r#"{"type":"MODIFIED""#).unwrap();
    let (clean, cut) = (run(&text[..last]), run(&text[..last + 150]));
    assert_eq!((cut.code, &cut.stdout), (Some(0), &clean.stdout));
    assert!(!clean.stdout.is_empty() && clean.stderr.is_empty(), "{clean:?}");
    assert_says(&cut.stderr, &["warning", &format!("cut.jsonl:{}", text[..last].lines().count() + 1), "cut short"]);
    run(&text.replacen(r#""version":1"#, r#""version":99"#, 1)).assert_refused(&["cut.jsonl:1", "version 99"]);
}
