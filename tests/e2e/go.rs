//! Go reconcilers behind `adapters/go`: a test operator, and `examples/rescan`.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use kube_rewire_sdk::testing::yaml;
use rewire_harness::{Process, Scratch, go_program};
use rewire_tests::kinds::{CONFIG_MAP, SCAN};
use rewire_tests::objects::scan;
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Host, Proxy, Scene, eventually, merged};
use serde_json::{Value, json};

/// A Go program whose first line is its address.
struct Operator {
    _process: Process,
    folder: Scratch,
}

impl Operator {
    fn start(program: &str, kubeconfig: &Path, arguments: &[&str]) -> Self {
        let (folder, mut command) = (Scratch::new().unwrap(), Command::new(go_program(program).unwrap()));
        let [out, log] = ["out", "log"].map(|name| File::create(folder.path().join(name)).unwrap());
        command.env_clear().env("KUBECONFIG", kubeconfig).args(arguments).stdout(out).stderr(log);
        Self { _process: Process::spawn(&mut command).unwrap(), folder }
    }

    fn lines(&self) -> Vec<String> {
        fs::read_to_string(self.folder.path().join("out")).unwrap().lines().map(str::to_owned).collect()
    }

    fn count(&self, start: &str) -> usize {
        self.lines().iter().filter(|line| line.starts_with(start)).count()
    }

    #[track_caller]
    fn wait(&self, start: &str, count: usize) {
        eventually(|| {
            let log = || fs::read_to_string(self.folder.path().join("log")).unwrap();
            let state = || format!("not {count} of {start:?} in {:?}. Its log:\n{}", self.lines(), log());
            (self.count(start) >= count).then_some(()).ok_or_else(state)
        });
    }

    fn reconciler(&self) -> Value {
        self.wait("127.0.0.1:", 1);
        json!({"reconciler": {"http": {"url": format!("http://{}", self.lines()[0])}}})
    }

    fn host(&self, scene: &Scene) -> Host {
        scene.run(merged(self.reconciler(), json!({"for": scene.watch(CONFIG_MAP)})))
    }
}

const OPERATOR: &str = "tests/go/operator";

fn doing(what: &str) -> Value {
    json!({"data": {"do": what}})
}

#[test]
fn a_go_reconcilers_requeues_errors_and_panics_reach_the_queue() {
    let scene = Scene::shared();
    let operator = Operator::start(OPERATOR, &Cluster::shared().plane.kubeconfig(), &[scene.namespace()]);
    let host = operator.host(&scene);
    for what in ["refuse", "wait", "succeed", "requeue", "fail", "panic"] {
        scene.create(CONFIG_MAP, what, doing(what));
    }
    ["requeue", "fail", "panic"].into_iter().for_each(|what| operator.wait(what, 3));
    // The one timer that stays is the hour's. A retry of the terminal error would be another, or would have run.
    let status = host.wait_status("/controllers/0", |it| it["timers"] == 1 && it["waiting"] == 0 && it["running"] == 0);
    assert_eq!((&status["reconciles"], &status["failures"]), (&json!(12), &json!(5)));
    assert_eq!(["refuse", "wait", "succeed"].map(|what| operator.count(what)), [1, 1, 1]);
    for words in ["the disk is full", "the spec is wrong", "panic: out of luck"] {
        host.wait_log(&[words]);
    }
}

