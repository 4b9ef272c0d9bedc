//! `rewire push`, and pulls as `replay` makes them, against a real registry.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rewire_harness::Scratch;
use rewire_tests::registry::{Annex, PASSWORD, Registry, USER, digest, plugin_digest, plugin_file};
use rewire_tests::{Finished, assert_says, rewire};
use serde_json::{Value, json};

/// A user's machine: a cache folder and a Docker configuration that no other test shares.
pub struct Machine(pub Scratch);

impl Machine {
    pub fn new() -> Self {
        Self(Scratch::new().unwrap())
    }

    fn rewire(&self) -> Command {
        let mut command = rewire();
        command.env("REWIRE_CACHE_DIR", self.0.path().join("cache")).env("DOCKER_CONFIG", self.0.path());
        command
    }

    /// Replays one object through the plugin of this entry, which is to be a copy of `self`.
    pub fn replay(&self, entry: Value) -> Command {
        let watch = json!({"apiVersion": "v1", "kind": "ConfigMap", "mapper": "mine"});
        let config = json!({"version": 1, "plugins": {"mine": entry}, "controllers": [{"name": "test", "for": watch}]});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "a", "name": "b"}});
        let mut command = self.rewire();
        command.args(["replay", "-o", "json", "-c"]).arg(self.0.write("rewire.yaml", config.to_string()).unwrap());
        command.arg(self.0.write("input.json", object.to_string()).unwrap());
        command
    }

    fn push(&self, source: &str) -> Command {
        let mut command = self.rewire();
        command.arg("push").arg(plugin_file("self")).arg(source);
        command
    }

    fn log_in(&self, registry: &Registry, entry: Value) {
        self.0.write("config.json", json!({"auths": {&registry.host: entry}}).to_string()).unwrap();
    }
}

#[track_caller]
pub fn assert_maps(replay: &mut Command) {
    let replayed = Finished::run(replay);
    assert_eq!(replayed.code, Some(0), "{replayed:#?}");
    assert_eq!(replayed.json()[0]["requests"][0]["name"], "b");
}

#[track_caller]
fn assert_fails(command: &mut Command, words: &[&str]) -> Finished {
    let failed = Finished::run(command);
    assert_eq!((failed.code, &*failed.stdout), (Some(1), ""), "{failed:#?}");
    assert!(words.iter().all(|word| failed.stderr.contains(word)), "not all of {words:?} are in: {}", failed.stderr);
    failed
}

fn stored(registry: &Registry, digest: &str) -> Value {
    serde_json::from_slice(&fs::read(registry.blob_file(digest)).unwrap()).unwrap()
}

#[test]
fn a_push_stores_the_cncf_layout_and_prints_a_digest_that_depends_on_the_plugin_alone() {
    let (registry, machine) = (Registry::plain(), Machine::new());
    let pushed = registry.push(&plugin_file("self"), ":v1");
    let manifest = stored(&registry, &pushed);
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    assert_eq!(fs::read(registry.blob_file(&plugin_digest("self"))).unwrap(), fs::read(plugin_file("self")).unwrap());
    let config = stored(&registry, manifest["config"]["digest"].as_str().unwrap());
    assert_eq!([&config["architecture"], &config["os"]], ["wasm", "wasip2"]);
    assert_eq!(config["layerDigests"], json!([plugin_digest("self")]));
    let exports = ["description", "mapper", "setup"].map(|name| format!("rewire:plugin/{name}@1.0.0"));
    assert_eq!(config["component"]["exports"], json!(exports));

    let again = Finished::run(machine.push(&registry.source(":v2")).args([&registry.flag(), "-o", "json"])).json();
    assert_eq!(again[0]["digest"], pushed);
    assert_eq!(again[0]["reference"], registry.source(&format!(":v2@{pushed}")));
    assert_eq!(format!("sha256:{}", again[0]["sha256"].as_str().unwrap()), plugin_digest("self"));
    for suffix in [":v1", &format!("@{pushed}"), &format!(":gone@{pushed}")] {
        assert_maps(machine.replay(json!({"source": registry.source(suffix)})).arg(registry.flag()));
    }
}

