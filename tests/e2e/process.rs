//! The host as a process: its probes, its output and its end.

use rewire_tests::kinds::{CONFIG_MAP, ROLE, SECRET};
use rewire_tests::objects::numbered;
use rewire_tests::proxy::Fault;
use rewire_tests::{Cluster, Gate, Host, Proxy, Reply, Scene, Stream, assert_says, eventually, names};
use rustix::process::Signal;
use serde_json::{Value, json};

#[test]
fn the_log_reconciler_prints_one_line_without_the_object() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "reconciler": "log"}));
    let created = scene.create(CONFIG_MAP, "noted", json!({}));

    let line = eventually(|| host.lines(Stream::Stdout).into_iter().next().ok_or_else(|| "no line".to_owned()));
    let (namespace, version) = (scene.namespace(), &created["metadata"]["resourceVersion"]);
    let expected = json!({
        "controller": "test", "namespace": namespace, "name": "noted", "priority": 0, "attempt": 1,
        "causes": [{"watch": "configmap", "event": "create", "kind": "ConfigMap", "namespace": namespace, "name": "noted"}],
        "observed": [{"apiVersion": "v1", "kind": "ConfigMap", "resourceVersion": version}],
    });
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), expected);
    for line in host.lines(Stream::Stderr) {
        assert!(serde_json::from_str::<Value>(&line).is_ok_and(|line| line["level"].is_string()), "{line}");
    }
}

#[test]
fn readyz_says_what_it_waits_for_and_nothing_runs_until_then() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create(CONFIG_MAP, "early", json!({}));
    let slow = proxy.inject(Fault::Hold, |request| request.lists(SECRET));
    let controller = json!({"for": scene.watch(CONFIG_MAP), "owns": [scene.watch(SECRET)]});
    let host = scene.launch([controller]).kubeconfig(proxy.kubeconfig()).start();

    proxy.wait_open_watches(CONFIG_MAP, 1);
    let text = host.wait_unready(&["Secret"]);
    assert!(serde_json::from_str::<Value>(&text).is_err(), "not plain text: {text}");
    assert_eq!(host.get("health", "/healthz").0, 200);
    assert_eq!(names(&scene.reconciler.calls()), [""; 0]);

    drop(slow);
    host.wait_ready();
    assert_eq!(names(&scene.reconciler.take(1)), ["early"]);
}

/// A host that has been told to stop while one reconcile waits for the gate and two keys wait behind it.
fn stopping(scene: &Scene, signal: Signal) -> (Host, Gate) {
    let gate = Gate::shut();
    let held = gate.clone();
    scene.reconciler.script(move |_| Reply::json(json!({"error": "finished at last"})).behind(&held));
    scene.create_all(CONFIG_MAP, &numbered("key", 3), &json!({}));
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    scene.reconciler.take(1);
    host.signal(signal);
    host.wait_log(&["shutting down"]);
    (host, gate)
}

#[test]
fn sigterm_and_sigint_let_a_running_reconcile_finish_and_start_no_other() {
    for signal in [Signal::TERM, Signal::INT] {
        let scene = Scene::shared();
        let (host, gate) = stopping(&scene, signal);
        assert_eq!(host.get("health", "/healthz").0, 200);
        gate.open();
        assert_eq!(host.wait_exit(), Some(0));
        assert_eq!(scene.reconciler.calls().len(), 1);
        eventually(|| match host.lines(Stream::Stderr).iter().any(|line| line.contains("finished at last")) {
            true => Ok(()),
            false => Err("the host did not read the reply".to_owned()),
        });
    }
}

#[test]
fn a_reconcile_that_never_ends_does_not_keep_the_host_from_stopping() {
    let scene = Scene::shared();
    let (host, _shut) = stopping(&scene, Signal::TERM);
    host.signal(Signal::TERM);
    assert_eq!(host.wait_exit(), Some(0));
}

#[test]
fn sigterm_works_before_the_first_sync() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let _silent = proxy.inject(Fault::Silence, |_| true);
    let host = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(proxy.kubeconfig()).start();
    proxy.wait_requests(1, |_| true);
    host.signal(Signal::TERM);
    assert_eq!(host.wait_exit(), Some(0));
}

