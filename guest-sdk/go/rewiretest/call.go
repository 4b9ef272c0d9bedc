package rewiretest

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"kube-rewire/sdk/internal/host"
	"kube-rewire/sdk/internal/syntax"
	"kube-rewire/sdk/rewire"
)

// call implements host.Call.
type call struct {
	host  *Host
	event Event
	// Both are nil while the plugin is configured.
	object, old document
	ended       atomic.Bool
}

func newCall(h *Host, event Event) *call {
	c := &call{host: h, event: event, object: parse(event.Object)}
	if event.Old != nil {
		c.old = parse(event.Old)
	}
	return c
}

// live panics once the call has ended.
func (c *call) live() *call {
	if c.ended.Load() {
		panic(host.ErrCallEnded)
	}
	return c
}

func (c *call) give(content document) host.Object {
	if c.live(); content == nil {
		return nil
	}
	return object{c, content}
}

func (c *call) Kind() uint8 {
	return uint8(slices.Index([]rewire.EventKind{rewire.Create, rewire.Update, rewire.Delete, rewire.Generic}, c.live().event.Kind))
}

func (c *call) Object() host.Object { return c.give(c.object) }
func (c *call) Old() host.Object    { return c.give(c.old) }
func (c *call) IsInitialList() bool { return c.live().event.IsInitialList }
func (c *call) IsResync() bool      { return c.live().event.IsResync }
func (c *call) Now() time.Time      { return time.UnixMilli(max(c.live().event.Now.UnixMilli(), 0)) }

func (c *call) Changed(path string) bool {
	value, _ := c.live().object.at(path)
	before, _ := c.old.at(path)
	return c.old == nil || !equal(before, value)
}

func (c *call) Readers() (keys []host.Key) {
	for _, reader := range c.live().event.Readers {
		keys = append(keys, host.Key{Namespace: reader.Namespace, Name: reader.Name})
	}
	return keys
}

func (c *call) Get(apiVersion, kind, namespace, name string) (host.Object, *host.Refusal) {
	cache, namespace, refusal := c.open(apiVersion, kind, namespace)
	if refusal != nil {
		return nil, refusal
	}
	return c.give(cache.objects[host.Key{Namespace: namespace, Name: name}]), nil
}

func (c *call) Find(apiVersion, kind, namespace, labels string, fields map[string]string) (found []host.Object, _ *host.Refusal) {
	cache, namespace, refusal := c.open(apiVersion, kind, namespace)
	if refusal != nil {
		return nil, refusal
	}
	selector, err := syntax.ParseSelector(labels)
	for path := range fields {
		_, badPath := syntax.Path(path, true)
		err = cmp.Or(err, badPath)
	}
	if err != nil {
		return nil, &host.Refusal{Reason: host.Invalid, Detail: err.Error()}
	}
	byKey := func(a, b host.Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	for _, key := range slices.SortedFunc(maps.Keys(cache.objects), byKey) {
		candidate := c.give(cache.objects[key])
		matches := cache.grants(key.Namespace) && (namespace == "" || namespace == key.Namespace) && selector.Matches(candidate.Label)
		for path, value := range fields {
			matches = matches && slices.Contains(candidate.Strings(path), value)
		}
		if matches {
			found = append(found, candidate)
		}
	}
	return found, nil
}

// open gives a kind's cache if a read of it would be answered, and the namespace to look in.
func (c *call) open(apiVersion, kind, namespace string) (*cached, string, *host.Refusal) {
	cache := c.live().host.granted[rewire.Kind{APIVersion: apiVersion, Kind: kind}]
	if cache != nil && cache.isClusterScoped() {
		namespace = ""
	}
	switch {
	case cache == nil || !cache.grants(namespace):
		return nil, "", &host.Refusal{Reason: host.NotGranted}
	case c.object == nil:
		return nil, "", &host.Refusal{Reason: host.Unavailable}
	}
	return cache, namespace, cache.failure
}

func (c *cached) grants(namespace string) bool {
	return len(c.namespaces) == 0 || namespace == "" || slices.Contains(c.namespaces, namespace)
}

func (c *cached) isClusterScoped() bool {
	for key := range c.objects {
		if key.Namespace != "" {
			return false
		}
	}
	return len(c.objects) > 0
}