#[test]
fn a_push_refuses_what_is_no_plugin_and_sends_nothing() {
    let (registry, machine) = (Registry::plain(), Machine::new());
    let push = |content: &[u8], target: &str| {
        let file = machine.0.write("mine.wasm", content).unwrap();
        Finished::run(machine.rewire().arg("push").arg(file).args([target, &registry.flag()]))
    };
    let (plugin, target) = (fs::read(plugin_file("self")).unwrap(), registry.source(":v1"));
    push(b"text", &target).assert_refused(&["mine.wasm", "not WebAssembly"]);
    push(b"\0asm\x0d\0\x01\0", &target).assert_refused(&["mine.wasm", "not a rewire plugin"]);
    push(&plugin[..plugin.len() / 2], &target).assert_refused(&["cut short"]);
    push(&plugin, target.trim_start_matches("oci://")).assert_refused(&["oci://"]);
    push(&plugin, &registry.source(&format!("@{}", digest("")))).assert_refused(&["tag"]);
    assert_eq!(registry.requests("/v2/"), 0);
}

#[test]
fn plain_http_is_used_only_for_a_host_that_the_user_names() {
    let (registry, machine) = (Registry::plain(), Machine::new());
    let source = registry.source(":v1");
    assert_fails(&mut machine.push(&source), &[&format!("--registry-plain-http {}", registry.host)]);
    assert_fails(machine.replay(json!({"source": source})).arg("--registry-plain-http=127.0.0.1"), &[&source]);
    assert_eq!(registry.requests("/v2/"), 0);
    registry.push(&plugin_file("self"), ":v1");
    let hosts = format!("registry.example,{}", registry.host);
    assert_maps(machine.replay(json!({"source": source})).env("REWIRE_REGISTRY_PLAIN_HTTP", hosts));
}

