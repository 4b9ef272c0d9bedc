package load

// The loads whose mappers search for an object's referrers.

import "fmt"

// SelectedBy has PolicySets in one namespace, each of which selects one ConfigMap. All the selectors share one label.
// A third of them differ in another, a third in an expression, and a third each have a key of their own.
func SelectedBy(referrers int) *Load {
	own := func(o Object) string { return fmt.Sprintf("shop-%05d", o.Index) }
	set := custom(Set, func(o Object) members {
		selectors := []members{
			{"matchLabels": members{"app": "shop", "instance": own(o)}},
			{"matchLabels": members{"app": "shop"}, "matchExpressions": []members{
				{"key": "instance", "operator": "In", "values": []string{own(o), "canary"}},
			}},
			{"app": "shop", own(o): "true"},
		}
		return members{"spec": members{"selector": selectors[o.Index%len(selectors)]}}
	})
	configMap := func(o Object) any {
		content := configMaps("settings")(o).(members)
		content["metadata"].(members)["labels"] = members{"app": "shop", "instance": own(o), own(o): "true"}
		return content
	}
	l := pairs("selected-by", referrers)
	for i := range referrers {
		l.add(Set, 0, fmt.Sprintf("baseline-%05d", i), set)
		l.add(ConfigMap, 0, fmt.Sprintf("settings-%05d", i), configMap)
	}
	return l
}

// Refs has a namespace for each PolicySet. Each refers to a ConfigMap of the same name in its own.
func Refs(referrers int) *Load {
	set := custom(Set, func(Object) members {
		return members{"spec": members{"refs": []members{{"kind": ConfigMap.Name, "name": "settings"}}}}
	})
	l := pairs("refs", referrers)
	for i := range referrers {
		l.add(Set, i, "baseline", set)
		l.add(ConfigMap, i, "settings", configMaps("settings"))
	}
	return l
}

// pairs is a load in which a change to a ConfigMap wakes the PolicySet of the same index.
func pairs(wiring string, count int) *Load {
	l := newLoad(wiring, Set, ConfigMap)
	l.Period = count
	l.change = func(o Object) (bool, []string) { return false, []string{l.Objects[Set][o.Index].Key()} }
	return l
}
