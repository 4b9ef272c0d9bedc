//! Leader election, standbys and shards.

use std::collections::{BTreeSet, HashSet};

use rewire_tests::kinds::*;
use rewire_tests::objects::numbered;
use rewire_tests::proxy::{Fault, Request};
use rewire_tests::{
    Cluster, Finished, Gate, Host, Launch, NO_SERVERS, Proxy, Reconciler, Reply, Scene, eventually, names, rewire,
};
use rustix::process::Signal;
use serde_json::{Value, json};

/// With this, a takeover can only come from a release.
const NEVER_EXPIRES: [&str; 2] = ["--leader-elect-lease-duration=2h", "--leader-elect-renew-deadline=1h"];

/// A host with a reconciler of its own, behind a proxy of its own.
pub struct Replica {
    pub host: Host,
    pub reconciler: Reconciler,
    proxy: Proxy,
}

impl Replica {
    pub fn start(scene: &Scene, flags: &[&str]) -> Self {
        let (reconciler, proxy) = (Reconciler::http(), Proxy::to(Cluster::shared()));
        let controller = json!({"for": scene.watch(CONFIG_MAP), "workers": 4, "reconciler": reconciler.config()});
        let launch = scene.launch([controller]).kubeconfig(proxy.kubeconfig()).env("POD_NAMESPACE", scene.namespace());
        Self { host: launch.args(["--leader-elect"]).args(flags).ready(), reconciler, proxy }
    }

    /// A leader, and its standby.
    fn pair(scene: &Scene, flags: &[&str]) -> (Self, Self) {
        let leader = Self::start(scene, flags);
        leader.host.wait_log(&["won the Lease"]);
        let standby = Self::start(scene, flags);
        standby.host.wait_log(&["standing by"]);
        (leader, standby)
    }

    fn status(&self) -> Value {
        serde_json::from_str(&self.host.get("admin", "/v1/status").1).unwrap()
    }

    /// Waits until it has reconciled each of `wanted`.
    #[track_caller]
    fn wait_all(&self, wanted: &[String]) {
        eventually(|| {
            let ran: HashSet<String> = self.reconciler.calls().into_iter().map(|call| call.name).collect();
            wanted.iter().find(|name| !ran.contains(*name)).map_or(Ok(()), |name| Err(format!("{name} has not run")))
        });
    }

    /// Waits for its first reconcile, which must come after the other's process has ended with 1.
    #[track_caller]
    fn wait_to_succeed(&self, other: &Self) {
        eventually(|| {
            let has_begun = !self.reconciler.calls().is_empty();
            assert!(!(has_begun && other.host.is_running()), "both reconcile");
            has_begun.then_some(()).ok_or_else(|| "the standby runs nothing".to_owned())
        });
        assert_eq!(other.host.wait_exit(), Some(1));
    }
}

fn is_lease(request: &Request) -> bool {
    request.path.contains("/leases")
}

/// Waits until the Lease has been written so many more times.
pub fn wait_renewals(scene: &Scene, count: usize) {
    let mut times = HashSet::new();
    eventually(|| {
        times.insert(scene.get(LEASE, "rewire")["spec"]["renewTime"].to_string());
        (times.len() > count).then_some(()).ok_or_else(|| "the Lease is not renewed".to_owned())
    });
}