#[test]
fn a_private_registry_takes_its_authority_and_dockers_credentials() {
    let (registry, machine) = (Registry::guarded(), Machine::new());
    let (source, trust) =
        (registry.source(":v1"), format!("--registry-ca-file={}", registry.authority_file().display()));
    assert_fails(&mut machine.push(&source), &["--registry-ca-file"]);
    assert_fails(machine.push(&source).arg(&trust), &["401", "config.json"]);
    machine.log_in(&registry, json!({"username": USER, "password": "not-this-one"}));
    assert!(!assert_fails(machine.push(&source).arg(&trust), &["401"]).stderr.contains("not-this-one"));
    machine.log_in(&registry, json!({"auth": "dGVzdGVyOm9wZW4tc2VzYW1l"}));
    assert_eq!(Finished::run(machine.push(&source).arg(&trust)).code, Some(0));
    assert_maps(machine.replay(json!({"source": source})).env("REWIRE_REGISTRY_CA_FILE", registry.authority_file()));

    let answer = json!({"Username": USER, "Secret": PASSWORD});
    let script = format!("#!/bin/sh\nread -r host\n[ \"$1 $host\" = 'get {}' ] && echo '{answer}'\n", registry.host);
    fs::set_permissions(machine.0.write("docker-credential-test", script).unwrap(), Permissions::from_mode(0o700))
        .unwrap();
    machine.0.write("config.json", r#"{"credsStore": "test"}"#).unwrap();
    assert_fails(machine.replay(json!({"source": source})).arg(&trust), &["401"]);
    assert_maps(machine.replay(json!({"source": source})).arg(&trust).env("PATH", machine.0.path()));

    let not_pem = format!("--registry-ca-file={}", plugin_file("self").display());
    Finished::run(machine.push(&source).arg(not_pem)).assert_refused(&["self.wasm", "no certificate"]);
}

#[test]
fn credentials_reach_no_other_origin_however_often_a_request_is_redirected() {
    let annex = Annex::start();
    let machine = Machine::new();
    let registry = annex.registry();
    let source = registry.source(":v1");
    let flags = [registry.flag(), annex.flag()];
    assert_eq!(Finished::run(machine.push(&source).args(&flags)).code, Some(0));
    annex.take();

    machine.log_in(&registry, json!({"registrytoken": "given"}));
    annex.redirect_to(&annex);
    assert_maps(machine.replay(json!({"source": source})).args(&flags));
    let seen = annex.take();
    assert!(seen.len() == 2 && seen.iter().all(|request| request.contains(" anonymous ")), "{seen:#?}");

    // An identity token travels in the body.
    let stranger = Annex::start();
    annex.redirect_to(&stranger);
    machine.log_in(&registry, json!({"identitytoken": "lasting"}));
    assert_fails(machine.push(&source).args(&flags).arg(stranger.flag()), &["another origin"]);
    assert_eq!(stranger.take(), [""; 0]);
}

#[test]
fn the_account_with_the_longest_path_that_holds_the_repository_signs_in() {
    let registry = Registry::guarded();
    let machine = Machine::new();
    let entry =
        |path: &str, password| (format!("{}{path}", registry.host), json!({"username": USER, "password": password}));
    let auths =
        [entry("", "wrong"), entry("/team-a", "wrong"), entry("/team-b", PASSWORD), entry("/team-b/x", "wrong")];
    machine.0.write("config.json", json!({"auths": Value::from_iter(auths)}).to_string()).unwrap();
    let push = |name: &str| {
        let mut push = machine.push(&format!("oci://{}/{name}:v1", registry.host));
        push.env("REWIRE_REGISTRY_CA_FILE", registry.authority_file());
        push
    };
    assert_eq!(Finished::run(&mut push("team-b/plugin")).code, Some(0));
    assert_fails(&mut push("team-bb/plugin"), &["401"]);
}

#[test]
fn a_reference_that_means_docker_hub_without_saying_so_is_warned_of() {
    let machine = Machine::new();
    // Every request ends at a proxy that never answers.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let said = |mut command: Command| {
        command.env("HTTPS_PROXY", format!("http://{}", proxy.local_addr().unwrap()));
        assert_fails(command.arg("--registry-timeout=100ms"), &["plugin:1"]).stderr
    };
    let source = "oci://registry/plugin:1";
    let words = ["warning", "Docker Hub", "oci://docker.io/registry/plugin:1", "oci://registry:443/plugin:1"];
    assert_says(&said(machine.push(source)), &words);
    assert_says(&said(machine.replay(json!({"source": source}))), &words);
    for spelled_out in &words[2..] {
        assert!(!said(machine.push(spelled_out)).contains("warning"));
    }
}

#[test]
fn a_password_in_a_source_is_refused_and_not_quoted() {
    let machine = Machine::new();
    let refused = Finished::run(&mut machine.replay(json!({"source": "oci://me:hunter2@127.0.0.1:1/plugin:v1"})));
    refused.assert_refused(&["OCI reference"]);
    assert!(!refused.stderr.contains("hunter2"), "{refused:#?}");
}

