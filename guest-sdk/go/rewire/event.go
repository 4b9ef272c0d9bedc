package rewire

import (
	"time"

	"kube-rewire/sdk/internal/host"
)

// EventKind is what happened to an object.
type EventKind string

// The kinds of event.
const (
	// Create says that the object is new to the host's cache.
	Create EventKind = "create"
	// Update says that it changed, or that the resync timer sent it again.
	Update EventKind = "update"
	// Delete says that it is gone, or has left the watch's selectors.
	Delete EventKind = "delete"
	// Generic says that someone triggered it.
	Generic EventKind = "generic"
)

// Event is what a predicate or a mapper is asked about. Nothing is fetched from the host until it is asked for.
//
// An event, its cache and its objects are valid until the plugin's method returns. After that their methods panic.
type Event host.Ref

func (e *Event) call() host.Call { return (*host.Ref)(e).Call() }

// Kind is what happened.
func (e *Event) Kind() EventKind {
	return [...]EventKind{Create, Update, Delete, Generic}[e.call().Kind()]
}

// Object is the new state; for a delete, the last known one.
func (e *Event) Object() *Object { return newObject(e.call().Object()) }

// Old is the previous state on an update, and otherwise nil.
func (e *Event) Old() *Object { return newObject(e.call().Old()) }

// Objects is the new state, and then the previous one if there is one. A mapper that follows a reference wants both.
func (e *Event) Objects() []*Object {
	if old := e.Old(); old != nil {
		return []*Object{e.Object(), old}
	}
	return []*Object{e.Object()}
}

// IsInitialList says whether this is a create that comes from the watch's first list.
func (e *Event) IsInitialList() bool { return e.call().IsInitialList() }

// IsResync says whether this is an update that the resync timer made, in which both states are the same.
func (e *Event) IsResync() bool { return e.call().IsResync() }

// Now is when the host saw the event. A replay gives the recorded time.
func (e *Event) Now() time.Time { return e.call().Now() }

// Changed says whether an update changed the value at path. It is true for other events.
//
// Members compare in any order, and numbers by value. At path itself absent equals null, but not {} or [].
func (e *Event) Changed(path string) bool { return e.call().Changed(path) }

// Cache has the kinds that the watch's reads grant.
func (e *Event) Cache() Cache { return Cache{e.call()} }

// Readers gives the keys whose reconciler has read, through the host, something that the event changes.
//
// The host takes a mapper that calls this to wake its readers, and runs each key once at a start to learn them.
func Readers(event *Event) (requests []Request) {
	for _, key := range readers(event.call()) {
		requests = append(requests, Request{Namespace: key.Namespace, Name: key.Name})
	}
	return requests
}
