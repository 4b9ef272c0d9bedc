//! Plugins that are signed with cosign.

use std::fs;
use std::process::Command;

use http::StatusCode;
use rewire_harness::Scratch;
use rewire_tests::cosign::Cosign::{V2, V3};
use rewire_tests::cosign::Signer;
use rewire_tests::kinds::{CONFIG_MAP, SECRET};
use rewire_tests::plugins::{bundled, digest, rebuilt};
use rewire_tests::registry::{ReferrersApi, Registry};
use rewire_tests::{Finished, Host, Launch, Scene, Stream, assert_says, eventually, merged, rewire};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::registry::{Machine, assert_maps};

const MISSING: &str = "the registry has no signature of";
const OTHER_KEY: &str = "made by none of the keys";
const OTHER_DIGEST: &str = "a signature is of another digest";
const SCAN: &str = "https://scanner.example/verdict";

/// A build of `self` in a registry.
struct Pushed {
    manifest: String,
    component: String,
}

impl Pushed {
    fn new(registry: &Registry, build: usize, tag: &str) -> Self {
        let folder = Scratch::new().unwrap();
        let wasm = rebuilt(&bundled("self"), build);
        Self { manifest: registry.push(&folder.write("plugin.wasm", &wasm).unwrap(), tag), component: digest(&wasm) }
    }

    /// The tag that stands in for the referrers API.
    fn referrers_tag(&self) -> String {
        self.manifest.replace(':', "-")
    }

    fn signature_tag(&self) -> String {
        self.referrers_tag() + ".sig"
    }
}

fn entry(source: String, signers: &[&Signer]) -> Value {
    json!({"source": source, "publicKeys": Vec::from_iter(signers.iter().map(|signer| signer.public_file()))})
}

/// A replay of the tag `v1`, which one of `signers` must have signed.
fn replay(machine: &Machine, host: &str, signers: &[&Signer]) -> Command {
    let mut command = machine.replay(entry(format!("oci://{host}/team/plugin:v1"), signers));
    command.args(["--registry-plain-http", host]);
    command
}

#[track_caller]
fn assert_refused(command: &mut Command, words: &[&str]) {
    Finished::run(command).assert_refused(words);
}

fn config(scene: &Scene, entry: Value) -> Value {
    let config = scene.config([json!({"for": scene.watch_with(SECRET, json!({"mapper": "mine"}))})]);
    merged(config, json!({"plugins": {"mine": entry}}))
}

/// A host with an empty disk.
fn launch(scene: &Scene, registry: &Registry, entry: Value) -> Launch {
    let launch = scene.launch_with(&config(scene, entry)).args([registry.flag()]);
    let cache = launch.folder().path().join("cache");
    launch.env("REWIRE_CACHE_DIR", cache)
}

fn pod(scene: &Scene, registry: &Registry, entry: Value) -> Launch {
    launch(scene, registry, entry).args(["--keep-last-good"]).env("POD_NAMESPACE", scene.namespace())
}

#[track_caller]
fn wait_running(host: &Host, pushed: &Pushed) {
    host.wait_status("/controllers/0/watches/0/plugins/0/digest", |digest| *digest == pushed.component);
}

#[track_caller]
fn wait_rejected(host: &Host, words: &[&str]) {
    let says = |reason: &str| words.iter().all(|word| reason.contains(word));
    host.wait_status("/config/rejected/reason", |reason| reason.as_str().is_some_and(says));
}

#[track_caller]
fn wait_accepted(host: &Host) {
    host.wait_status("/config", |config| config["rejected"].is_null() && config["pending"].is_null());
}

#[track_caller]
fn assert_exits(launch: Launch, words: &[&str]) {
    let host = launch.start();
    assert_eq!(host.wait_exit(), Some(2));
    eventually(|| {
        let said = host.lines(Stream::Stderr).join("\n");
        words.iter().all(|word| said.contains(word)).then_some(()).ok_or(said)
    });
}

