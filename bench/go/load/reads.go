package load

// The loads whose reconcilers read.

import "fmt"

// ReadsOfAKey is how many ConfigMaps each key of ReadSets reads.
const ReadsOfAKey = 10

// Operator is Pods, with five ConfigMaps in each namespace for their reconciler to read.
func Operator(objects, stride int) *Load {
	l := Pods(objects, stride)
	l.Wiring = "operator"
	for namespace := range namespaces {
		for _, name := range []string{"checkout-config", "proxy-config", "feature-flags"} {
			l.add(ConfigMap, namespace, name, configMaps("settings"))
		}
		for _, name := range []string{"team-limits", "cluster-limits"} {
			l.add(ConfigMap, namespace, name, configMaps("limits"))
		}
	}
	return l
}

// WorstCase is Operator with no predicate: each change is to a Pod's status, and wakes it.
func WorstCase(objects int) *Load {
	l := Operator(objects, 1)
	l.Wiring = "worst-case"
	l.change = func(o Object) (bool, []string) { return true, []string{o.Key()} }
	return l
}

// ReadSets has small PolicySets, and two ConfigMaps for each. A set alone reads the first of its two, and a change to
// that wakes it. The second is read by nine sets, and never changes. The map holds the names that each key reads.
func ReadSets(keys int) (*Load, map[string][]string) {
	l := newLoad("read-sets", Set, ConfigMap)
	set := policySets(Small, fixedPolicies(Small))
	configMap := configMaps("settings")
	name := func(prefix string, i int) string { return fmt.Sprintf("%s-%05d", prefix, i%keys/namespaces) }
	reads := map[string][]string{}
	for i := range keys {
		l.add(Set, i%namespaces, name("baseline", i), set)
		l.add(ConfigMap, i%namespaces, name("own", i), configMap)
		names := []string{name("own", i)}
		for j := range ReadsOfAKey - 1 {
			names = append(names, name("shared", i+j*namespaces))
		}
		reads[l.Objects[Set][i].Key()] = names
	}
	for i := range keys {
		l.add(ConfigMap, i%namespaces, name("shared", i), configMap)
	}
	l.Period = keys
	l.changing = keys
	l.change = func(o Object) (bool, []string) { return false, []string{l.Objects[Set][o.Index].Key()} }
	return l, reads
}

func configMaps(role string) func(Object) any {
	return func(o Object) any {
		return members{
			"apiVersion": ConfigMap.APIVersion(), "kind": ConfigMap.Name,
			"metadata": members{
				"namespace": o.Namespace, "name": o.Name, "uid": o.uid(), "resourceVersion": o.version(),
				"creationTimestamp": created, "labels": members{"role": role},
			},
			"data": members{"config.yaml": fmt.Sprintf("name: %s\nrevision: %d\nlogLevel: info\ntimeout: 30s\n", o.Name, o.specs)},
		}
	}
}
