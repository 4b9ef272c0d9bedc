//! Requests the Policies, or the PolicySets, that a PlacementBinding binds. For a PlacementDecision or a
//! PlacementRule, it does so for each binding that leads there.

use kube_rewire_sdk::prelude::*;

const GROUP: &str = "policy.open-cluster-management.io";
const V1: &str = "policy.open-cluster-management.io/v1";
const V1BETA1: &str = "policy.open-cluster-management.io/v1beta1";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BoundSubjects {
    kind: Wanted,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
enum Wanted {
    /// Those that are bound themselves, and those of the sets that are.
    Policy,
    PolicySet,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subject {
    api_group: String,
    kind: String,
    name: String,
}

impl Mapper for BoundSubjects {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        let mut requests = Vec::new();
        for object in event.objects() {
            let (kind, name) = match object.kind().as_str() {
                "PlacementBinding" => {
                    requests.extend(self.subjects(event, object)?);
                    continue;
                }
                "PlacementDecision" => ("Placement", object.label("cluster.open-cluster-management.io/placement")),
                "PlacementRule" => ("PlacementRule", Some(object.name())),
                _ => return Err(Error::new(format!("{object} is neither a binding, a decision nor a rule"))),
            };
            let (Some(name), namespace) = (name, object.namespace()) else { continue };
            let bindings = Query::new(V1, "PlacementBinding").namespace(namespace.as_deref());
            for binding in
                event.cache().find(&bindings.field("/placementRef/name", name).field("/placementRef/kind", kind))?
            {
                requests.extend(self.subjects(event, &binding)?);
            }
        }
        Ok(requests)
    }

    fn validate(&self, grants: &Grants) -> Result<()> {
        if self.kind == Wanted::Policy {
            grants.require(V1BETA1, "PolicySet")?;
        }
        grants.require(V1, "PlacementBinding")
    }
}

impl BoundSubjects {
    fn subjects(&self, event: &Event, binding: &Object) -> Result<Vec<Request>> {
        let mut names = Vec::new();
        for subject in binding.field::<Vec<Subject>>("/subjects")?.unwrap_or_default() {
            match (subject.api_group.as_str(), subject.kind.as_str(), self.kind) {
                (GROUP, "Policy", Wanted::Policy) | (GROUP, "PolicySet", Wanted::PolicySet) => names.push(subject.name),
                (GROUP, "PolicySet", Wanted::Policy) => {
                    let set = event.cache().get(V1BETA1, "PolicySet", binding.namespace().as_deref(), &subject.name)?;
                    names.extend(set.iter().flat_map(|set| set.strings("/spec/policies/*")));
                }
                _ => {}
            }
        }
        Ok(binding.siblings(names))
    }
}

kube_rewire_sdk::export!(mapper: BoundSubjects);

#[cfg(test)]
mod tests {
    use kube_rewire_sdk::testing::{Host, TestEvent, Value, json};

    use super::*;

    fn binding(name: &str, target: &str, subject_kind: &str) -> Value {
        json!({
            "apiVersion": V1, "kind": "PlacementBinding", "metadata": {"namespace": "a", "name": name},
            "placementRef": {"kind": target, "name": "europe"},
            "subjects": [{"apiGroup": GROUP, "kind": subject_kind, "name": name}],
        })
    }

    fn keys(kind: &str, event: &TestEvent) -> Vec<String> {
        let metadata = json!({"namespace": "a", "name": "base"});
        let set =
            json!({"apiVersion": V1BETA1, "kind": "PolicySet", "metadata": metadata, "spec": {"policies": ["p", "q"]}});
        let host = Host::new().grant(V1, "PlacementBinding").grant(V1BETA1, "PolicySet").object(set);
        let host =
            host.object(binding("base", "Placement", "PolicySet")).object(binding("lone", "PlacementRule", "Policy"));
        host.mapper::<BoundSubjects>(json!({"kind": kind})).unwrap().keys(event).unwrap()
    }

    #[test]
    fn a_binding_wakes_its_old_and_its_new_subjects() {
        let event =
            TestEvent::update(binding("base", "Placement", "PolicySet"), binding("lone", "Placement", "Policy"));
        assert_eq!(keys("Policy", &event), ["a/lone", "a/p", "a/q"]);
        assert_eq!(keys("PolicySet", &event), ["a/base"]);
    }

    #[test]
    fn a_placement_and_a_rule_of_one_name_are_told_apart() {
        let metadata = json!({"namespace": "a", "name": "europe", "labels": {"cluster.open-cluster-management.io/placement": "europe"}});
        let event = |kind: &str| TestEvent::delete(json!({"kind": kind, "metadata": metadata}));
        assert_eq!(keys("Policy", &event("PlacementDecision")), ["a/p", "a/q"]);
        assert_eq!(keys("Policy", &event("PlacementRule")), ["a/lone"]);
    }
}
