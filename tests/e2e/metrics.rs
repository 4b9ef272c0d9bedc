//! `/metrics`, and the alert rules and the dashboard in `deploy/monitoring`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::process::Command;

use rewire_harness::{Scratch, Tool, repository};
use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::monitoring::Prometheus;
use rewire_tests::objects::{labelled, numbered};
use rewire_tests::plugins::{built, digest, unruly, with_unruly};
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Finished, Gate, Host, Proxy, Reply, Scene};
use serde_json::{Value, json};

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

fn promtool(arguments: &[&str]) -> Command {
    let mut promtool = Command::new(Tool::PROMTOOL.get().unwrap());
    promtool.current_dir(repository()).args(arguments);
    promtool
}

/// A leader that has every metric: its watch has a predicate, a shadow, and a mapper that fails on `bad`.
fn with_everything(scene: &Scene) -> Host {
    let mapper = unruly(json!({"does": "panic", "on": "bad"}));
    let watch = json!({"predicates": ["labels-changed"], "mapper": mapper, "shadow": {"mapper": "self"}});
    let config = with_unruly(scene.config([json!({"for": scene.watch_with(CONFIG_MAP, watch)})]), json!({}));
    scene.launch_with(&config).args(["--leader-elect", "--leader-election-namespace", scene.namespace()]).ready()
}

