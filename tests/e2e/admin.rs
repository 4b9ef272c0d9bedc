//! The admin API: its description, and who may use it.

use std::io::{Read, Write};
use std::net::TcpStream;

use rewire_harness::Scratch;
use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::objects::numbered;
use rewire_tests::plugins::{unruly, with_unruly};
use rewire_tests::{Cluster, Finished, Host, Scene, assert_says, eventually, rewire};
use serde_json::{Value, json};

/// The status of one request, sent with exactly these headers.
fn send(host: &Host, request: &str, headers: &[&str], body: &str) -> u16 {
    let mut stream = TcpStream::connect(host.url("admin").trim_start_matches("http://")).unwrap();
    let headers = String::from_iter(headers.iter().map(|header| format!("{header}\r\n")));
    write!(stream, "{request} HTTP/1.1\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
        .unwrap();
    let mut head = [0; 12];
    stream.read_exact(&mut head).unwrap();
    str::from_utf8(&head[9..]).unwrap().parse().unwrap()
}

#[test]
fn every_described_route_answers_and_every_reference_resolves() {
    let scene = Scene::shared();
    scene.create(CONFIG_MAP, "map", json!({}));
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let text = host.get("admin", "/v1/openapi.json").1;
    let api: Value = serde_json::from_str(&text).unwrap();
    for reference in text.split(r##""$ref":"#"##).skip(1) {
        assert!(api.pointer(reference.split('"').next().unwrap()).is_some(), "{reference:.60}");
    }
    let key = format!("{}/map", scene.namespace());
    assert_eq!(api["paths"].as_object().unwrap().len(), 16);
    for (path, methods) in api["paths"].as_object().unwrap() {
        let (method, operation) = methods.as_object().unwrap().iter().next().unwrap();
        let (query, body) = match operation["operationId"].as_str().unwrap() {
            "explainKey" => (format!("?key={key}"), Value::Null),
            "explainObject" => (format!("?object=ConfigMap/{key}"), Value::Null),
            "enqueue" => (String::new(), json!({"keys": [key]})),
            "trigger" => (String::new(), json!({"watch": "configmap", "object": key})),
            "approve" => (String::new(), json!({"id": "5f1c"})),
            _ => (String::new(), Value::Null),
        };
        let request =
            |controller| format!("{} {}{query}", method.to_uppercase(), path.replace("{controller}", controller));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let expected = match operation["operationId"].as_str().unwrap() {
            // Nothing is held here. `children::budget` approves a hold.
            "approve" => [404, 404],
            // It is for a controller that is gone.
            "release" => [200, 200],
            _ => [200, if path.contains('{') { 404 } else { 200 }],
        };
        let codes = ["test", "nobody"].map(|name| send(&host, &request(name), &["Host: localhost"], &body));
        assert_eq!(codes, expected, "{path}");
    }
    assert_eq!(send(&host, "POST /v1/controllers/test/enqueue", &["Host: localhost"], "{\"keys\": 7}"), 400);
    assert_eq!(send(&host, "GET /v1/controllers/test/sweep", &["Host: localhost"], ""), 405);
}

#[test]
fn a_web_page_cannot_drive_the_api_on_loopback() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let sweep = |headers: &[&str]| send(&host, "POST /v1/controllers/test/sweep", headers, "");
    for headers in [
        &["Host: rebound.example:8082"][..],
        &["Host: 127.0.0.1.example"],
        &["Host: 127.0.0.1:8082", "Origin: https://site.example"],
        &["Host: localhost:8082", "Origin: http://localhost:3000"],
        &["Host: localhost:8082", "Origin: null"],
        &["Host: localhost:8082", "Sec-Fetch-Site: cross-site"],
    ] {
        assert_eq!(sweep(headers), 403, "{headers:?}");
    }
    assert_eq!(host.status()["controllers"][0]["sweeps"], 0);
    assert_eq!(sweep(&["Host: [::1]:9999", "Origin: http://[::1]:9999"]), 200);
}

#[test]
fn a_token_is_asked_for_where_one_is_set() {
    let scene = Scene::shared();
    let host = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).env("REWIRE_ADMIN_TOKEN", "sesame").ready();
    let refused = host.ask(&["status"]);
    assert_eq!(refused.code, Some(1));
    assert_says(&refused.stderr, &["REWIRE_ADMIN_TOKEN"]);
    let token = host.folder().write("token", "sesame\n").unwrap();
    assert_eq!(host.ask(&["status", "--admin-token-file", token.to_str().unwrap()]).json()[0]["ready"], true);
}