#[test]
fn a_standby_takes_over_from_a_killed_leader_with_no_list_and_misses_nothing() {
    let scene = Scene::shared();
    scene.create_all(CONFIG_MAP, &["kept".into(), "deleted".into()], &json!({}));
    let (leader, standby) = Replica::pair(&scene, &[]);
    leader.reconciler.take(2);
    wait_renewals(&scene, 1);
    assert_eq!(standby.reconciler.calls().len(), 0);

    // However slow the writes are, all of them fall between the two terms.
    let blind = standby.proxy.inject(Fault::Status(503), is_lease);
    leader.host.signal(Signal::KILL);
    let mut changed = numbered("between", 1100);
    scene.delete(CONFIG_MAP, "deleted");
    scene.create_all(CONFIG_MAP, &changed, &json!({}));
    drop(blind);
    let (looks_before, last_term) =
        (standby.proxy.requests(is_lease).len(), scene.get(LEASE, "rewire")["spec"].clone());
    while standby.reconciler.calls().is_empty() {
        assert!(
            standby.proxy.requests(is_lease).len() <= looks_before + 12,
            "it looks every 2 s, and has not won in 20"
        );
        changed.push(scene.fresh_name("steady"));
        scene.create(CONFIG_MAP, changed.last().unwrap(), json!({}));
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
    changed.extend(["kept".into(), "deleted".into()]);
    standby.wait_all(&changed);
    assert_eq!(standby.reconciler.wait_for("deleted", 1)[0].body["causes"][1]["event"], "delete");
    assert_eq!(standby.proxy.requests(|request| request.starts_list(CONFIG_MAP)).len(), 1);

    let (term, status) = (scene.get(LEASE, "rewire")["spec"].clone(), standby.status());
    let time = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(time(&term["acquireTime"]).duration_since(time(&last_term["renewTime"])).as_secs() >= 15);
    assert_eq!([&term["leaseTransitions"], &term["leaseDurationSeconds"]], [1, 15]);
    assert_eq!((&term["holderIdentity"], &status["standby"]), (&status["lease"]["identity"], &json!(false)));
    eventually(|| match &standby.status()["controllers"][0]["lastSweep"]["reason"] {
        reason if reason == "takeover" => Ok(()),
        reason => Err(format!("the last sweep is {reason}")),
    });
}

#[test]
fn a_stopping_leader_renews_while_it_drains_and_then_releases() {
    let (scene, gate) = (Scene::shared(), Gate::shut());
    let (leader, standby) =
        Replica::pair(&scene, &[NEVER_EXPIRES[0], NEVER_EXPIRES[1], "--leader-elect-retry-period=200ms"]);
    let held = gate.clone();
    leader.reconciler.script(move |_| Reply::done().behind(&held));
    scene.create(CONFIG_MAP, "slow", json!({}));
    leader.reconciler.take(1);
    leader.host.signal(Signal::TERM);
    leader.host.wait_log(&["shutting down"]);
    scene.create(CONFIG_MAP, "late", json!({}));
    wait_renewals(&scene, 3);
    assert_eq!(standby.reconciler.calls().len(), 0);

    gate.open();
    assert_eq!(leader.host.wait_exit(), Some(0));
    standby.wait_all(&["slow".into(), "late".into()]);
    assert_eq!(names(&leader.reconciler.calls()), ["slow"]);
}

#[test]
fn a_leader_whose_renewals_fail_ends_its_reconciles_before_the_standby_begins() {
    let scene = Scene::shared();
    let (leader, standby) = Replica::pair(&scene, &[]);
    leader.reconciler.script(|_| Reply::done().behind(&Gate::shut()));
    scene.create(CONFIG_MAP, "endless", json!({}));
    leader.reconciler.take(1);

    let _one_hangs = leader.proxy.inject_once(Fault::Silence, is_lease);
    wait_renewals(&scene, 2);
    let _all_fail = leader.proxy.inject(Fault::Status(500), is_lease);
    standby.wait_to_succeed(&leader);
    leader.host.wait_log(&["lost the Lease", "not renewed within 10s", "500"]);
}

#[test]
fn a_leader_that_was_frozen_past_its_lease_starts_nothing_and_exits_with_1() {
    let scene = Scene::shared();
    let (leader, standby) = Replica::pair(&scene, &[]);
    leader.reconciler.script(|_| Reply::json(json!({"requeueAfter": "12s"})));
    scene.create(CONFIG_MAP, "timed", json!({}));
    eventually(|| {
        (leader.status()["controllers"][0]["timers"] == 1).then_some(()).ok_or_else(|| "no timer".to_owned())
    });
    leader.host.signal(Signal::STOP);
    scene.create(CONFIG_MAP, "meanwhile", json!({}));
    standby.wait_all(&["meanwhile".into()]);

    let calls = leader.proxy.requests(is_lease).len();
    leader.host.signal(Signal::CONT);
    assert_eq!(leader.host.wait_exit(), Some(1));
    assert_eq!(names(&leader.reconciler.calls()), ["timed"]);
    assert!(leader.proxy.requests(is_lease).len() <= calls + 1, "only a renewal that was under way may go out");
    assert_eq!(scene.get(LEASE, "rewire")["spec"]["holderIdentity"], standby.status()["lease"]["identity"]);
}

#[test]
fn a_leader_keeps_a_lease_that_is_edited_or_deleted_and_gives_up_one_that_is_taken() {
    let scene = Scene::shared();
    let (leader, standby) =
        Replica::pair(&scene, &[NEVER_EXPIRES[0], NEVER_EXPIRES[1], "--leader-elect-retry-period=200ms"]);
    scene.patch(LEASE, "rewire", json!({"metadata": {"labels": {"team": "a"}}}));
    wait_renewals(&scene, 2);
    assert_eq!(scene.get(LEASE, "rewire")["metadata"]["labels"]["team"], "a");

    let blind = leader.proxy.inject(Fault::Hold, is_lease);
    scene.delete(LEASE, "rewire");
    standby.proxy.wait_requests(standby.proxy.requests(is_lease).len() + 3, is_lease);
    drop(blind);
    leader.proxy.wait_requests(leader.proxy.requests(is_lease).len() + 5, is_lease);
    assert_eq!(scene.get(LEASE, "rewire")["spec"]["holderIdentity"], leader.status()["lease"]["identity"]);

    scene.patch(LEASE, "rewire", json!({"spec": {"holderIdentity": "another"}}));
    assert_eq!(leader.host.wait_exit(), Some(1));
    leader.host.wait_log(&["lost the Lease", "another holds it"]);
    standby.host.signal(Signal::TERM);
    assert_eq!(standby.host.wait_exit(), Some(0));
    assert_eq!(scene.get(LEASE, "rewire")["spec"]["holderIdentity"], "another");
}

#[test]
fn a_standby_is_ready_reloads_and_maps_and_refuses_writes() {
    let scene = Scene::shared();
    let (leader, standby) = Replica::pair(&scene, &NEVER_EXPIRES);
    let config = scene.config([json!({"name": "new", "for": scene.watch(WIDGET)})]);
    let mut both: Value =
        serde_json::from_slice(&std::fs::read(standby.host.folder().path().join("rewire.yaml")).unwrap()).unwrap();
    both["controllers"].as_array_mut().unwrap().push(config["controllers"][0].clone());
    standby.host.folder().write("rewire.yaml", both.to_string()).unwrap();
    scene.create(WIDGET, "seen", json!({}));
    let status = eventually(|| {
        Some(standby.status()).filter(|now| now["controllers"][1]["waiting"] == 1).ok_or_else(|| "no key waits".into())
    });
    assert_eq!([&status["ready"], &status["standby"]], [true, true]);
    assert_eq!(status["lease"]["holder"], leader.status()["lease"]["identity"]);

    let key = format!("{}/seen", scene.namespace());
    for write in [&["enqueue", "new", &key][..], &["trigger", "new", "widget", &key], &["sweep", "new"]] {
        let refused = standby.host.ask(write);
        assert!(refused.code == Some(1) && refused.stderr.contains("standby"), "{refused:#?}");
    }
    assert!(standby.host.ask(&["explain", "new", &key]).stdout.contains("is a standby"));
    assert_eq!(scene.reconciler.calls().len(), 0);
    leader.host.signal(Signal::TERM);
    scene.reconciler.wait_for("seen", 1);
}

#[test]
fn a_host_that_may_not_use_its_lease_says_so_and_runs_nothing() {
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    scene.create(CONFIG_MAP, "waits", json!({}));
    let forbidden = proxy.inject(Fault::Status(403), is_lease);
    let launch = scene.launch([json!({"for": scene.watch(CONFIG_MAP)})]).kubeconfig(proxy.kubeconfig());
    let host = launch
        .args(["--leader-elect=true", "--leader-election-id=mine", "--leader-election-namespace", scene.namespace()])
        .start();
    host.wait_log(&["synced"]);
    host.wait_unready(&[&format!("cannot get the Lease {}/mine", scene.namespace())]);
    assert_eq!(scene.reconciler.calls().len(), 0);
    drop(forbidden);
    scene.reconciler.wait_for("waits", 1);
    host.wait_ready();
}

#[test]
fn three_shards_reconcile_each_of_3000_keys_once_and_each_has_its_lease() {
    let (scene, all) = (Scene::shared(), numbered("key", 3000));
    let shard_of = |name: &str| {
        let text = format!("{}/{name}", scene.namespace());
        text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
            % 3
    };
    let shards = [0, 1, 2].map(|index| {
        let (reconciler, flag) = (Reconciler::http(), format!("--shard={index}/3"));
        let controller = json!({"for": scene.watch(CONFIG_MAP), "watches": [scene.doorbell()], "workers": 4, "reconciler": reconciler.config()});
        let launch: Launch = scene.launch([controller]).args(["--leader-elect", &flag]).args(NEVER_EXPIRES);
        (index, launch.env("POD_NAMESPACE", scene.namespace()).ready(), reconciler)
    });
    scene.create_all(CONFIG_MAP, &all[..100], &json!({}));
    scene.wake(&all[100..]);
    let (mut holders, asked) = (BTreeSet::new(), numbered("asked", 12));
    for (index, host, reconciler) in &shards {
        let own = |names: &[String]| names.iter().filter(|name| shard_of(name) == *index).cloned().collect::<Vec<_>>();
        assert_eq!(names(&reconciler.take(own(&all).len())), own(&all));
        let keys: Vec<String> = asked.iter().map(|name| format!("{}/{name}", scene.namespace())).collect();
        let enqueue: Vec<&str> = ["enqueue", "test"].into_iter().chain(keys.iter().map(String::as_str)).collect();
        assert_eq!(host.ask(&enqueue).json()[0]["count"], own(&asked).len());
        assert_eq!(names(&reconciler.take(own(&asked).len())), own(&asked));
        holders.insert(scene.get(LEASE, &format!("rewire-shard-{index}"))["spec"]["holderIdentity"].to_string());
    }
    assert_eq!(holders.len(), 3);
    assert_eq!(shards.iter().map(|(_, _, reconciler)| reconciler.calls().len()).sum::<usize>(), 3012);
    let foreign = all.iter().find(|name| shard_of(name) == 2).unwrap();
    assert!(
        shards[0].1.ask(&["explain", "test", &format!("{}/{foreign}", scene.namespace())]).stdout.contains("shard 2/3")
    );
}

#[test]
fn flags_that_would_lose_keys_or_allow_two_leaders_are_refused() {
    let cases = [
        ("--shard=3/3", "the last is 2/3"),
        ("--shard=0/0", "I/N"),
        ("--leader-elect-lease-duration=10s", "longer than --leader-elect-renew-deadline"),
        ("--leader-elect-retry-period=9s", "1.2 times"),
        ("--leader-election-id=a/b", "lower-case"),
    ];
    for (flag, words) in cases {
        Finished::run(rewire().args(["run", "-c", "rewire.yaml", "--leader-elect", flag]).args(NO_SERVERS))
            .assert_refused(&[words]);
    }
}
