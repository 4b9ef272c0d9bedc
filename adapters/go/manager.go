// Package adapter serves a controller-runtime reconciler as rewire's HTTP reconciler.
//
// rewire takes over the watches, the predicates, the handlers, the queue and leader election, and the reconciler keeps
// its code. With [NewHostedManager] it reads rewire's cache. With [NewManager] it keeps its own, and since that may lag
// behind rewire's, each run first waits until it holds the events behind the run.
package adapter

import (
	"cmp"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Manager is a controller-runtime manager whose reconcilers rewire runs.
type Manager struct {
	manager.Manager

	// CacheTimeout is how long a run waits for the cache. Then it fails, and rewire retries it. Zero is 10 s.
	// Keep it below the `timeout` of rewire's reconciler, and set it before the manager starts.
	// A hosted manager has no cache to wait for.
	CacheTimeout time.Duration

	informers informers
	hosted    *hostedCache
}

// NewManager takes the place of controller-runtime's. Turn leader election off in options: rewire has its own.
func NewManager(config *rest.Config, options manager.Options) (*Manager, error) {
	m := &Manager{}
	options.Cache.NewInformer = m.informers.track(options.Cache.NewInformer)
	inner, err := manager.New(config, options)
	if err != nil {
		return nil, err
	}
	m.Manager = inner
	return m, nil
}

// Serve listens on address, and has the manager serve handler there while it runs. It returns the address that it got.
//
// Whoever reaches the address can start reconciles, so keep it on loopback, or wrap the handler to check a token.
func (m *Manager) Serve(address string, handler http.Handler) (net.Addr, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	if err := m.Add(&manager.Server{Name: "rewire", Server: server, Listener: listener}); err != nil {
		_ = listener.Close()
		return nil, err
	}
	return listener.Addr(), nil
}

func (m *Manager) cacheTimeout() time.Duration {
	return cmp.Or(m.CacheTimeout, 10*time.Second)
}