#[test]
fn off_loopback_the_host_does_not_listen_without_a_token() {
    let folder = Scratch::new().unwrap();
    let config = json!({"version": 1, "controllers": [{"name": "test", "for": CONFIG_MAP.header()}]});
    let mut run = rewire();
    run.args(["run", "--admin-bind-address=:0", "--metrics-bind-address=0", "--health-probe-bind-address=0", "-c"]);
    run.arg(folder.write("rewire.yaml", config.to_string()).unwrap())
        .arg("--kubeconfig")
        .arg(Cluster::shared().plane.kubeconfig());
    let refused = Finished::run(&mut run);
    refused.assert_refused(&["not on loopback", "--admin-token-file"]);
    assert!(!refused.stderr.contains("listening"), "{refused:?}");
}

/// Sends the start of a request, and leaves the connection open.
fn begin(host: &Host, request: &str, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(host.url("admin").trim_start_matches("http://")).unwrap();
    let head =
        format!("{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    stream.write_all(head.as_bytes()).unwrap();
    stream
}

/// The status and the JSON body of the answer.
#[track_caller]
fn finish(mut stream: TcpStream) -> (u16, Value) {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    let body = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1);
    (answer[9..12].parse().unwrap(), body.unwrap_or_else(|_| panic!("not JSON: {answer}")))
}

#[test]
fn every_refusal_is_json() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let (code, refusal) = finish(begin(&host, "GET /v1/controllers/%FF/queue", 0));
    assert!(code == 400 && refusal["error"].is_string(), "{code} {refusal}");

    let mut large = begin(&host, "POST /v1/controllers/test/enqueue", 12 << 20);
    large.write_all(&vec![b' '; 12 << 20]).unwrap();
    let (code, refusal) = finish(large);
    assert_eq!(code, 413);
    assert_says(refusal["error"].as_str().unwrap(), &["4 MiB"]);
}

#[test]
fn requests_that_stall_in_their_bodies_make_room_for_others() {
    let scene = Scene::shared();
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP)}));
    let mut stalled = Vec::from_iter((0..300).map(|_| begin(&host, "POST /v1/controllers/test/enqueue", 12)));
    assert_eq!(host.status()["ready"], true);
    // It was closed to make room, and not answered after a timeout.
    assert_eq!(stalled[0].read(&mut [0]).unwrap_or(0), 0);
}

#[test]
fn dumps_that_nobody_reads_make_room_for_another() {
    let scene = Scene::shared();
    // Sockets hold some MiB that nobody has read.
    scene.create_all(CONFIG_MAP, &numbered("large", 12), &json!({"data": {"text": "x".repeat(900_000)}}));
    let host = scene.run(json!({"for": scene.watch(CONFIG_MAP), "reconciler": "log"}));
    let mut stalled = [(); 2].map(|()| begin(&host, "GET /v1/dump", 0));
    stalled.iter_mut().for_each(|stream| stream.read_exact(&mut [0; 12]).unwrap());
    let dump = eventually(|| Some(host.get("admin", "/v1/dump")).filter(|it| it.0 == 200).ok_or("503".to_owned())).1;
    assert!(dump.contains("large-00011"));
}

#[test]
fn explain_leaves_a_mapper_that_loops_and_holds_up_no_other_call() {
    let scene = Scene::shared();
    let deletes = json!({"plugin": "event-kind", "settings": {"kinds": ["delete"]}});
    let watch =
        |name, mapper| scene.watch_with(CONFIG_MAP, json!({"name": name, "predicates": [deletes], "mapper": mapper}));
    let looping = watch("looping", unruly(json!({"does": "loop"})));
    let config = scene.config([json!({"for": looping, "watches": [watch("sound", json!("self"))]})]);
    let host = scene.launch_with(&with_unruly(config, json!({}))).ready();
    scene.create(CONFIG_MAP, "dropped", json!({}));
    host.wait_status("/controllers/0/watches", |watches| watches[0]["dropped"] == 1 && watches[1]["dropped"] == 1);

    let explain = format!("GET /v1/controllers/test/explain?key={}/dropped", scene.namespace());
    let asked = [(); 8].map(|()| begin(&host, &explain, 0));
    assert_eq!(host.ask(&["enqueue", "test", "a/b"]).code, Some(0));
    assert_eq!(host.ask(&["queue", "test"]).code, Some(0));
    assert_eq!(asked.map(|stream| finish(stream).0), [200; 8]);
    // The one call goes on for as long as the test lasts, and the other watch's mapper is still asked.
    eventually(|| {
        let story = finish(begin(&host, &explain, 0)).1;
        let is_answered = |miss: &Value| miss["relevance"] == "would-wake";
        story["missed"].as_array().unwrap().iter().any(is_answered).then_some(()).ok_or(format!("{story:#}"))
    });
}
