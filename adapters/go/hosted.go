package adapter

import (
	"cmp"
	"errors"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// NewHostedManager takes the place of controller-runtime's NewManager, and starts no informer.
//
// During a run, its client reads rewire's caches, and rewire learns what each key depends on. Writes go to the API
// server, and are reported. The run is known by the context that Reconcile was given: a read with any other, such as a
// webhook's, goes to the API server. So do reads of the kinds in the client's DisableFor.
//
// rewire's reconciler needs `cache: true`. Turn leader election off in options: rewire has its own.
func NewHostedManager(config *rest.Config, options manager.Options) (*Manager, error) {
	m := &Manager{}
	options.NewCache = func(config *rest.Config, options cache.Options) (_ cache.Cache, err error) {
		m.hosted, err = newHostedCache(config, options)
		return m.hosted, err
	}
	// Unstructured objects come from rewire too. It waits for a key's own writes by itself.
	caching := *cmp.Or(options.Client.Cache, &client.CacheOptions{})
	caching.Unstructured, caching.EnableReadYourWritesConsistency = true, nil
	options.Client.Cache = &caching
	newClient := options.NewClient
	if newClient == nil {
		newClient = client.New
	}
	options.NewClient = func(config *rest.Config, options client.Options) (client.Client, error) {
		inner, err := newClient(config, options)
		if err != nil {
			return nil, err
		}
		return newReportingClient(inner, options)
	}
	inner, err := manager.New(config, options)
	if err != nil {
		return nil, err
	}
	m.Manager = hostedManager{inner}
	return m, nil
}

// hostedManager reports what a run reads past the cache.
type hostedManager struct{ manager.Manager }

func (m hostedManager) GetAPIReader() client.Reader {
	return untrackedReader{m.Manager.GetAPIReader(), m.GetScheme()}
}

// IndexPath says that the index field of a kind holds the strings at a path, such as /spec/volumes/*/secret/secretName.
//
// A list by that index then asks rewire for the matches alone. Without this it fetches the whole namespace, calls the
// index's function on each object, and counts as having read them all. The manager must be a hosted one.
func (m *Manager) IndexPath(object client.Object, field, path string) error {
	if m.hosted == nil {
		return errors.New("IndexPath needs a manager from NewHostedManager")
	}
	return m.hosted.indexes.update(object, field, func(i *index) { i.path = path })
}