/// One controller prints each key, and the other logs a failure for each, while nobody reads `stream`.
fn survives_unread(stream: Stream) {
    let scene = Scene::shared();
    let complaint = json!({"error": "so much to say ".repeat(20), "terminal": true});
    scene.reconciler.script(move |_| Reply::json(complaint.clone()));
    let wiring = |name: &str| json!({"name": name, "for": scene.watch(CONFIG_MAP), "watches": [scene.doorbell()]});
    let mut printing = wiring("printing");
    printing["reconciler"] = json!("log");
    let host = scene.launch([printing, wiring("failing")]).ready();
    host.clog(stream);

    scene.wake(numbered("key", 500));
    scene.reconciler.take(500);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_eq!(host.get("health", "/healthz").0, 200);
    assert_eq!(host.get("health", "/readyz").0, 200);
    host.signal(Signal::TERM);
    assert_eq!(host.wait_exit(), Some(0));
}

#[test]
fn standard_output_that_nobody_reads_blocks_nothing_else() {
    survives_unread(Stream::Stdout);
}

#[test]
fn standard_error_that_nobody_reads_blocks_nothing() {
    survives_unread(Stream::Stderr);
}

#[test]
fn a_reconciler_that_rewrites_its_object_on_each_run_is_named_as_a_hot_key() {
    let scene = Scene::shared();
    let api = scene.within(scene.namespace());
    scene.reconciler.script(move |call| match call.name.as_str() {
        "restless" => {
            let api = api.clone();
            let stamp = json!({"data": {"run": call.earlier.to_string()}});
            // The reply waits for the write, as a real reconciler's does.
            let written = Gate::shut();
            let reply = Reply::done().behind(&written);
            std::thread::spawn(move || {
                api.patch(CONFIG_MAP, "restless", stamp);
                written.open();
            });
            reply
        }
        _ => Reply::json(json!({"requeueAfter": if call.earlier < 40 { "1ms" } else { "0s" }})),
    });
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    scene.create(CONFIG_MAP, "polling", json!({}));
    scene.reconciler.wait_for("polling", 40);
    scene.create(CONFIG_MAP, "restless", json!({}));

    let key = format!("{}/restless", scene.namespace());
    host.wait_log(&["hot key", &key, "WARN"]);
    let hot = host.wait_status("/controllers/0/hotKeys", |keys| keys[0]["key"] == key);
    assert_eq!(json!([hot[0]["kind"], hot[0]["object"], hot[1]]), json!(["ConfigMap", key, null]));
    eventually(|| {
        Some(host.tell(&["status"])).filter(|text| text.contains(&format!("hot key {key}"))).ok_or(key.clone())
    });
}

#[test]
fn an_error_with_no_message_fails_with_a_reason() {
    let scene = Scene::shared();
    scene.reconciler.script(|call| {
        Reply::json(json!({"error": if call.earlier == 0 { "" } else { " \n" }, "terminal": call.earlier > 0}))
    });
    scene.create(CONFIG_MAP, "mute", json!({}));
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    for attempt in [r#""attempt":1"#, r#""attempt":2"#] {
        assert_says(&host.wait_log(&["the reconcile failed", attempt]), &["an error with no message"]);
    }
}

#[test]
fn control_and_bidirectional_characters_in_a_name_are_escaped_in_every_json_line() {
    let scene = Scene::shared();
    scene.reconciler.script(|_| Reply::json(json!({"error": "no", "terminal": true})));
    let failing = json!({"name": "failing", "for": scene.watch(ROLE)});
    let host = scene.launch([failing, json!({"for": scene.watch(ROLE), "reconciler": "log"})]).ready();
    // RBAC's kinds take almost any name.
    let name = "é\u{7f}\u{9b}2J\u{202e}\u{2066}\u{200f}\u{2028}";
    scene.create(ROLE, name, json!({}));

    let key = json!(format!("{}/{name}", scene.namespace()));
    let printed = eventually(|| host.lines(Stream::Stdout).pop().ok_or_else(|| "no line".to_owned()));
    let explained = host.ask(&["explain", "test", key.as_str().unwrap()]).stdout;
    let logged = host.wait_log(&["the reconcile failed"]);
    for (line, member, value) in [(logged, "key", &key), (printed, "name", &json!(name)), (explained, "key", &key)] {
        assert!(line.trim_end().chars().all(|c| c == 'é' || matches!(c, ' '..='~')), "{line:?}");
        assert_eq!(&serde_json::from_str::<Value>(&line).unwrap()[member], value);
    }
}
