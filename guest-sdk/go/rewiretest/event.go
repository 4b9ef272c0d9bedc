package rewiretest

import (
	"time"

	"kube-rewire/sdk/rewire"
)

// Event is an event to give to a plugin. Start with [Create] or its kin, and then set what the test needs.
type Event struct {
	Kind rewire.EventKind
	// Object is the new state, and Old the previous one of an update.
	Object, Old             any
	IsInitialList, IsResync bool
	// Now is the start of 1970 unless it is set.
	Now time.Time
	// Readers is what [rewire.Readers] gives.
	Readers []rewire.Request
}

// Create is the event of a new object.
func Create(object any) Event { return Event{Kind: rewire.Create, Object: object} }

// Listed is the create of an object in the watch's first list.
func Listed(object any) Event { return Event{Kind: rewire.Create, Object: object, IsInitialList: true} }

// Update is the event of a change.
func Update(old, object any) Event { return Event{Kind: rewire.Update, Object: object, Old: old} }

// Resync is an update in which nothing changed.
func Resync(object any) Event {
	return Event{Kind: rewire.Update, Object: object, Old: object, IsResync: true}
}

// Delete is the event of an object that is gone.
func Delete(object any) Event { return Event{Kind: rewire.Delete, Object: object} }

// Generic is the event of `rewire trigger`.
func Generic(object any) Event { return Event{Kind: rewire.Generic, Object: object} }
