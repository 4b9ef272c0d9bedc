package rewire

import "time"

// Request is a key to reconcile. The object that it names need not exist.
//
// An empty name, or a slash in it, fails the call. [Object.Siblings] skips those.
type Request struct {
	// Namespace is "" for a cluster-scoped object.
	Namespace string
	Name      string
	// After is how long to wait from the event's time. It is rounded up to a millisecond, and is a year at most.
	After time.Duration
	// Priority runs higher keys first. Nil takes the event's own: -100 for the initial list and resyncs, else 0.
	Priority *int32
}

// String is "namespace/name", or the name alone.
func (r Request) String() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}
