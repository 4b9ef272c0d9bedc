// Package rewire is what a plugin in Go works with: events, objects, the host's cache and requests.
//
// A plugin is a type with the method of a [Predicate], a [Mapper] or a [Reconciler], which package predicateplugin,
// mapperplugin or reconcilerplugin registers. Package rewiretest runs it in a test.
//
// # Settings
//
// The exported fields of the plugin's struct are its settings, named by their json tags. The values that it is
// registered with are the defaults, and an unknown setting rejects the configuration.
//
//	type Stale struct {
//		Since rewire.FieldPath `json:"since" rewire:"required" doc:"Where the time of the last scan is"`
//		Every rewire.Duration  `json:"every" doc:"How long a scan lasts"`
//	}
//
// # Logs
//
// What goes to the default logger of log/slog or log is in the host's log, at its level.
package rewire

import (
	"errors"
	"fmt"

	"kube-rewire/sdk/internal/host"
)

// Predicate decides whether an event goes on to the mapper.
type Predicate interface {
	// Filter says whether the event passes. An error or a panic is reported, and lets the event through.
	Filter(event *Event) (bool, error)
}

// Mapper turns an event into keys to reconcile.
type Mapper interface {
	// Requests gives the keys that the event wakes; the host drops duplicates. An error or a panic is reported and retried.
	Requests(event *Event) ([]Request, error)
}

// PredicateFunc is a [Predicate] with no settings.
type PredicateFunc func(event *Event) (bool, error)

// Filter calls the function.
func (f PredicateFunc) Filter(event *Event) (bool, error) { return f(event) }

// MapperFunc is a [Mapper] with no settings.
type MapperFunc func(event *Event) ([]Request, error)

// Requests calls the function.
func (f MapperFunc) Requests(event *Event) ([]Request, error) { return f(event) }

// Validator is a plugin that checks its settings and its grants.
type Validator interface {
	// Validate is called once the settings are set, and before any event. An error rejects the configuration.
	Validate(grants *Grants) error
}

// Grants is what its watch, or a reconciler's controller, lets a plugin read. It is valid until Validate returns.
type Grants host.Ref

// Require fails, with the entry to add, unless the reads list this kind.
func (g *Grants) Require(apiVersion, kind string) error {
	_, err := Cache{(*host.Ref)(g).Call()}.Find(Query{APIVersion: apiVersion, Kind: kind})
	if errors.Is(err, ErrNotGranted) {
		return fmt.Errorf("the plugin reads %s, which is not granted: add {apiVersion: %s, kind: %s} to the watch's `reads`, or for a reconciler to the controller's", kind, apiVersion, kind)
	}
	return nil
}

// Describer is a plugin that tells `rewire inspect` and `rewire check` about itself.
type Describer interface {
	// Describe is called without Validate. The settings may be missing, or set only in part.
	Describe() Description
}

// Description never changes what a plugin does. `rewire check` trusts it, and warns where a configuration works against it.
type Description struct {
	// Purpose is one sentence.
	Purpose string
	// LooksAt has the paths of the watched object, or of a parent, that the plugin looks at. They may hold *.
	LooksAt []string
	// Reads has the paths that it looks at, for each kind that it reads from the cache.
	Reads map[Kind][]string
	// Requests is the kind whose objects a mapper requests, which must be the controller's `for` kind.
	Requests Kind
	// Delays says that a mapper puts its requests off until they are due.
	Delays bool
	// ComparesGeneration says that a predicate drops the updates that leave the generation as it is.
	ComparesGeneration bool
}

// Kind names a kind, such as {"apps/v1", "Deployment"}.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}