#[test]
fn a_go_reconciler_never_runs_on_a_cache_that_is_older_than_the_event() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let operator = Operator::start(OPERATOR, &proxy.kubeconfig(), &["-cache-timeout=500ms", scene.namespace()]);
    let host = operator.host(&scene);
    for name in ["edited", "deleted"] {
        scene.create(CONFIG_MAP, name, doing("old"));
        operator.wait(&format!("{name} old"), 1);
    }

    // Lists get through, so the adapter can compare its cache with the server.
    let lag = proxy.inject(Fault::Hold, |request| request.watches(CONFIG_MAP));
    proxy.cut_watches(CONFIG_MAP);
    scene.patch(CONFIG_MAP, "edited", doing("new"));
    scene.delete(CONFIG_MAP, "deleted");
    scene.create(CONFIG_MAP, "created", doing("new"));
    for name in ["edited", "deleted", "created"] {
        host.wait_log(&[name, "the cache of ConfigMap", "behind"]);
    }
    assert_eq!(operator.lines()[1..], ["edited old", "deleted old"]);

    drop(lag);
    operator.wait("", 6);
    let mut runs = operator.lines().split_off(3);
    runs.sort();
    assert_eq!(runs, ["created new", "deleted gone", "edited new"]);
}

#[test]
fn a_cached_namespace_where_nothing_happens_does_not_hold_a_run_up() {
    let (scene, quiet, proxy) = (Scene::shared(), Scene::shared(), Proxy::to(Cluster::shared()));
    // Its watch would bring a bookmark after a minute, and so hide the wait.
    let path = format!("/{}/", quiet.namespace());
    let _no_bookmarks = proxy.inject(Fault::Hold, move |request| {
        request.watches(CONFIG_MAP) && request.path.contains(&path) && !request.query.contains_key("sendInitialEvents")
    });
    let operator = Operator::start(OPERATOR, &proxy.kubeconfig(), &[scene.namespace(), quiet.namespace()]);
    let _host = operator.host(&scene);
    for name in ["first", "second"] {
        scene.create(CONFIG_MAP, name, doing("new"));
        operator.wait(&format!("{name} new"), 1);
    }
}

/// The rescan example with this interval. Its scanner prints the image.
fn rescan(scene: &Scene, interval: &str) -> (Operator, Host) {
    let kubeconfig = Cluster::shared().plane.kubeconfig();
    let operator = Operator::start("examples/rescan", &kubeconfig, &["-listen=127.0.0.1:0", "/bin/echo"]);
    let controller = yaml(include_str!("../../examples/rescan/rewire.yaml"))["controllers"][0].take();
    let watch = scene.watch_with(SCAN, json!({"mapper": {"settings": {"interval": interval}}}));
    let host = scene.run(merged(merged(controller, operator.reconciler()), json!({"for": watch})));
    (operator, host)
}

#[test]
fn the_rescan_example_scans_twice_an_interval_apart_and_a_restart_scans_nothing_early() {
    const INTERVAL: Duration = Duration::from_secs(3);
    let (scene, names) = (Scene::shared(), ["web", "db"]);
    let scanned_after = |name: &str, last: jiff::Timestamp| {
        eventually(|| {
            let time = scene.get(SCAN, name)["status"]["lastScanTime"].as_str().map(|time| time.parse().unwrap());
            time.filter(|time| *time > last).ok_or(format!("{name} has no scan after {last}"))
        })
    };
    let (operator, host) = rescan(&scene, "1h");
    for name in names {
        scene.create(SCAN, name, merged(scan(), json!({"spec": {"name": name}})));
    }
    let first = names.map(|name| scanned_after(name, jiff::Timestamp::MIN));
    assert_eq!(names.map(|name| operator.count(&format!("{name}@sha256:"))), [1, 1]);
    drop((host, operator));

    // However long a restart takes, nothing is due within the hour.
    let (operator, host) = rescan(&scene, "1h");
    let status = host.wait_status("/controllers/0", |controller| controller["timers"] == 2);
    assert_eq!((&status["reconciles"], operator.lines().len()), (&json!(0), 1));
    drop((host, operator));

    let _running = rescan(&scene, "3s");
    for (name, first) in names.into_iter().zip(first) {
        let second = scanned_after(name, first);
        let third = scanned_after(name, second);
        for gap in [second.duration_since(first), third.duration_since(second)] {
            assert!(gap.unsigned_abs() >= INTERVAL, "{name} was scanned again after {gap:?}");
        }
    }
}
