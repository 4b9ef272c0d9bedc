//! What a plugin cannot do, and each limit on it. `replay` runs the same sandbox as a live host, with no cluster.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use rewire_harness::Scratch;
use rewire_tests::objects::numbered;
use rewire_tests::plugins::{built, bundled, unruly, with_function, with_unruly};
use rewire_tests::{Finished, merged, rewire};
use serde_json::{Value, json};

/// Replays ConfigMaps of these names, in the namespace `a`, through one watch that may read them.
fn replay(watch: Value, entry: Value, names: &[impl AsRef<str>]) -> Finished {
    replay_with(watch, entry, names, &json!({}))
}

/// As [`replay`], and each ConfigMap has these fields.
fn replay_with(watch: Value, entry: Value, names: &[impl AsRef<str>], fields: &Value) -> Finished {
    let reads = json!([{"apiVersion": "v1", "kind": "ConfigMap", "namespaces": ["a"]}]);
    let watch = merged(json!({"apiVersion": "v1", "kind": "ConfigMap", "reads": reads}), watch);
    let config = with_unruly(json!({"version": 1, "controllers": [{"name": "test", "for": watch}]}), entry);
    let object = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "a", "name": name}});
    let input: String =
        names.iter().map(|name| format!("{}\n", merged(object(name.as_ref()), fields.clone()))).collect();
    let folder = Scratch::new().unwrap();
    let mut command = rewire();
    command.env("A_SECRET", "x").args(["replay", "-o", "json", "--now=2030-01-01T00:00:00Z", "-c"]);
    command.arg(folder.write("rewire.yaml", config.to_string()).unwrap());
    Finished::run(command.arg(folder.write("input.jsonl", input).unwrap()))
}

/// The names that each event requested, or its error.
fn outcomes(run: &Finished) -> Vec<String> {
    let outcome = |line: &Value| {
        let names = line["requests"].as_array().unwrap().iter().map(|request| request["name"].as_str().unwrap());
        names.chain(line["error"].as_str()).collect::<Vec<_>>().join(" ")
    };
    run.json().iter().map(outcome).collect()
}

fn map(does: Value, entry: Value, names: &[impl AsRef<str>]) -> Vec<String> {
    let run = replay(json!({"mapper": unruly(json!({"does": does}))}), entry, names);
    assert_ne!(run.code, Some(2), "{run:#?}");
    outcomes(&run)
}

/// Asserts that the mapper fails on one object with all of `words`, and handles the next.
#[track_caller]
fn fails(does: Value, limits: Value, words: &[&str]) {
    let mapper = unruly(json!({"does": does, "on": "bad"}));
    let run = replay(json!({"mapper": mapper}), json!({"limits": limits}), &["bad", "good"]);
    assert_eq!(run.code, Some(1), "{run:#?}");
    let [bad, good] = outcomes(&run).try_into().unwrap();
    assert!(bad.starts_with("mapper \"unruly\" failed") && words.iter().all(|word| bad.contains(word)), "{bad}");
    assert_eq!(good, "good");
}

#[test]
fn an_error_a_panic_an_exit_and_endless_recursion_each_fail_one_event() {
    fails(json!("fail"), json!({}), &["my own words"]);
    fails(json!("panic"), json!({}), &["my own words", "act.rs", "(in test_unruly::"]);
    fails(json!("exit"), json!({}), &["exit"]);
    fails(json!("recurse"), json!({}), &["overflowed its stack", "recurse"]);
}

#[test]
fn a_loop_is_stopped_at_the_time_limit_also_when_the_host_does_its_work() {
    fails(json!("loop"), json!({"time": "1s"}), &["time limit of 1s"]);
    fails(json!({"search": 40}), json!({"time": "1s"}), &["time limit of 1s"]);
}

#[test]
fn a_sleep_takes_no_time_and_is_charged_as_if_it_had() {
    fails(json!({"sleep": 3_600_000}), json!({"time": "59m"}), &["time limit of 59m"]);
    assert_eq!(map(json!({"sleep": 3_600_000}), json!({"limits": {"time": "2h"}}), &["a", "b", "c"]), ["a", "b", "c"]);
}

