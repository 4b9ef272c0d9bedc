//! Runs the example in this process, and asks it how it fares.

use rewire_harness::{Scratch, free_port};
use rewire_tests::{Api, Cluster, Finished, eventually};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::items;
use super::wiring::Wiring;
use super::world::World;

/// It ends with its runtime.
pub struct Propagator {
    admin: String,
    _runtime: Runtime,
    _folder: Scratch,
}

impl Propagator {
    pub fn start(world: &World, wiring: &Wiring) -> Self {
        let config = wiring.text(&world.clusters.iter().chain([&world.hub]).map(Api::namespace).collect());
        let folder = Scratch::new().unwrap();
        let admin = format!("127.0.0.1:{}", free_port().unwrap());
        let host = kube_rewire::Host::from_flags([
            format!("--config={}", folder.write("rewire.yaml", config).unwrap().display()),
            format!("--kubeconfig={}", Cluster::shared().plane.kubeconfig().display()),
            format!("--cache-dir={}", rewire_tests::plugin_cache().display()),
            format!("--admin-bind-address={admin}"),
            "--metrics-bind-address=0".into(),
            "--health-probe-bind-address=0".into(),
        ]);
        let (runtime, handle) = (Runtime::new().unwrap(), host.handle());
        let running = runtime.spawn(policy_propagator::reconcilers(host).run());
        if runtime.block_on(handle.ready()).is_err() {
            panic!("{:?}", runtime.block_on(running));
        }
        Self { admin, _runtime: runtime, _folder: folder }
    }

    /// Starts on a world that an earlier process has settled, so that no event of its own writes is on its way.
    pub fn start_at_rest(world: &World, wiring: &Wiring) -> Self {
        let earlier = Self::start(world, &Wiring::readers());
        world.await_match();
        drop(earlier);
        let propagator = Self::start(world, wiring);
        propagator.await_idle();
        propagator
    }

    /// Runs a command of `rewire` against it, with JSON as the output.
    pub fn ask(&self, command: &[&str]) -> Finished {
        let admin = format!("http://{}", self.admin);
        Finished::run(rewire_tests::rewire().args(command).args(["-o", "json", "--admin", &admin]))
    }

    /// Each controller's part of `rewire audit`.
    pub fn audit(&self) -> Value {
        let audit = self.ask(&["audit"]);
        assert_eq!(audit.code, Some(0), "{audit:#?}");
        audit.json().remove(0)["controllers"].take()
    }

    /// The controllers' counters, if no event and no key is waiting or running.
    pub fn idle(&self) -> Option<Value> {
        let controllers = self.ask(&["status"]).json().remove(0)["controllers"].take();
        let is_idle = |controller: &Value| {
            controller["state"] == "running"
                && ["waiting", "running", "timers"].iter().all(|keys| controller[keys] == 0)
                && items(&controller["watches"]).all(|watch| watch["backlog"] == 0 && watch["retrying"] == 0)
        };
        let all_idle = items(&controllers).all(is_idle);
        all_idle.then_some(controllers)
    }

    #[track_caller]
    pub fn await_idle(&self) -> Value {
        eventually(|| self.idle().ok_or_else(|| "the propagator is busy".to_owned()))
    }
}
