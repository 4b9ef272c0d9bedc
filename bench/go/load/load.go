// Package load makes the benchmark's objects and their changes, and says which keys each change must wake.
package load

import (
	"cmp"
	"fmt"
	"strconv"
)

const (
	policyGroup  = "policy.open-cluster-management.io"
	clusterGroup = "cluster.open-cluster-management.io"
	// Objects are dealt round to this many namespaces, and names repeat between them.
	namespaces   = 20
	firstVersion = 10_000_000
	created      = "2026-03-01T12:00:00Z"
)

// Kind is a namespaced kind.
type Kind struct{ Group, Version, Name, Plural string }

// The kinds that the loads use.
var (
	Pod       = Kind{"", "v1", "Pod", "pods"}
	ConfigMap = Kind{"", "v1", "ConfigMap", "configmaps"}
	Policy    = Kind{policyGroup, "v1", "Policy", "policies"}
	Set       = Kind{policyGroup, "v1beta1", "PolicySet", "policysets"}
	Binding   = Kind{policyGroup, "v1", "PlacementBinding", "placementbindings"}
	Decision  = Kind{clusterGroup, "v1beta1", "PlacementDecision", "placementdecisions"}
	Kinds     = []Kind{Pod, ConfigMap, Policy, Set, Binding, Decision}
)

// APIVersion is the kind's group and version.
func (k Kind) APIVersion() string {
	if k.Group == "" {
		return k.Version
	}
	return k.Group + "/" + k.Version
}

// Root is the path of the kind's group and version.
func (k Kind) Root() string {
	if k.Group == "" {
		return "/api/" + k.Version
	}
	return "/apis/" + k.APIVersion()
}

// Path is the path of the kind's objects in all namespaces.
func (k Kind) Path() string { return k.Root() + "/" + k.Plural }

// Object is one state of an object. It is cheap to copy: Content builds the rest.
type Object struct {
	Namespace, Name string
	// Index is the object's place in its collection.
	Index           int
	ResourceVersion int
	// How often the spec and the status have been edited.
	specs, statuses int
	content         func(Object) any
}

// Key is the object's namespace and name.
func (o Object) Key() string { return o.Namespace + "/" + o.Name }

// Content is a *corev1.Pod, or the members of a custom object.
func (o Object) Content() any { return o.content(o) }

func (o Object) uid() string {
	return fmt.Sprintf("%08x-7c1e-4b6a-9d3f-%012x", uint32(o.Index)*2654435761, o.Index)
}

func (o Object) version() string { return strconv.Itoa(o.ResourceVersion) }

// Change is an update of an object of the watched kind.
type Change struct {
	Object
	// Status says that the status changed, and not the spec.
	Status bool
	// Wakes holds the keys that must be reconciled for it.
	Wakes []string
}

// Load is the objects of a cluster and an endless row of changes to them.
type Load struct {
	// Wiring names the controllers that each contender runs.
	Wiring string
	// For is the kind that is reconciled, and Watched the one that changes.
	For, Watched Kind
	// Objects holds the state after the changes so far.
	Objects map[Kind][]Object
	// Period is the least number of changes between two that wake the same key.
	Period int
	// Version is the newest resourceVersion.
	Version int
	// change says what the next update of an object does.
	change func(Object) (status bool, wakes []string)
	// changing is how many of the watched objects change, from the first. Zero is all.
	changing int
	next     int
}

func newLoad(wiring string, reconciled, watched Kind) *Load {
	return &Load{Wiring: wiring, For: reconciled, Watched: watched, Objects: map[Kind][]Object{}, Version: firstVersion}
}

func (l *Load) add(kind Kind, namespace int, name string, content func(Object) any) {
	l.Version++
	l.Objects[kind] = append(l.Objects[kind], Object{
		Namespace: fmt.Sprintf("team-%02d", namespace), Name: name,
		Index: len(l.Objects[kind]), ResourceVersion: l.Version, content: content,
	})
}

// Keys are what a first sync must reconcile.
func (l *Load) Keys() []string {
	keys := make([]string, len(l.Objects[l.For]))
	for i, object := range l.Objects[l.For] {
		keys[i] = object.Key()
	}
	return keys
}

// Next updates the watched objects in turn, at least count times. The last change wakes a key, which marks the end.
func (l *Load) Next(count int) []Change {
	var changes []Change
	for len(changes) < count || count > 0 && changes[len(changes)-1].Wakes == nil {
		object := &l.Objects[l.Watched][l.next]
		l.next = (l.next + 1) % cmp.Or(l.changing, len(l.Objects[l.Watched]))
		status, wakes := l.change(*object)
		if status {
			object.statuses++
		} else {
			object.specs++
		}
		l.Version++
		object.ResourceVersion = l.Version
		changes = append(changes, Change{*object, status, wakes})
	}
	return changes
}

// churn changes the status of each object, but the spec of every stride-th.
func churn(wiring string, kind Kind, objects, stride int, name string, content func(Object) any) *Load {
	l := newLoad(wiring, kind, kind)
	for i := range objects {
		l.add(kind, i%namespaces, fmt.Sprintf("%s-%05d", name, i/namespaces), content)
	}
	stride = max(1, min(stride, objects/4))
	l.Period = objects
	l.change = func(o Object) (bool, []string) {
		if o.Index%stride == stride-1 {
			return false, []string{o.Key()}
		}
		return true, nil
	}
	return l
}