#[test]
fn reconciles_and_the_queue_are_counted_as_controller_runtime_counts_them() {
    let (scene, gate) = (Scene::shared(), Gate::shut());
    let held = gate.clone();
    scene.reconciler.script(move |call| match call.name.as_str() {
        "later" => Reply::json(json!({"requeueAfter": "1h"})),
        "failing" => Reply::json(json!({"error": "no luck"})),
        "hopeless" => Reply::json(json!({"error": "no luck", "terminal": true})),
        "fine" => Reply::done(),
        _ => Reply::done().behind(&held),
    });
    let backoff = json!({"initial": "1h", "max": "1h"});
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "workers": 2, "backoff": backoff}));
    scene.create_all(CONFIG_MAP, &["later", "failing", "hopeless", "fine"].map(str::to_owned), &json!({}));
    scene.create_all(CONFIG_MAP, &numbered("held", 5), &json!({}));

    host.wait_metrics(&[
        (r#"controller_runtime_reconcile_total{controller="test",result="success"}"#, 1),
        (r#"controller_runtime_reconcile_total{controller="test",result="requeue_after"}"#, 1),
        (r#"controller_runtime_reconcile_total{controller="test",result="requeue"}"#, 0),
        (r#"controller_runtime_reconcile_total{controller="test",result="error"}"#, 2),
        (r#"controller_runtime_reconcile_errors_total{controller="test"}"#, 2),
        (r#"controller_runtime_terminal_reconcile_errors_total{controller="test"}"#, 1),
        (r#"controller_runtime_reconcile_panics_total{controller="test"}"#, 0),
        (r#"controller_runtime_reconcile_timeouts_total{controller="test"}"#, 0),
        (r#"controller_runtime_reconcile_time_seconds_bucket{controller="test",le="60"}"#, 4),
        (r#"controller_runtime_max_concurrent_reconciles{controller="test"}"#, 2),
        (r#"controller_runtime_active_workers{controller="test"}"#, 2),
        (r#"workqueue_depth{controller="test",name="test",priority="0"}"#, 3),
        (r#"workqueue_depth{controller="test",name="test",priority="-100"}"#, 0),
        (r#"workqueue_adds_total{controller="test",name="test"}"#, 9),
        (r#"workqueue_retries_total{controller="test",name="test"}"#, 2),
        (r#"workqueue_queue_duration_seconds_count{controller="test",name="test"}"#, 6),
        (r#"workqueue_work_duration_seconds_count{controller="test",name="test"}"#, 4),
        (r#"rewire_timers{controller="test"}"#, 2),
    ]);
    let metrics = host.metrics();
    let age = |name: &str| metrics[&format!(r#"workqueue_{name}_seconds{{controller="test",name="test"}}"#)];
    assert!(0.0 < age("longest_running_processor") && age("longest_running_processor") < age("unfinished_work"));
    assert!(metrics["process_cpu_seconds_total"] > 0.0);
    let bounds = |name: &str| {
        let series = metrics.keys().filter(|series| series.starts_with(&format!("{name}_bucket")));
        series.map(|series| series.rsplit('"').nth(1).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(bounds("controller_runtime_reconcile_time_seconds").len(), 41);
    let decades = bounds("workqueue_queue_duration_seconds");
    assert!(
        decades.len() == 13 && ["1e-08", "9.999999999999999e-05", "0.001", "1000"].iter().all(|b| decades.contains(b)),
        "{decades:?}"
    );
}

#[test]
fn a_reconcile_that_runs_out_of_time_counts_as_a_timeout() {
    let scene = Scene::shared();
    scene.reconciler.script(|_| Reply::done().behind(&Gate::shut()));
    let (backoff, reconciler) = (json!({"initial": "1h", "max": "1h"}), json!({"http": {"timeout": "100ms"}}));
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "backoff": backoff, "reconciler": reconciler}));
    scene.create(CONFIG_MAP, "slow", json!({}));
    host.wait_metrics(&[(r#"controller_runtime_reconcile_timeouts_total{controller="test"}"#, 1)]);
}

#[test]
fn requests_relists_and_failing_informers_are_counted() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create(CONFIG_MAP, "map", json!({}));
    let host = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(proxy.kubeconfig()).ready();
    let of_maps = |name: &str| format!(r#"rewire_{name}{{api_version="v1",kind="ConfigMap"}}"#);
    proxy.wait_open_watches(CONFIG_MAP, 1);
    let _gone = proxy.lose_history(CONFIG_MAP, Fault::Status(410), || {
        host.wait_metrics(&[(of_maps("informers_failing"), 1), (of_maps("cache_objects"), 1)]);
        scene.delete(CONFIG_MAP, "map");
    });
    host.wait_metrics(&[(of_maps("informers_failing"), 0), (of_maps("relists_total"), 1), (of_maps("cache_bytes"), 0)]);

    let requests: Vec<_> = host.metrics().into_iter().filter(|(series, _)| series.starts_with("rest_client")).collect();
    let gone = requests.iter().find(|(series, _)| series.contains(r#"{code="410",host="127.0.0.1:"#));
    assert!(gone.is_some_and(|(series, count)| series.ends_with(r#",method="GET"}"#) && *count == 1.0), "{requests:?}");
}

#[test]
fn events_drops_keys_and_failures_are_counted_with_no_objects_name_and_promtool_finds_nothing() {
    let scene = Scene::shared();
    let host = with_everything(&scene);
    scene.create(CONFIG_MAP, "good-object", json!({}));
    scene.patch(CONFIG_MAP, "good-object", json!({"data": {"no": "label"}}));
    scene.patch(CONFIG_MAP, "good-object", labelled("edited", "yes"));
    scene.create(CONFIG_MAP, "bad-object", json!({}));
    host.offer("rewire.yaml", "").unwrap_err();

    let plugin = r#"plugin="unruly",role="mapper""#;
    let info = format!(r#"digest="{}",{plugin}"#, digest(&fs::read(built("unruly")).unwrap()));
    let series = |name: &str, labels: &str| format!(r#"rewire_{name}{{controller="test",{labels},watch="configmap"}}"#);
    host.wait_metrics(&[
        // Two of them are the sweep's.
        (series("events_total", r#"event="create""#), 4),
        (series("events_total", r#"event="update""#), 2),
        (series("events_dropped_total", r#"predicate="labels-changed""#), 1),
        (series("plugin_info", &info), 1),
        (series("plugin_calls_total", plugin), 13),
        (series("plugin_failures_total", r#"plugin="unruly",reason="trap",role="mapper""#), 10),
        (series("shadow_events_total", r#"result="different""#), 2),
    ]);
    host.wait_metrics(&[
        (r#"rewire_event_keys_sum{controller="test",watch="configmap"}"#, 3),
        (r#"rewire_event_keys_count{controller="test",watch="configmap"}"#, 3),
        (r#"rewire_parked_events{controller="test",watch="configmap"}"#, 2),
        (r#"rewire_sweeps_total{controller="test",reason="parked"}"#, 1),
        (r#"rewire_reloads_total{result="rejected"}"#, 1),
        (r#"leader_election_master_status{name="rewire"}"#, 1),
        ("rewire_reload_rejected", 1),
        ("rewire_ready", 1),
    ]);

    let (text, folder) = (host.get("metrics", "/metrics").1, Scratch::new().unwrap());
    assert!(!text.contains("-object") && !text.contains(scene.namespace()), "{text}");
    let page = File::open(folder.write("metrics", &text).unwrap()).unwrap();
    let checked = Finished::run(promtool(&["check", "metrics"]).stdin(page));
    assert_eq!((checked.code, checked.stdout + &checked.stderr), (Some(0), String::new()));

    let docs = read("docs/operations.md");
    let names = text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let unexplained: Vec<_> = names.filter(|name| name.starts_with("rewire_") && !docs.contains(name)).collect();
    assert_eq!(unexplained, [""; 0]);
}

#[test]
fn a_standby_says_so() {
    let scene = Scene::shared();
    let leader = with_everything(&scene);
    leader.wait_metrics(&[(r#"leader_election_master_status{name="rewire"}"#, 1)]);
    with_everything(&scene).wait_metrics(&[(r#"leader_election_master_status{name="rewire"}"#, 0)]);
}

#[test]
fn the_series_of_a_replaced_plugin_a_removed_watch_and_a_removed_controller_go_away() {
    let scene = Scene::shared();
    let secrets = scene.watch_with(SECRET, json!({"name": "gone-watch", "mapper": "self"}));
    let first = json!({"for": scene.watch_with(CONFIG_MAP, json!({"mapper": "unruly"})), "watches": [secrets]});
    let config = scene.config([first, json!({"name": "gone-controller", "for": scene.watch(SECRET)})]);
    let host = scene.launch_with(&with_unruly(config, json!({}))).ready();
    let words = ["unruly", "gone-watch", "gone-controller", "Secret"];
    let mentioned = || {
        let metrics = host.metrics();
        words.map(|word| metrics.keys().any(|series| series.contains(word)))
    };
    assert_eq!(mentioned(), [true; 4]);
    host.reload(&scene.config([json!({"for": scene.watch(CONFIG_MAP)})])).unwrap();
    host.wait_metrics(&[(r#"rewire_swaps_total{controller="test",watch="configmap"}"#, 1)]);
    assert_eq!(mentioned(), [false; 4]);
}

#[test]
fn each_alert_fires_for_its_trouble_alone_and_the_docs_say_what_to_do() {
    let tested = Finished::run(&mut promtool(&["test", "rules", "tests/monitoring/alerts.yaml"]));
    assert_eq!(tested.code, Some(0), "{}{}", tested.stdout, tested.stderr);
    let [rules, tests, docs] =
        ["deploy/monitoring/alerts.yaml", "tests/monitoring/alerts.yaml", "docs/operations.md"].map(read);
    for alert in rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")) {
        assert!(tests.contains(alert) && docs.contains(alert), "{alert} has no test, or is not in the docs");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_real_prometheus_answers_every_query_of_the_dashboard_and_has_all_that_the_alerts_need() {
    let scene = Scene::shared();
    let host = with_everything(&scene);
    let prometheus = Prometheus::scraping(&host, &repository().join("deploy/monitoring/alerts.yaml"));
    // A rate needs a scrape from before the events.
    prometheus.wait_answer("rewire_ready == 1");
    scene.create_all(CONFIG_MAP, &["good", "bad"].map(str::to_owned), &json!({}));
    host.offer("rewire.yaml", "").unwrap_err();

    let dashboard: Value = serde_json::from_str(&read("deploy/monitoring/dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter().filter(|panel| panel["type"] != "row");
    let queries = panels.flat_map(|panel| panel["targets"].as_array().unwrap()).map(|t| t["expr"].as_str().unwrap());
    let variables = dashboard["templating"]["list"].as_array().unwrap()[1..].iter().map(|variable| {
        let query = variable["query"].as_str().unwrap();
        let (series, label) = query["label_values(".len()..query.len() - 1].rsplit_once(", ").unwrap();
        format!(r#"{series} and {{{label}!=""}}"#)
    });
    let values =
        [("$job", "rewire"), ("$instance", "127.0.0.1:.*"), ("$controller", "test"), ("$__rate_interval", "5m")];
    for query in queries.map(str::to_owned).chain(variables) {
        prometheus.wait_answer(&values.iter().fold(query, |query, (variable, value)| query.replace(variable, value)));
    }

    let rules = read("deploy/monitoring/alerts.yaml");
    let code = rules.lines().filter(|line| !line.trim().starts_with('#'));
    let words = code.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    words
        .filter(|word| word.contains('_'))
        .collect::<BTreeSet<_>>()
        .iter()
        .for_each(|name| prometheus.wait_answer(name));
    for alert in ["RewireReloadRejected", "RewirePluginFailing", "RewireEventsParked"] {
        prometheus.wait_answer(&format!(r#"ALERTS{{alertname="{alert}"}}"#));
    }
}
