package load

import (
	"encoding/json"
	"fmt"
	"sync"
)

type members = map[string]any

// Shape sets the size of a PolicySet.
type Shape struct{ policies, exclusions, placements int }

// Shapes by the size of their JSON without managedFields.
var (
	Small   = Shape{1, 0, 0}
	OneKB   = Shape{12, 0, 1}
	ThreeKB = Shape{58, 3, 6}
	FiftyKB = Shape{1340, 40, 90}
)

const (
	setSize = 200
	// A set's names come from a ring of twice its size. The other policies of its namespace must never run.
	policiesForEachSet = 500
)

var compliance = []string{"Compliant", "NonCompliant", "Pending"}

// Status is status churn on PolicySets. One change in stride is to the spec, and passes the generation predicate.
func Status(objects, stride int, shape Shape) *Load {
	return churn("status", Set, objects, stride, "baseline", policySets(shape, fixedPolicies(shape)))
}

// Diff replaces one name at a time in PolicySets of 200. The objects are Policies.
func Diff(objects int) *Load {
	l := newLoad("diff", Policy, Set)
	policy := custom(Policy, func(Object) members {
		return members{"spec": members{"disabled": false, "remediationAction": "inform"}}
	})
	set := policySets(Shape{setSize, 0, 1}, func(o Object) []string {
		names := make([]string, setSize)
		for i := o.specs; i < o.specs+setSize; i++ {
			names[i%setSize] = policyNames()[i%(2*setSize)]
		}
		return names
	})
	for namespace := range max(1, objects/policiesForEachSet) {
		l.add(Set, namespace, "baseline", set)
		for _, name := range policyNames()[:policiesForEachSet] {
			l.add(Policy, namespace, name, policy)
		}
	}
	l.Period = len(l.Objects[Set]) * setSize
	l.change = func(o Object) (bool, []string) {
		key := func(i int) string { return o.Namespace + "/" + policyNames()[i%(2*setSize)] }
		return false, []string{key(o.specs), key(o.specs + setSize)}
	}
	return l
}

// Decisions changes the clusters of PlacementDecisions. The objects are PlacementBindings, each of one PolicySet and
// one Policy. Two name each Placement, and every fourth means a PlacementRule of that name, so its set must not run.
func Decisions(objects int) *Load {
	l := newLoad("decisions", Set, Decision)
	placement := func(i int) string { return fmt.Sprintf("placement-%05d", i/namespaces) }
	setName := func(i int) string { return fmt.Sprintf("baseline-%05d-%d", i/2/namespaces, i%2) }
	isRule := func(i int) bool { return i%4 == 3 }
	set := policySets(Small, fixedPolicies(Small))
	binding := custom(Binding, func(o Object) members {
		ref := members{"apiGroup": clusterGroup, "kind": "Placement", "name": placement(o.Index / 2)}
		if isRule(o.Index) {
			ref["apiGroup"], ref["kind"] = "apps.open-cluster-management.io", "PlacementRule"
		}
		return members{"placementRef": ref, "subjects": []members{
			{"apiGroup": policyGroup, "kind": "PolicySet", "name": setName(o.Index)},
			{"apiGroup": policyGroup, "kind": "Policy", "name": policyNames()[0]},
		}}
	})
	decision := custom(Decision, func(o Object) members {
		clusters := make([]members, 20)
		for i := range clusters {
			clusters[i] = members{"clusterName": fmt.Sprintf("cluster-%04d", (o.Index+o.statuses+i)%10_000), "reason": ""}
		}
		labels := members{clusterGroup + "/placement": placement(o.Index)}
		return members{"metadata": members{"labels": labels}, "status": members{"decisions": clusters}}
	})
	l.Period = max(1, objects/2)
	for i := range l.Period {
		l.add(Decision, i%namespaces, placement(i)+"-decision-1", decision)
		for _, j := range []int{2 * i, 2*i + 1} {
			l.add(Set, i%namespaces, setName(j), set)
			l.add(Binding, i%namespaces, setName(j), binding)
		}
	}
	l.change = func(o Object) (bool, []string) {
		wakes := []string{o.Namespace + "/" + setName(2*o.Index)}
		if !isRule(2*o.Index + 1) {
			wakes = append(wakes, o.Namespace+"/"+setName(2*o.Index+1))
		}
		return true, wakes
	}
	return l
}

var policyNames = sync.OnceValue(func() []string {
	topics := []string{"audit-logging", "etcd-encryption", "image-registry", "limit-range", "network-isolation", "pod-security"}
	names := make([]string, FiftyKB.policies)
	for i := range names {
		names[i] = fmt.Sprintf("policy-%s-%04d", topics[i%len(topics)], i)
	}
	return names
})

func fixedPolicies(shape Shape) func(Object) []string {
	return func(Object) []string { return policyNames()[:shape.policies] }
}

func policySets(shape Shape, policies func(Object) []string) func(Object) any {
	var exclusions, placements []members
	for i := range shape.exclusions {
		clusters := []string{"cluster-0001", "cluster-0002"}
		exclusions = append(exclusions, members{"clusterNames": clusters, "policyName": policyNames()[i], "reason": "under migration"})
	}
	for i := range shape.placements {
		name := fmt.Sprintf("region-%02d", i)
		placements = append(placements, members{"placement": name, "placementBinding": name + "-binding"})
	}
	return custom(Set, func(o Object) members {
		spec := members{"description": fmt.Sprintf("The baseline for production, revision %d", o.specs), "policies": policies(o)}
		if shape == Small {
			return members{"spec": spec}
		}
		if exclusions != nil {
			spec["exclusions"] = exclusions
		}
		return members{
			"metadata": members{
				"annotations": members{policyGroup + "/standards": "NIST SP 800-53"},
				"labels":      members{"app.kubernetes.io/part-of": "governance", "team": o.Namespace},
			},
			"spec": spec,
			"status": members{
				"compliant":     compliance[(o.Index+o.statuses)%len(compliance)],
				"placement":     placements,
				"statusMessage": fmt.Sprintf("All policies have reported, in round %d", o.statuses),
			},
		}
	})
}

// custom adds what the API server adds to a custom object. The server sorts the members, as encoding/json does.
func custom(kind Kind, body func(Object) members) func(Object) any {
	managed := sync.OnceValue(func() json.RawMessage { return toJSON(managedFields(kind, body(Object{}))) })
	return func(o Object) any {
		content := body(o)
		metadata, _ := content["metadata"].(members)
		if metadata == nil {
			metadata = members{}
		}
		metadata["namespace"], metadata["name"], metadata["uid"] = o.Namespace, o.Name, o.uid()
		metadata["generation"], metadata["resourceVersion"] = 1+o.specs, o.version()
		metadata["creationTimestamp"], metadata["managedFields"] = created, managed()
		content["apiVersion"], content["kind"], content["metadata"] = kind.APIVersion(), kind.Name, metadata
		return content
	}
}