#[test]
fn memory_is_limited() {
    fails(json!({"allocate": 9}), json!({"memory": "8Mi"}), &["memory limit of 8 MiB"]);
    fails(json!({"allocate": 129}), json!({}), &["memory limit of 128 MiB"]);
    assert_eq!(map(json!({"allocate": 9}), json!({"limits": {"memory": "12Mi"}}), &["a", "b"]), ["a", "b"]);
}

#[test]
fn an_instance_that_leaks_is_replaced_before_an_event_fails() {
    let names = numbered("object", 50);
    assert_eq!(map(json!({"leak-memory": 1}), json!({"limits": {"memory": "8Mi"}}), &names), names);
}

#[test]
fn a_handle_is_dead_after_its_call() {
    let outcomes = map(json!("use-stale-handle"), json!({}), &["a", "b", "c"]);
    assert!(outcomes[1].contains("after the call that gave it"), "{outcomes:?}");
    assert_eq!([&outcomes[0], &outcomes[2]], ["a", "c"]);
}

#[test]
fn a_plugin_gets_no_file_socket_or_environment() {
    let (folder, listener) = (Scratch::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let file = folder.write("file", "content").unwrap();
    // These are the plugin's own errors, so the refusal was no trap.
    fails(json!({"open-file": file}), json!({}), &["os error"]);
    fails(json!({"connect": listener.local_addr().unwrap().port()}), json!({}), &["Permission denied"]);
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(map(json!("environment"), json!({}), &["a"]), [""]);
}

#[test]
fn a_plugin_reads_only_the_kinds_and_namespaces_that_are_granted() {
    assert_eq!(map(json!({"read": ["ConfigMap", "a"]}), json!({}), &["x", "y"]), ["x y", "x y"]);
    fails(json!({"read": ["Secret", "a"]}), json!({}), &["Secret", "not granted"]);
    fails(json!({"read": ["ConfigMap", "b"]}), json!({}), &["namespace b", "not granted"]);
}

#[test]
fn the_clock_gives_the_events_time_and_random_numbers_are_seeded() {
    let first = map(json!("chance"), json!({}), &["a"]);
    assert!(first[0].starts_with("at-1893456000000 dice-"), "{first:?}");
    assert_eq!(map(json!("chance"), json!({}), &["a"]), first);
}

#[test]
fn too_many_requests_or_an_invalid_one_fail_the_event_whole() {
    assert_eq!(map(json!({"fan-out": 3}), json!({"limits": {"requests": 3}}), &["a"]), ["a-0 a-1 a-2"]);
    fails(json!({"fan-out": 4}), json!({"requests": 3}), &["4 requests", "limit is 3"]);
    fails(json!({"request": ""}), json!({}), &["invalid request"]);
    fails(json!({"request": "a/b"}), json!({}), &["invalid request", "a/b"]);
}

#[test]
fn what_a_plugin_hands_over_at_once_is_limited() {
    fails(json!({"shout": 9}), json!({"requests": 1}), &["handed over more than"]);
}

#[test]
fn the_streams_and_timers_that_an_instance_holds_are_limited() {
    // A timer counts twice.
    for (act, most) in [("hold-streams", 10_000), ("hold-timers", 5_000)] {
        assert_eq!(map(json!({act: most}), json!({}), &["a", "b"]), ["a", "b"]);
        fails(json!({act: most + 1}), json!({}), &["limit of 10000 WASI resources"]);
    }
}

#[test]
fn the_random_bytes_of_one_request_are_limited() {
    for act in ["random", "insecure-random"] {
        assert_eq!(map(json!({act: 65_536}), json!({}), &["a"]), ["65536"]);
        fails(json!({act: 65_537}), json!({}), &["more than 65536 random bytes"]);
        fails(json!({act: u64::MAX}), json!({}), &["more than 65536 random bytes"]);
    }
}

#[test]
fn building_an_index_is_not_charged_to_the_plugin() {
    let time_of = |indexes: usize, items: usize| {
        let watch = json!({"mapper": unruly(json!({"does": {"index": indexes}}))});
        let fields = json!({"items": vec![json!({"other": "x"}); items]});
        let start = Instant::now();
        let run = replay_with(watch, json!({"limits": {"time": "1s"}}), &["a"], &fields);
        assert_eq!(outcomes(&run), ["a"], "{run:#?}");
        start.elapsed()
    };
    // The plugin may have yet to be compiled.
    time_of(0, 0);
    // The object grows until, on this machine, the one call that indexes it takes twice its limit.
    let mut sizes = (0..7).map(|doublings| 10_000 << doublings);
    assert!(sizes.any(|items| time_of(30, items) > time_of(0, items) + Duration::from_secs(2)));
}

#[test]
fn an_instance_is_reused_unless_it_is_to_be_fresh() {
    assert_eq!(map(json!("count"), json!({}), &["a", "b", "c"]), ["1", "2", "3"]);
    assert_eq!(map(json!("count"), json!({"freshInstance": true}), &["a", "b", "c"]), ["1", "1", "1"]);
    // An error that the plugin returns leaves its instance sound.
    assert_eq!(map(json!({"fail-at-first": 1}), json!({}), &["a", "b"])[1], "b");
}

#[test]
fn each_use_of_a_plugin_has_its_own_instance() {
    let counting = unruly(json!({"does": "count"}));
    let run = replay(json!({"predicates": [counting, counting], "mapper": counting}), json!({}), &["a", "b"]);
    assert_eq!(outcomes(&run), ["1", "2"]);
}

#[test]
fn a_failed_predicate_lets_the_event_through_whatever_surrounds_it() {
    let predicates = json!([{"not": unruly(json!({"does": "panic", "on": "bad"}))}, {"any": []}]);
    let run = replay(json!({"predicates": predicates}), json!({}), &["bad", "good"]);
    let outcomes = outcomes(&run);
    assert!(outcomes[0].starts_with("bad predicate \"unruly\" failed"), "{outcomes:?}");
    assert_eq!((&*outcomes[1], run.code), ("", Some(1)));
}

#[test]
fn the_limits_hold_while_a_plugin_starts() {
    let start = |does: Value, limits: Value| {
        replay(json!({"mapper": unruly(json!({"does": does, "atStart": true}))}), json!({"limits": limits}), &["a"])
    };
    start(json!("loop"), json!({"time": "1s"})).assert_refused(&["rewire.yaml:1:", "cannot start", "time limit"]);
    start(json!({"allocate": 9}), json!({"memory": "8Mi"})).assert_refused(&["cannot start", "memory limit"]);
    start(json!(null), json!({"memory": "64Ki"})).assert_refused(&["cannot start", "memory limit"]);
    start(json!("panic"), json!({})).assert_refused(&["cannot start", "my own words"]);
}

#[test]
fn a_core_module_with_wit_bindgens_metadata_is_wrapped() {
    let module = built("core-module");
    assert!(std::fs::read(&module).unwrap().starts_with(b"\0asm\x01\0\0\0"), "it is a component already");
    assert_eq!(outcomes(&replay(json!({"mapper": "unruly"}), json!({"source": module}), &["a"])), ["a"]);
}

#[test]
fn a_component_or_a_function_that_is_too_large_is_refused() {
    let folder = Scratch::new().unwrap();
    let load = |source| replay(json!({"mapper": "unruly"}), json!({"source": source}), &["a"]);
    let huge = folder.write("huge.wasm", b"\0asm").unwrap();
    std::fs::File::options().write(true).open(&huge).unwrap().set_len((64 << 20) + 1).unwrap();
    load(huge).assert_refused(&["huge.wasm", "64 MiB"]);

    // No locals, a million times `nop`, `local.get 0` and `end`.
    let component = with_function(&bundled("self"), &[&[0], &[1; 1 << 20][..], &[0x20, 0, 0x0b]].concat());
    load(folder.write("long.wasm", component).unwrap()).assert_refused(&["long.wasm", "a function", "1 MiB"]);
}

mod soak {
    use super::*;

    #[test]
    fn the_handles_of_one_call_are_limited() {
        fails(json!({"leak-handles": 1_000_001}), json!({}), &["more than 1000000 objects"]);
    }
}
