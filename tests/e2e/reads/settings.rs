//! What `check` and `rbac` make of the keys for reading, and the endpoint's flags.

use rewire_harness::Scratch;
use rewire_tests::kinds::*;
use rewire_tests::{Finished, Scene, assert_says, merged, rewire};
use serde_json::{Value, json};

use super::{controller, reader};

fn run(keys: Value, arguments: &[&str]) -> Finished {
    let (folder, http) = (Scratch::new().unwrap(), json!({"url": "http://127.0.0.1:9", "cache": true}));
    let controller = merged(json!({"name": "c", "reconciler": {"http": http}, "for": CONFIG_MAP.header()}), keys);
    let config = folder.write("rewire.yaml", json!({"version": 1, "controllers": [controller]}).to_string()).unwrap();
    Finished::run(rewire().args(arguments).args(["-o", "json", "-c"]).arg(config))
}

#[test]
fn check_warns_of_reads_that_cannot_work() {
    let no_cache = json!({"http": {"cache": false}});
    let due = json!({"plugin": "rescan-due", "settings": {"timestamp": "/data/at", "interval": "1h"}});
    for (keys, expected) in [
        (json!({"reads": [{"kind": "*"}], "watchReads": true}), json!([])),
        (json!({"reads": [{"kind": "*"}], "reconciler": no_cache}), json!(["reads-without-cache"])),
        (json!({"watchReads": true, "reconciler": no_cache}), json!(["reads-without-cache"])),
        (json!({"reads": [LEASE.header()]}), json!(["read-not-watched"])),
        (json!({"reads": [merged(LEASE.header(), json!({"wake": false}))], "watchReads": true}), json!([])),
        (json!({"for": {"mapper": due}, "watchReads": true}), json!(["readers-at-start"])),
    ] {
        let report = run(keys.clone(), &["check"]).json().remove(0);
        let codes = Value::from_iter(report["warnings"].as_array().unwrap().iter().map(|it| it["code"].clone()));
        assert_eq!((&report["valid"], codes), (&json!(true), expected), "{keys}");
    }
    run(json!({"reads": [{"kind": "*", "labelSelector": "a"}]}), &["check"]).assert_refused(&["no key but `wake`"]);
}

#[test]
fn rbac_grants_what_is_read_and_says_that_it_cannot_know_a_star() {
    let printed = run(json!({"reads": [LEASE.header(), {"kind": "*"}]}), &["rbac", "--offline", "-n", "x"]);
    let rule = json!({"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": ["list", "watch"]});
    let roles = printed.json().remove(0);
    let mut rules = roles["items"].as_array().unwrap().iter().filter_map(|role| role["rules"].as_array()).flatten();
    assert!(rules.any(|granted| *granted == rule), "{roles:#}");
    assert_says(&printed.stderr, &["\"*\"", "cannot be known"]);
}

#[test]
fn the_endpoint_can_be_advertised_elsewhere_or_turned_off() {
    let scene = Scene::shared();
    let launch = |flags: &[&str]| scene.launch([controller(&scene, json!({}))]).args(flags);
    launch(&["--cache-bind-address=0"]).start().wait_log(&["--cache-bind-address"]);

    let _host = launch(&["--cache-bind-address=127.0.0.1:0", "--cache-advertise-url=http://localhost:9/a/"]).ready();
    let call = reader(&scene, "w", &[]);
    assert_eq!(call.cache_url().rsplit_once('/').unwrap().0, "http://localhost:9/a");
}
