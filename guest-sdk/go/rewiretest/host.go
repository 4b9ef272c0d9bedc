// Package rewiretest runs a plugin natively, in a test, and gives it the host's answers. It does not limit time or memory.
//
//	host := rewiretest.NewHost().Grant("apps/v1", "Deployment", `{"metadata": {"namespace": "a", "name": "shop"}}`)
//	plugin, err := host.Mapper(&Users{}, `{}`)
//	keys, err := plugin.Keys(rewiretest.Create(`{"metadata": {"namespace": "a", "name": "token"}}`))
//
// An object is JSON in a string or in bytes, or any value that encoding/json takes, such as a *corev1.Pod. One that is
// none of these is a mistake of the test's, and panics.
package rewiretest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kube-rewire/sdk/internal/host"
	"kube-rewire/sdk/internal/plugin"
	"kube-rewire/sdk/rewire"
)

// Host is what a plugin runs in: the reads of its watch or controller, and the cached objects.
type Host struct{ granted map[rewire.Kind]*cached }

type cached struct {
	// Empty means all.
	namespaces []string
	failure    *host.Refusal
	objects    map[host.Key]document
}

// NewHost gives a host that grants nothing.
func NewHost() *Host { return &Host{map[rewire.Kind]*cached{}} }

// Grant lets plugins read a kind, and caches these objects of it, each in place of any of its name.
//
// A kind none of whose objects has a namespace counts as cluster-scoped, so a read of it ignores the namespace.
func (h *Host) Grant(apiVersion, kind string, objects ...any) *Host {
	cache := h.grant(apiVersion, kind)
	for _, object := range objects {
		parsed := parse(object)
		parsed["apiVersion"], parsed["kind"] = apiVersion, kind
		cache.objects[parsed.key()] = parsed
	}
	return h
}

// Only narrows the grant of a kind to these namespaces.
func (h *Host) Only(apiVersion, kind string, namespaces ...string) *Host {
	h.grant(apiVersion, kind).namespaces = namespaces
	return h
}

// Failing grants a kind, and makes its reads fail with [rewire.ErrKindMissing], [rewire.ErrUnavailable] or another error.
func (h *Host) Failing(apiVersion, kind string, err error) *Host {
	failure := &host.Refusal{Reason: host.Other, Detail: err.Error()}
	switch {
	case errors.Is(err, rewire.ErrNotGranted):
		failure.Reason = host.NotGranted
	case errors.Is(err, rewire.ErrKindMissing):
		failure.Reason = host.KindMissing
	case errors.Is(err, rewire.ErrUnavailable):
		failure.Reason = host.Unavailable
	}
	h.grant(apiVersion, kind).failure = failure
	return h
}

func (h *Host) grant(apiVersion, kind string) *cached {
	key := rewire.Kind{APIVersion: apiVersion, Kind: kind}
	if h.granted[key] == nil {
		h.granted[key] = &cached{objects: map[host.Key]document{}}
	}
	return h.granted[key]
}

// Predicate configures a predicate with settings in JSON. The error is the one that would reject the configuration.
func (h *Host) Predicate(predicate rewire.Predicate, settings string) (*Predicate, error) {
	if err := h.configure(predicate, settings); err != nil {
		return nil, err
	}
	return &Predicate{h, predicate}, nil
}

// Mapper configures a mapper with settings in JSON. The error is the one that would reject the configuration.
func (h *Host) Mapper(mapper rewire.Mapper, settings string) (*Mapper, error) {
	if err := h.configure(mapper, settings); err != nil {
		return nil, err
	}
	return &Mapper{h, mapper}, nil
}

func (h *Host) configure(target any, settings string) error {
	configuring := &call{host: h}
	defer configuring.ended.Store(true)
	return plugin.Configure(configuring, []byte(cmp.Or(settings, "{}")), target)
}

func run[T any](h *Host, event Event, method func(*rewire.Event) (T, error)) (T, error) {
	running := newCall(h, event)
	defer running.ended.Store(true)
	return plugin.Call(running, method)
}

// Predicate is a predicate that has been configured.
type Predicate struct {
	host      *Host
	predicate rewire.Predicate
}

// Filter says whether the event passes. A panic comes as an error.
func (p *Predicate) Filter(event Event) (bool, error) { return run(p.host, event, p.predicate.Filter) }

// Mapper is a mapper that has been configured.
type Mapper struct {
	host   *Host
	mapper rewire.Mapper
}

// Requests gives the requests as the mapper made them. A panic or an invalid key comes as an error.
func (m *Mapper) Requests(event Event) ([]rewire.Request, error) {
	requests, err := run(m.host, event, m.mapper.Requests)
	if err != nil {
		return nil, err
	}
	for _, request := range requests {
		if request.Name == "" || strings.Contains(request.Namespace+request.Name, "/") {
			return nil, fmt.Errorf("it gave an invalid request: %q has an empty name, or a slash too many", request)
		}
	}
	return requests, nil
}

// Keys gives the keys that the event wakes, as "namespace/name", sorted and each once.
func (m *Mapper) Keys(event Event) (keys []string, _ error) {
	requests, err := m.Requests(event)
	for _, request := range requests {
		keys = append(keys, request.String())
	}
	slices.Sort(keys)
	return slices.Compact(keys), err
}
