//! A host and client-go's leader election contend for one Lease, each with its default timings.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use rewire_harness::{Process, Scratch, go_program};
use rewire_tests::kinds::*;
use rewire_tests::{Cluster, Reply, Scene, eventually};
use rustix::process::Signal;
use serde_json::json;

use crate::replicas::{Replica, wait_renewals};

/// They take longer than a Lease lasts.
const RENEWALS: usize = 10;

struct Rival {
    process: Process,
    folder: Scratch,
}

impl Rival {
    fn start(scene: &Scene, program: &Path) -> Self {
        let (folder, mut command) = (Scratch::new().unwrap(), Command::new(program));
        command.env_clear().args(["-namespace", scene.namespace(), "-name=rewire", "-identity=go", "-kubeconfig"]);
        command.arg(Cluster::shared().plane.kubeconfig()).stdout(File::create(folder.path().join("out")).unwrap());
        command.stderr(File::create(folder.path().join("log")).unwrap());
        Self { process: Process::spawn(&mut command).unwrap(), folder }
    }

    /// The rest of the line that starts with `word`, once there is one.
    #[track_caller]
    fn wait_said(&self, word: &str) -> String {
        eventually(|| {
            let [out, log] = ["out", "log"].map(|name| fs::read_to_string(self.folder.path().join(name)).unwrap());
            let said = out.lines().find_map(|line| line.strip_prefix(word)).map(|rest| rest.trim().to_owned());
            said.ok_or_else(|| format!("client-go has not said {word:?}: {out}{log}"))
        })
    }

    #[track_caller]
    fn wait_time(&self, word: &str) -> Timestamp {
        Timestamp::from_millisecond(self.wait_said(word).parse().unwrap()).unwrap()
    }
}

/// A host that reconciles all the time while it leads.
fn busy_host(scene: &Scene) -> Replica {
    let replica = Replica::start(scene, &[]);
    replica.reconciler.script(|_| Reply::json(json!({"requeueAfter": "1ms"})).taking(Duration::from_millis(50)));
    scene.create(CONFIG_MAP, &scene.fresh_name("busy"), json!({}));
    replica
}

fn client_go_follows_a_host_that_gets(signal: Signal, renewals: usize) {
    let (program, scene) = (go_program("tests/go/elector").unwrap(), Scene::shared());
    let replica = busy_host(&scene);
    replica.reconciler.take(1);
    let rival = Rival::start(&scene, &program);
    assert_eq!(scene.get(LEASE, "rewire")["spec"]["holderIdentity"], rival.wait_said("sees"));
    wait_renewals(&scene, renewals);
    let signalled = Timestamp::now();
    replica.host.signal(signal);
    let begins = rival.wait_time("begins");
    assert!(signalled < begins && replica.reconciler.calls().iter().all(|call| call.time < begins));
    assert_eq!(scene.get(LEASE, "rewire")["spec"]["leaseTransitions"], 1);
}

fn a_host_follows_client_go_that_gets(signal: Signal, renewals: usize) {
    let (program, scene) = (go_program("tests/go/elector").unwrap(), Scene::shared());
    let mut rival = Rival::start(&scene, &program);
    rival.wait_said("begins");
    let replica = busy_host(&scene);
    replica.host.wait_log(&["standing by", r#""holder":"go""#]);
    wait_renewals(&scene, renewals);
    let renewed: Timestamp = scene.get(LEASE, "rewire")["spec"]["renewTime"].as_str().unwrap().parse().unwrap();
    rival.process.signal(signal).unwrap();
    let ends = if signal == Signal::TERM { rival.wait_time("ends") } else { renewed + Duration::from_secs(15) };
    assert!(ends <= replica.reconciler.take(1)[0].time);
    assert_eq!(scene.get(LEASE, "rewire")["spec"]["leaseTransitions"], 1);
}

#[test]
fn client_go_waits_while_a_host_renews_and_takes_the_lease_that_it_releases() {
    client_go_follows_a_host_that_gets(Signal::TERM, RENEWALS);
}

#[test]
fn client_go_takes_the_lease_of_a_host_that_is_killed() {
    client_go_follows_a_host_that_gets(Signal::KILL, 1);
}

#[test]
fn a_host_waits_while_client_go_renews_and_takes_the_lease_that_it_releases() {
    a_host_follows_client_go_that_gets(Signal::TERM, RENEWALS);
}

#[test]
fn a_host_waits_out_the_lease_of_client_go_that_is_killed() {
    a_host_follows_client_go_that_gets(Signal::KILL, 1);
}