#[test]
fn a_plugin_loads_only_once_one_of_its_keys_has_signed_it_with_either_cosign() {
    let [ours, spare, stranger] = [(); 3].map(|()| Signer::generate());
    let registry = Registry::plain();
    let machine = Machine::new();
    for (build, cosign) in [V2, V3].into_iter().enumerate() {
        let pushed = Pushed::new(&registry, build, ":v1");
        let replay = || replay(&machine, &registry.host, &[&spare, &ours]);
        assert_refused(&mut replay(), &["rewire.yaml:1:", r#"plugin "mine""#, MISSING, &pushed.manifest]);
        stranger.sign(cosign, &registry.host, &pushed.manifest);
        assert_refused(&mut replay(), &[OTHER_KEY]);
        assert_eq!(registry.requests(&format!("GET /v2/team/plugin/blobs/{}", pushed.component)), 0);
        ours.sign(cosign, &registry.host, &pushed.manifest);
        stranger.sign(cosign, &registry.host, &pushed.manifest);
        assert_maps(&mut replay());
    }
}

#[test]
fn a_signature_that_is_copied_from_another_digest_and_an_attestation_are_refused() {
    let signer = Signer::generate();
    let registry = Registry::plain();
    let machine = Machine::new();
    let replay = || replay(&machine, &registry.host, &[&signer]);
    let signed = Pushed::new(&registry, 0, ":v1");
    signer.sign(V2, &registry.host, &signed.manifest);
    signer.sign(V3, &registry.host, &signed.manifest);
    assert_maps(&mut replay());

    for (build, tag) in [(1, Pushed::signature_tag as fn(&Pushed) -> String), (2, Pushed::referrers_tag)] {
        let unsigned = Pushed::new(&registry, build, ":v1");
        registry.put_manifest(&tag(&unsigned), &registry.manifest(&tag(&signed)));
        assert_refused(&mut replay(), &[&unsigned.manifest, OTHER_DIGEST, &signed.manifest]);
    }

    let attested = Pushed::new(&registry, 3, ":v1");
    signer.attest(SCAN, &registry.host, &attested.manifest);
    assert_refused(&mut replay(), &[SCAN, "is not a signature"]);
    // An annotation is not signed, so it cannot make a signature of that.
    let index = registry.manifest(&attested.referrers_tag());
    let mut bundle = registry.manifest(index["manifests"][0]["digest"].as_str().unwrap());
    bundle["annotations"]["dev.sigstore.bundle.predicateType"] = "https://sigstore.dev/cosign/sign/v1".into();
    registry.put_manifest(&attested.signature_tag(), &bundle);
    assert_refused(&mut replay(), &[SCAN, "is not a signature"]);
}

#[test]
fn a_bundle_is_found_on_any_page_of_the_referrers_api_and_by_its_tag_where_that_api_is_refused() {
    let signer = Signer::generate();
    let registry = Registry::plain();
    let api = ReferrersApi::before(&registry);
    let machine = Machine::new();
    let pushed = Pushed::new(&registry, 0, ":v1");
    signer.attest(SCAN, &api.host, &pushed.manifest);
    assert_refused(&mut replay(&machine, &api.host, &[&signer]), &[SCAN]);
    signer.sign(V3, &api.host, &pushed.manifest);
    assert_maps(&mut replay(&machine, &api.host, &[&signer]));
    assert_refused(&mut replay(&machine, &registry.host, &[&signer]), &[MISSING]);

    api.refuse(StatusCode::SERVICE_UNAVAILABLE);
    let failed = Finished::run(&mut replay(&machine, &api.host, &[&signer]));
    assert_eq!(failed.code, Some(1), "{failed:#?}");
    assert_says(&failed.stderr, &["cannot read its signatures", "503"]);
    api.refuse(StatusCode::METHOD_NOT_ALLOWED);
    assert_refused(&mut replay(&machine, &api.host, &[&signer]), &[MISSING]);
    signer.sign(V3, &registry.host, &pushed.manifest);
    assert_maps(&mut replay(&machine, &api.host, &[&signer]));
}

#[test]
fn signatures_that_are_damaged_too_large_or_too_many_are_refused_and_hide_no_later_one() {
    let signer = Signer::generate();
    let registry = Registry::plain();
    let machine = Machine::new();
    let replay = || replay(&machine, &registry.host, &[&signer]);
    let pushed = Pushed::new(&registry, 0, ":v1");
    signer.sign(V2, &registry.host, &pushed.manifest);
    let manifest = registry.manifest(&pushed.signature_tag());
    let valid = manifest["layers"][0].clone();
    let damaged = merged(valid.clone(), json!({"annotations": {"dev.cosignproject.cosign/signature": "?"}}));
    let store = |layers: Vec<Value>| {
        registry.put_manifest(&pushed.signature_tag(), &merged(manifest.clone(), json!({"layers": layers})));
    };

    store([vec![valid.clone()], vec![damaged.clone(); 100]].concat());
    assert_refused(&mut replay(), &["only the latest 100", "damaged"]);
    store([vec![damaged.clone(); 200], vec![valid.clone(), damaged]].concat());
    assert_maps(&mut replay());

    let payload = registry.blob_file(valid["digest"].as_str().unwrap());
    store(vec![valid]);
    fs::write(&payload, fs::read_to_string(&payload).unwrap().replace("null", "true")).unwrap();
    assert_refused(&mut replay(), &[OTHER_KEY]);
    fs::write(&payload, vec![b' '; (1 << 20) + 1]).unwrap();
    assert_refused(&mut replay(), &["larger than the limit of 1 MiB"]);
}

#[test]
fn imported_keys_work_and_a_file_that_holds_no_usable_key_is_named() {
    let registry = Registry::plain();
    let machine = Machine::new();
    let import = |algorithm| Signer::import(&rcgen::KeyPair::generate_for(algorithm).unwrap().serialize_pem());
    let p384 = import(&rcgen::PKCS_ECDSA_P384_SHA384);
    for (build, cosign) in [V2, V3].into_iter().enumerate() {
        p384.sign(cosign, &registry.host, &Pushed::new(&registry, build, ":v1").manifest);
        assert_maps(&mut replay(&machine, &registry.host, &[&p384]));
    }

    let other = Signer::generate();
    let with_file = |content: &str| {
        machine.0.write("keys.pub", content).unwrap();
        let mut command = machine.replay(json!({"source": registry.source(":v1"), "publicKeys": ["./keys.pub"]}));
        command.arg(registry.flag());
        command
    };
    assert_maps(&mut with_file(&format!("\u{feff}{}{}", other.public_key(), p384.public_key()).replace('\n', "\r\n")));
    let private_key = fs::read_to_string(other.private_file()).unwrap();
    let refused = Finished::run(&mut with_file(&(p384.public_key() + &private_key)));
    refused.assert_refused(&["rewire.yaml:1:", "keys.pub holds a private key"]);
    assert!(!refused.stderr.contains(private_key.lines().nth(1).unwrap()));
    assert_refused(&mut with_file(""), &["keys.pub holds no public key"]);
    let mut command = with_file("");
    fs::remove_file(machine.0.path().join("keys.pub")).unwrap();
    assert_refused(&mut command, &["publicKeys: cannot read", "keys.pub"]);
}

#[test]
fn neither_a_pin_nor_the_cache_stands_in_for_a_signature_and_a_cached_one_needs_no_registry() {
    let [first, second, stranger] = [(); 3].map(|()| Signer::generate());
    let mut registry = Registry::plain();
    let machine = Machine::new();
    let pushed = Pushed::new(&registry, 0, ":v1");
    let flag = registry.flag();
    let pinned = [
        json!({"source": registry.source(":v1"), "sha256": pushed.component}),
        json!({"source": registry.source(":v1"), "sha256": pushed.manifest}),
        json!({"source": registry.source(&format!("@{}", pushed.manifest))}),
    ];
    let replay = |entry: &Value, signer: &Signer| {
        let mut command = machine.replay(merged(entry.clone(), json!({"publicKeys": [signer.public_file()]})));
        command.arg(&flag);
        command
    };
    for entry in &pinned {
        assert_maps(machine.replay(entry.clone()).arg(&flag));
        assert_refused(&mut replay(entry, &first), &[MISSING]);
    }
    first.sign(V2, &registry.host, &pushed.manifest);
    second.sign(V3, &registry.host, &pushed.manifest);
    let assert_all_map = || {
        for entry in &pinned {
            [&first, &second].into_iter().for_each(|signer| assert_maps(&mut replay(entry, signer)));
        }
    };
    assert_all_map();

    // The same component under a manifest that nobody has signed.
    let manifest = merged(registry.manifest("v1"), json!({"annotations": {"edited": "yes"}}));
    registry.put_manifest("v1", &manifest);
    let edited = json!({"source": registry.source(":v1"), "sha256": digest(manifest.to_string().as_bytes())});
    assert_maps(machine.replay(edited.clone()).arg(&flag));
    assert_refused(&mut replay(&edited, &first), &[MISSING]);

    registry.stop();
    assert_all_map();
    for entry in &pinned {
        let failed = Finished::run(&mut replay(entry, &stranger));
        assert_eq!((failed.code, &*failed.stdout), (Some(1), ""), "{failed:#?}");
    }
}

#[test]
fn two_plugins_with_one_source_are_each_checked_against_their_own_keys() {
    let [signer, other] = [(); 2].map(|()| Signer::generate());
    let registry = Registry::plain();
    let source = registry.source(":v1");
    signer.sign(V3, &registry.host, &Pushed::new(&registry, 0, ":v1").manifest);
    let plugins = json!({
        "open": {"source": source},
        "signed": entry(source.clone(), &[&signer]),
        "wrong": entry(source, &[&other]),
    });
    let controller = json!({"name": "test", "for": {"apiVersion": "v1", "kind": "Secret", "mapper": "signed"}});
    let folder = Scratch::new().unwrap();
    let file = json!({"version": 1, "plugins": plugins, "controllers": [controller]});
    let file = folder.write("rewire.yaml", file.to_string()).unwrap();
    let checked = Finished::run(rewire().args(["check", "-o", "json", &registry.flag(), "-c"]).arg(file));
    checked.assert_refused(&[r#"plugin "wrong""#, OTHER_KEY]);
    assert_eq!(checked.json()[0]["errors"].as_array().unwrap().len(), 1);
}

#[test]
fn a_tag_that_moves_to_unsigned_content_is_rejected_and_taken_once_that_is_signed() {
    let signer = Signer::generate();
    let scene = Scene::shared();
    let registry = Registry::plain();
    let first = Pushed::new(&registry, 0, ":live");
    let entry = |suffix: &str| merged(entry(registry.source(suffix), &[&signer]), json!({"pollInterval": "1h"}));
    assert_exits(launch(&scene, &registry, entry(":live")), &[MISSING]);
    signer.sign(V2, &registry.host, &first.manifest);
    let host = launch(&scene, &registry, entry(":live")).ready();

    let second = Pushed::new(&registry, 1, ":live");
    host.signal(Signal::HUP);
    wait_rejected(&host, &[MISSING, &second.manifest]);
    registry.put_manifest(&second.signature_tag(), &registry.manifest(&first.signature_tag()));
    host.signal(Signal::HUP);
    wait_rejected(&host, &[OTHER_DIGEST]);
    wait_running(&host, &first);
    scene.settle(SECRET);
    signer.sign(V3, &registry.host, &second.manifest);
    host.signal(Signal::HUP);
    wait_accepted(&host);
    wait_running(&host, &second);

    // A digest is otherwise fetched once.
    let third = Pushed::new(&registry, 2, ":next");
    let rejected = host.reload(&config(&scene, entry(&format!("@{}", third.manifest)))).unwrap_err();
    assert_says(&rejected, &[MISSING, &third.manifest]);
    signer.sign(V2, &registry.host, &third.manifest);
    wait_running(&host, &third);
}

#[test]
fn a_running_plugin_is_checked_again_when_its_keys_change_in_the_configuration_or_in_their_file() {
    let [old, new] = [(); 2].map(|()| Signer::generate());
    let scene = Scene::shared();
    let registry = Registry::plain();
    let pushed = Pushed::new(&registry, 0, ":live");
    let open = json!({"source": registry.source(":live"), "sha256": pushed.component, "pollInterval": "100ms"});
    let with_keys = |file: Value| config(&scene, merged(open.clone(), json!({"publicKeys": [file]})));
    let host = launch(&scene, &registry, open.clone()).ready();
    host.replace("keys.pub", old.public_key());
    assert_says(&host.reload(&with_keys("keys.pub".into())).unwrap_err(), &[MISSING]);
    old.sign(V3, &registry.host, &pushed.manifest);
    wait_accepted(&host);

    host.replace("keys.pub", new.public_key());
    wait_rejected(&host, &[OTHER_KEY]);
    host.replace("keys.pub", "");
    wait_rejected(&host, &["keys.pub holds no public key"]);
    host.replace("keys.pub", new.public_key() + &old.public_key());
    wait_accepted(&host);
    host.replace("rewire.yaml", with_keys(json!(new.public_file())).to_string());
    wait_rejected(&host, &[OTHER_KEY]);
    wait_running(&host, &pushed);
    new.sign(V2, &registry.host, &pushed.manifest);
    wait_accepted(&host);
}

#[test]
fn the_last_good_plugin_runs_on_a_new_pod_only_while_a_present_key_has_signed_it() {
    let [old, new] = [(); 2].map(|()| Signer::generate());
    let scene = Scene::shared();
    let registry = Registry::plain();
    let pod = |entry| pod(&scene, &registry, entry);
    let source = registry.source(":live");
    let good = Pushed::new(&registry, 0, ":live");
    pod(json!({"source": source})).ready().wait_status("/config/lastGood/savedAt", Value::is_string);
    let with_old = entry(source.clone(), &[&old]);
    let mistyped = json!({"source": source, "publicKeys": ["./no-such.pub"]});
    assert_exits(pod(with_old.clone()), &["cannot run the last good configuration", MISSING]);
    assert_exits(pod(mistyped.clone()), &["cannot run the last good configuration", "no-such.pub"]);

    old.sign(V3, &registry.host, &good.manifest);
    pod(with_old.clone()).ready().wait_status("/config/lastGood/savedAt", Value::is_string);
    Pushed::new(&registry, 1, ":live");
    for (entry, cause) in [(with_old.clone(), MISSING), (mistyped, "no-such.pub")] {
        let host = pod(entry).ready();
        wait_running(&host, &good);
        wait_rejected(&host, &[cause]);
    }

    let words = ["cannot run the last good configuration", OTHER_KEY];
    assert_exits(pod(entry(source, &[&new])), &words);
    fs::write(old.public_file(), new.public_key()).unwrap();
    assert_exits(pod(with_old.clone()), &words);
    new.sign(V2, &registry.host, &good.manifest);
    wait_running(&pod(with_old).ready(), &good);
}

#[test]
fn the_last_good_plugin_is_kept_with_its_latest_signature_and_needs_no_registry() {
    let [old, new] = [(); 2].map(|()| Signer::generate());
    let scene = Scene::shared();
    let mut registry = Registry::plain();
    let pushed = Pushed::new(&registry, 0, ":live");
    old.sign(V2, &registry.host, &pushed.manifest);
    new.sign(V3, &registry.host, &pushed.manifest);
    let entry = entry(registry.source(":live"), &[&old]);
    let first = pod(&scene, &registry, entry.clone()).ready();
    first.wait_status("/config/lastGood/savedAt", Value::is_string);
    let stored = || scene.get(CONFIG_MAP, "rewire-state")["binaryData"].take();
    let before = stored();
    fs::rename(new.public_file(), old.public_file()).unwrap();
    eventually(|| (stored() != before).then_some(()).ok_or("the new signature is not kept".to_owned()));

    registry.stop();
    wait_running(&pod(&scene, &registry, entry).ready(), &pushed);
}
