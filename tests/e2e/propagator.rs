//! `examples/policy-propagator`, against a computation from scratch after each random edit.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::LazyLock;

use fastrand::Rng;
use kube_rewire_sdk::testing::yaml;
use rewire_harness::{Scratch, repository};
use rewire_tests::kinds::*;
use rewire_tests::objects::{binding, decision};
use rewire_tests::{Api, Cluster, Kind, eventually, guest, merged, sized};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

const NAMES: [&str; 3] = ["x", "y", "z"];
const KINDS: [Kind; 5] = [POLICY, POLICY_SET, BINDING, DECISION, PLACEMENT_RULE];
const LABEL: &str = "cluster.open-cluster-management.io/placement";

static PLUGIN: LazyLock<PathBuf> =
    LazyLock::new(|| guest::build(&repository().join("examples/policy-propagator/plugin"), "bound-subjects"));

fn config() -> Value {
    yaml(include_str!("../../examples/policy-propagator/rewire.yaml"))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// A hub's namespace and three clusters', and what the test has put there. Objects of every kind share their names.
struct World {
    hub: Api,
    clusters: [Api; 3],
    objects: BTreeMap<(&'static str, &'static str), Value>,
    rng: Rng,
}

/// The spec of each copy by cluster and name, and the status of each set.
type Outcome = (BTreeMap<(String, String), Value>, BTreeMap<String, Value>);

impl World {
    fn new() -> Self {
        let [hub, clusters @ ..] = [(); 4].map(|()| Cluster::shared().namespace());
        let mut world = Self { hub, clusters, objects: BTreeMap::new(), rng: Rng::with_seed(1) };
        KINDS.into_iter().for_each(|kind| NAMES.into_iter().for_each(|name| world.write(kind, name)));
        world
    }

    fn name(&mut self) -> &'static str {
        self.rng.choice(NAMES).unwrap()
    }

    fn some_clusters(&mut self) -> Vec<String> {
        self.clusters.iter().filter(|_| self.rng.bool()).map(|cluster| cluster.namespace().to_owned()).collect()
    }

    /// Gives an object new content, and creates it if need be.
    fn write(&mut self, kind: Kind, name: &'static str) {
        let fields = match kind.name {
            "Policy" => {
                let action = self.rng.choice(["inform", "enforce"]);
                json!({"spec": {"disabled": self.rng.u8(..4) == 0, "remediationAction": action, "policy-templates": []}})
            }
            "PolicySet" => {
                let (policy, clusters) = (self.name(), self.some_clusters());
                let exclusion = (!clusters.is_empty()).then(|| json!({"policyName": policy, "clusterNames": clusters}));
                let policies = Vec::from_iter(NAMES.into_iter().filter(|_| self.rng.bool()));
                json!({"spec": {"policies": policies, "exclusions": Vec::from_iter(exclusion)}})
            }
            "PlacementBinding" => {
                let target = (self.rng.choice([PLACEMENT, PLACEMENT_RULE]).unwrap(), self.name());
                binding(
                    target,
                    &[(POLICY_SET, self.name()), (self.rng.choice([POLICY, POLICY_SET]).unwrap(), self.name())],
                )
            }
            "PlacementDecision" => decision(self.name()),
            _ => json!({"spec": {}}),
        };
        let exists = self.objects.contains_key(&(kind.name, name));
        let mut object = if exists { self.hub.patch(kind, name, fields) } else { self.hub.create(kind, name, fields) };
        if ["PlacementDecision", "PlacementRule"].contains(&kind.name) {
            let decided = |cluster| json!({"clusterName": cluster, "reason": ""});
            let decisions: Value = self.some_clusters().into_iter().map(decided).collect();
            object = self.hub.patch_status(kind, name, json!({"decisions": decisions}));
        }
        self.objects.insert((kind.name, name), object);
    }

    /// Makes one random edit, and says what it was.
    fn edit(&mut self) -> String {
        let (kind, name, roll) = (self.rng.choice(KINDS).unwrap(), self.name(), self.rng.u8(..10));
        let copy = self.rng.choice(Vec::from_iter(self.expected().0.into_keys()));
        if let (0, Some((cluster, copy))) = (roll, copy) {
            let cluster = self.clusters.iter().find(|api| api.namespace() == cluster).unwrap();
            match self.rng.bool() {
                true => cluster.delete(POLICY, &copy),
                false => _ = cluster.patch(POLICY, &copy, json!({"spec": {"disabled": true}})),
            }
            format!("spoil the copy {copy}")
        } else if roll < 3 && self.objects.remove(&(kind.name, name)).is_some() {
            self.hub.delete(kind, name);
            format!("delete the {} {name}", kind.name)
        } else {
            self.write(kind, name);
            format!("write the {} {name}", kind.name)
        }
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = (&'static str, &Value)> {
        self.objects.iter().filter(move |((of, _), _)| *of == kind.name).map(|((_, name), object)| (*name, object))
    }

    fn chosen(&self, binding: &Value) -> BTreeSet<String> {
        let target = &binding["placementRef"];
        let deciders: Vec<_> = match target["kind"] == "Placement" {
            true => self.all(DECISION).filter(|(_, it)| it["metadata"]["labels"][LABEL] == target["name"]).collect(),
            false => self.all(PLACEMENT_RULE).filter(|(name, _)| target["name"] == *name).collect(),
        };
        deciders
            .iter()
            .flat_map(|(_, it)| items(&it["status"]["decisions"]))
            .map(|it| text(&it["clusterName"]))
            .collect()
    }

    /// Works forwards from the bindings, where the reconcilers work back from one key.
    fn expected(&self) -> Outcome {
        let active: BTreeMap<_, _> = self.all(POLICY).filter(|(_, it)| it["spec"]["disabled"] == false).collect();
        let (mut copies, mut statuses) = Outcome::default();
        let mut place = |policy: &str, cluster: &String| {
            if let Some(root) = active.get(policy) {
                copies.insert((cluster.clone(), format!("{}.{policy}", self.hub.namespace())), root["spec"].clone());
            }
        };
        let binds = |binding: &Value, kind: Kind, name: &str| {
            items(&binding["subjects"]).any(|subject| subject["kind"] == kind.name && subject["name"] == name)
        };
        for (_, binding) in self.all(BINDING) {
            for policy in NAMES.into_iter().filter(|name| binds(binding, POLICY, name)) {
                self.chosen(binding).iter().for_each(|cluster| place(policy, cluster));
            }
        }
        for (name, set) in self.all(POLICY_SET) {
            let (mut placement, mut clusters) = (Vec::new(), BTreeSet::new());
            for (binding_name, binding) in self.all(BINDING).filter(|(_, binding)| binds(binding, POLICY_SET, name)) {
                let field = if binding["placementRef"]["kind"] == "Placement" { "placement" } else { "placementRule" };
                placement.push(json!({"placementBinding": binding_name, field: binding["placementRef"]["name"]}));
                clusters.extend(self.chosen(binding));
            }
            let members = Vec::from_iter(items(&set["spec"]["policies"]).map(text));
            for policy in &members {
                let exclusions = items(&set["spec"]["exclusions"]).filter(|it| it["policyName"] == *policy);
                let excluded = exclusions.flat_map(|it| items(&it["clusterNames"])).map(text).collect();
                clusters.difference(&excluded).for_each(|cluster| place(policy, cluster));
            }
            let inactive = Vec::from_iter(members.iter().filter(|policy| !active.contains_key(policy.as_str())));
            let message = format!("Clusters: {}. Missing or disabled: {inactive:?}", clusters.len());
            statuses.insert(name.to_owned(), json!({"placement": placement, "statusMessage": message}));
        }
        (copies, statuses)
    }

    fn actual(&self) -> Outcome {
        let copies = self.clusters.iter().flat_map(|cluster| cluster.list(POLICY)).map(|copy| {
            ((text(&copy["metadata"]["namespace"]), text(&copy["metadata"]["name"])), copy["spec"].clone())
        });
        let sets = self.hub.list(POLICY_SET).into_iter();
        (copies.collect(), sets.map(|set| (text(&set["metadata"]["name"]), set["status"].clone())).collect())
    }
}

/// The example, in this process. It ends with its runtime.
struct Propagator {
    admin: String,
    _runtime: Runtime,
    _folder: Scratch,
}

impl Propagator {
    /// With resync off. The watch `deaf` drops every event: to remove it would take a cache from the reconcilers too.
    fn start(world: &World, deaf: Option<(usize, usize)>) -> Self {
        let namespaces: Value = world.clusters.iter().chain([&world.hub]).map(Api::namespace).collect();
        let mut config = merged(config(), json!({"plugins": {"bound-subjects": {"source": *PLUGIN}}}));
        for (number, controller) in config["controllers"].as_array_mut().unwrap().iter_mut().enumerate() {
            for index in 0..=items(&controller["watches"]).count() {
                let watch = if index == 0 { &mut controller["for"] } else { &mut controller["watches"][index - 1] };
                (watch["namespaces"], watch["resync"]) = (namespaces.clone(), json!("0"));
                for read in watch["reads"].as_array_mut().into_iter().flatten() {
                    read["namespaces"] = namespaces.clone();
                }
                if deaf == Some((number, index)) {
                    watch["predicates"] = json!([{"any": []}]);
                }
            }
        }
        let folder = Scratch::new().unwrap();
        let admin = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let host = kube_rewire::Host::from_flags([
            format!("--config={}", folder.write("rewire.yaml", config.to_string()).unwrap().display()),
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

    /// The controllers' counters, if no event and no key is waiting or running.
    fn idle(&self) -> Option<Value> {
        let mut status = rewire_tests::rewire();
        status.args(["status", "-o", "json", "--admin", &format!("http://{}", self.admin)]);
        let controllers = rewire_tests::Finished::run(&mut status).json().remove(0)["controllers"].take();
        let is_idle = |controller: &Value| {
            ["waiting", "running", "timers"].iter().all(|keys| controller[keys] == 0)
                && items(&controller["watches"]).all(|watch| watch["backlog"] == 0 && watch["retrying"] == 0)
        };
        let all_idle = items(&controllers).all(is_idle);
        all_idle.then_some(controllers)
    }
}

/// Gives the first edit after which the example does not come to match. Only a run with a deaf watch gives up early:
/// once the host has had nothing to do, and has seen nothing new, for many looks in a row.
fn first_mismatch(edits: usize, deaf: Option<(usize, usize)>) -> Option<String> {
    const LOOKS: usize = 15;
    let mut world = World::new();
    let propagator = Propagator::start(&world, deaf);
    (0..=edits).find_map(|number| {
        let edit = if number == 0 { "start".to_owned() } else { world.edit() };
        let (expected, mut quiet) = (world.expected(), Vec::new());
        eventually(|| {
            let actual = world.actual();
            if actual == expected {
                return Ok(None);
            }
            match deaf.and_then(|_| propagator.idle()) {
                Some(counters) if quiet.last().is_none_or(|last| *last == counters) => quiet.push(counters),
                _ => quiet.clear(),
            }
            if quiet.len() == LOOKS {
                return Ok(Some(format!("edit {number}: {edit}")));
            }
            Err(format!("after edit {number} ({edit})\nexpected {expected:?}\nactual   {actual:?}"))
        })
    })
}

mod soak {
    use super::*;

    #[test]
    fn the_propagator_matches_a_computation_from_scratch_after_each_random_edit() {
        assert_eq!(first_mismatch(sized(100, 500), None), None);
    }

    #[test]
    fn without_any_one_watch_it_does_not() {
        for (number, controller) in items(&config()["controllers"]).enumerate() {
            for (index, watch) in [&controller["for"]].into_iter().chain(items(&controller["watches"])).enumerate() {
                if sized(watch["name"] == "decisions", true) {
                    let name = format!("{}/{}", text(&controller["name"]), text(&watch["name"]));
                    let mismatch = first_mismatch(500, Some((number, index)));
                    println!("without {name}: {}", mismatch.unwrap_or_else(|| panic!("nothing needs {name}")));
                }
            }
        }
    }
}