#[test]
fn a_token_is_fetched_and_follows_no_redirect() {
    let (annex, machine) = (Annex::start(), Machine::new());
    let registry = annex.registry();
    let (source, flags) = (registry.source(":v1"), [registry.flag(), annex.flag()]);
    machine.log_in(&registry, json!({"username": USER, "password": PASSWORD}));
    assert_fails(machine.push(&source).arg(registry.flag()), &["--registry-plain-http does not name"]);
    assert_eq!(annex.take(), [""; 0]);
    assert_eq!(Finished::run(machine.push(&source).args(&flags)).code, Some(0));
    let asked =
        "GET /token?scope=repository%3Ateam%2Fplugin%3Apull%2Cpush&service=test Basic dGVzdGVyOm9wZW4tc2VzYW1l ";
    assert_eq!(annex.take(), [asked]);

    machine.log_in(&registry, json!({"registrytoken": "given"}));
    assert_fails(
        machine.replay(json!({"source": source})).arg(registry.flag()),
        &["--registry-plain-http does not name"],
    );
    assert_eq!(annex.take(), [""; 0]);

    machine.log_in(&registry, json!({"identitytoken": "lasting"}));
    assert_maps(machine.replay(json!({"source": source})).args(&flags));
    let [token, download] = &annex.take()[..] else { panic!("not two requests") };
    assert!(token.starts_with("POST /token") && token.contains("refresh_token=lasting"), "{token}");
    assert!(download.ends_with("/data anonymous "), "{download}");
}

#[test]
fn what_is_too_large_or_no_wasm_artifact_is_refused_before_any_download() {
    let (registry, machine) = (Registry::plain(), Machine::new());
    let manifest = stored(&registry, &registry.push(&plugin_file("self"), ":v1"));
    let cases = [
        ("size", json!((64 << 20) + 1), "64 MiB"),
        ("mediaType", json!("application/vnd.oci.image.layer.v1.tar+gzip"), "rewire push"),
    ];
    for (member, value, word) in cases {
        let mut manifest = manifest.clone();
        manifest["layers"][0][member] = value;
        registry.put_manifest("odd", &manifest);
        let replayed = Finished::run(machine.replay(json!({"source": registry.source(":odd")})).arg(registry.flag()));
        replayed.assert_refused(&["rewire.yaml:1:", &registry.source(":odd"), word]);
    }
    assert_eq!(registry.requests("GET /v2/team/plugin/blobs"), 0);
    assert_fails(machine.replay(json!({"source": registry.source(":v2")})).arg(registry.flag()), &[":v2", "404"]);
}

#[test]
fn a_component_that_differs_from_its_manifest_is_never_run() {
    let (registry, machine) = (Registry::plain(), Machine::new());
    registry.push(&plugin_file("self"), ":v1");
    let (file, mut bytes) = (registry.blob_file(&plugin_digest("self")), fs::read(plugin_file("self")).unwrap());
    let mut replay = machine.replay(json!({"source": registry.source(":v1")}));
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&file, &bytes).unwrap();
    assert_fails(replay.arg(registry.flag()), &["digest"]);
    fs::write(&file, bytes.repeat(2)).unwrap();
    assert_fails(&mut replay, &["sends more"]);
}

#[test]
fn a_pinned_plugin_that_is_cached_starts_with_the_registry_down_and_no_other_does() {
    let (mut registry, machine) = (Registry::plain(), Machine::new());
    let manifest = registry.push(&plugin_file("self"), ":v1");
    registry.push(&plugin_file("owner"), ":other");
    let (tag, flag, pin) = (registry.source(":v1"), registry.flag(), plugin_digest("self"));
    assert_maps(machine.replay(json!({"source": tag})).arg(&flag));
    let misplaced =
        Finished::run(machine.replay(json!({"source": registry.source(":other"), "sha256": pin})).arg(&flag));
    misplaced.assert_refused(&[&pin, &plugin_digest("owner")]);

    registry.freeze();
    assert_fails(machine.replay(json!({"source": tag})).args([&flag, "--registry-timeout=200ms"]), &[&tag, "in time"]);
    registry.stop();
    let by_digest = json!({"source": registry.source(&format!("@{manifest}"))});
    for entry in [json!({"source": tag, "sha256": pin}), json!({"source": tag, "sha256": manifest}), by_digest] {
        assert_maps(machine.replay(entry.clone()).arg(&flag));
        assert_fails(Machine::new().replay(entry).arg(&flag), &["cannot reach the registry"]);
    }
}
