//! The admin API: its description, and who may use it.

use std::io::{Read, Write};
use std::net::TcpStream;

use rewire_harness::Scratch;
use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::{Cluster, Finished, Host, Scene, assert_says, rewire};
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
    assert_eq!(api["paths"].as_object().unwrap().len(), 10);
    for (path, methods) in api["paths"].as_object().unwrap() {
        let (method, operation) = methods.as_object().unwrap().iter().next().unwrap();
        let (query, body) = match operation["operationId"].as_str().unwrap() {
            "explainKey" => (format!("?key={key}"), Value::Null),
            "explainObject" => (format!("?object=ConfigMap/{key}"), Value::Null),
            "enqueue" => (String::new(), json!({"keys": [key]})),
            "trigger" => (String::new(), json!({"watch": "configmap", "object": key})),
            _ => (String::new(), Value::Null),
        };
        let request =
            |controller| format!("{} {}{query}", method.to_uppercase(), path.replace("{controller}", controller));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        assert_eq!(send(&host, &request("test"), &["Host: localhost"], &body), 200, "{path}");
        assert_eq!(send(&host, &request("nobody"), &["Host: localhost"], &body) == 404, path.contains('{'), "{path}");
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
