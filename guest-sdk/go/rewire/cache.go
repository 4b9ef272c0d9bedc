package rewire

import (
	"errors"
	"fmt"

	"kube-rewire/sdk/internal/host"
)

// Why a read failed, for [errors.Is].
var (
	// ErrNotGranted says that the reads of the watch or the controller do not list this kind, or this namespace.
	ErrNotGranted = errors.New("it is not granted; add it to the watch's `reads`, or for a reconciler to the controller's")
	// ErrKindMissing says that the read is optional, and the cluster does not serve this kind.
	ErrKindMissing = errors.New("the cluster does not serve this kind")
	// ErrUnavailable says that the cache has not synced.
	ErrUnavailable = errors.New("its cache has not synced")
)

// Cache reads from the host's caches. It comes from [Event.Cache], or is given to a [Reconciler].
type Cache struct{ call host.Call }

// Query is what [Cache.Find] looks for.
type Query struct {
	APIVersion, Kind string
	// Namespace is the only one to look in. Beware that "" means all that are granted.
	Namespace string
	// Labels is a selector in kubectl's syntax, such as "tier in (web,api)".
	Labels string
	// Fields has the string that must be at each path. A path may hold *, and the host indexes it on first use.
	Fields map[string]string
}

// Get gives one object, or nil where it does not exist.
func (c Cache) Get(apiVersion, kind, namespace, name string) (*Object, error) {
	object, refusal := c.call.Get(apiVersion, kind, namespace, name)
	if refusal != nil {
		return nil, readError(apiVersion, kind, namespace, refusal)
	}
	return newObject(object), nil
}

// Find gives the objects that meet every condition, by namespace and name.
func (c Cache) Find(query Query) ([]*Object, error) {
	found, refusal := c.call.Find(query.APIVersion, query.Kind, query.Namespace, query.Labels, query.Fields)
	if refusal != nil {
		return nil, readError(query.APIVersion, query.Kind, query.Namespace, refusal)
	}
	objects := make([]*Object, len(found))
	for index, object := range found {
		objects[index] = newObject(object)
	}
	return objects, nil
}

func readError(apiVersion, kind, namespace string, refusal *host.Refusal) error {
	cause := errors.New(refusal.Detail)
	switch refusal.Reason {
	case host.NotGranted:
		cause = ErrNotGranted
	case host.KindMissing:
		cause = ErrKindMissing
	case host.Unavailable:
		cause = ErrUnavailable
	}
	if namespace != "" {
		kind += " in the namespace " + namespace
	}
	return fmt.Errorf("cannot read %s %s: %w", apiVersion, kind, cause)
}
