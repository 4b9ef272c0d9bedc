//! The objects that a test has made, and what the propagator should make of them.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use rewire_tests::kinds::*;
use rewire_tests::objects::{binding, decision, policy, policy_set};
use rewire_tests::{Api, Cluster, Kind, eventually};
use serde_json::{Value, json};

use super::{items, text};

const NAMES: [&str; 3] = ["x", "y", "z"];
const KINDS: [Kind; 5] = [POLICY, POLICY_SET, BINDING, DECISION, PLACEMENT_RULE];
const LABEL: &str = "cluster.open-cluster-management.io/placement";

/// A hub's namespace and three clusters', and what the test has put there. Objects of every kind share their names.
pub struct World {
    pub hub: Api,
    pub clusters: [Api; 3],
    objects: BTreeMap<(&'static str, String), Value>,
    rng: Rng,
}

/// The spec of each copy by cluster and name, and the status of each set.
pub type Outcome = (BTreeMap<(String, String), Value>, BTreeMap<String, Value>);

impl World {
    fn empty() -> Self {
        let [hub, clusters @ ..] = [(); 4].map(|()| Cluster::shared().namespace());
        Self { hub, clusters, objects: BTreeMap::new(), rng: Rng::with_seed(1) }
    }

    /// Three objects of each kind. Their content, and the edits that follow, come from a fixed seed.
    pub fn random() -> Self {
        let mut world = Self::empty();
        KINDS.into_iter().for_each(|kind| NAMES.into_iter().for_each(|name| world.write(kind, name)));
        world
    }

    /// These Policies in the set `x`. The binding `x` gives it to the PlacementDecision `x`, and the binding `y` to the
    /// PlacementRule `x`. Neither has chosen a cluster.
    pub fn with_set(policies: &[String]) -> Self {
        let mut world = Self::empty();
        policies.iter().for_each(|name| world.put(POLICY, name, policy()));
        world.put(POLICY_SET, "x", policy_set(policies));
        world.put(BINDING, "x", binding((PLACEMENT, "x"), &[(POLICY_SET, "x")]));
        world.put(BINDING, "y", binding((PLACEMENT_RULE, "x"), &[(POLICY_SET, "x")]));
        world.put(DECISION, "x", decision("x"));
        world.put(PLACEMENT_RULE, "x", json!({"spec": {}}));
        world
    }

    /// Patches an object of the hub, or creates it.
    pub fn put(&mut self, kind: Kind, name: &str, fields: Value) {
        let id = (kind.name, name.to_owned());
        let exists = self.objects.contains_key(&id);
        let object = if exists { self.hub.patch(kind, name, fields) } else { self.hub.create(kind, name, fields) };
        self.objects.insert(id, object);
    }

    /// Has a PlacementDecision or a PlacementRule choose the clusters with these numbers.
    pub fn decide(&mut self, kind: Kind, name: &str, clusters: &[usize]) {
        let decided = |&number: &usize| json!({"clusterName": self.clusters[number].namespace(), "reason": ""});
        let status = json!({"decisions": Value::from_iter(clusters.iter().map(decided))});
        self.objects.insert((kind.name, name.to_owned()), self.hub.patch_status(kind, name, status));
    }

    /// Waits until the cluster holds what it should.
    #[track_caller]
    pub fn await_match(&self) {
        let expected = self.expected();
        eventually(|| {
            let actual = self.actual();
            if actual == expected { Ok(()) } else { Err(format!("expected {expected:?}\nactual   {actual:?}")) }
        });
    }

    fn name(&mut self) -> &'static str {
        self.rng.choice(NAMES).unwrap()
    }

    fn some_clusters(&mut self) -> Vec<usize> {
        (0..self.clusters.len()).filter(|_| self.rng.bool()).collect()
    }

    /// Gives an object random content, and creates it if need be.
    fn write(&mut self, kind: Kind, name: &'static str) {
        let fields = match kind.name {
            "Policy" => {
                let action = self.rng.choice(["inform", "enforce"]);
                json!({"spec": {"disabled": self.rng.u8(..4) == 0, "remediationAction": action, "policy-templates": []}})
            }
            "PolicySet" => {
                let policy = self.name();
                let clusters = Vec::from_iter(self.some_clusters().into_iter().map(|it| self.clusters[it].namespace()));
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
        self.put(kind, name, fields);
        if ["PlacementDecision", "PlacementRule"].contains(&kind.name) {
            let clusters = self.some_clusters();
            self.decide(kind, name, &clusters);
        }
    }

    /// Makes one random edit, and says what it was.
    pub fn edit(&mut self) -> String {
        let (kind, name, roll) = (self.rng.choice(KINDS).unwrap(), self.name(), self.rng.u8(..10));
        let copy = self.rng.choice(Vec::from_iter(self.expected().0.into_keys()));
        if let (0, Some((cluster, copy))) = (roll, copy) {
            let cluster = self.clusters.iter().find(|api| api.namespace() == cluster).unwrap();
            let patch = (!self.rng.bool()).then(|| json!({"spec": {"disabled": true}}));
            // A run for a passing state of the last edit may have removed the copy for a moment.
            cluster.patch_or_delete_if_present(POLICY, &copy, patch);
            format!("spoil the copy {copy}")
        } else if roll < 3 && self.objects.remove(&(kind.name, name.to_owned())).is_some() {
            self.hub.delete(kind, name);
            format!("delete the {} {name}", kind.name)
        } else {
            self.write(kind, name);
            format!("write the {} {name}", kind.name)
        }
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = (&str, &Value)> {
        self.objects.iter().filter(move |((of, _), _)| *of == kind.name).map(|((_, name), object)| (&**name, object))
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
    pub fn expected(&self) -> Outcome {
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

    pub fn actual(&self) -> Outcome {
        let copies = self.clusters.iter().flat_map(|cluster| cluster.list(POLICY)).map(|copy| {
            ((text(&copy["metadata"]["namespace"]), text(&copy["metadata"]["name"])), copy["spec"].clone())
        });
        let sets = self.hub.list(POLICY_SET).into_iter();
        (copies.collect(), sets.map(|set| (text(&set["metadata"]["name"]), set["status"].clone())).collect())
    }
}
