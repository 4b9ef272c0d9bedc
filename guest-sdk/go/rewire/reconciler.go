package rewire

import (
	"errors"
	"time"

	"kube-rewire/sdk/internal/host"
)

// Reconciler says what should exist for one object. The host makes the writes.
type Reconciler interface {
	// Reconcile gets an object of the controller's `for` kind that is not being deleted, and the time in UTC. The host
	// calls again when a field that was read changes. The parent and the cache are valid until it returns.
	//
	// After an error or a panic nothing is written, and the host retries unless the error is [Terminal].
	Reconcile(parent *Object, cache Cache, now time.Time) (Desired, error)
}

// ReconcilerFunc is a [Reconciler] with no settings.
type ReconcilerFunc func(parent *Object, cache Cache, now time.Time) (Desired, error)

// Reconcile calls the function.
func (f ReconcilerFunc) Reconcile(parent *Object, cache Cache, now time.Time) (Desired, error) {
	return f(parent, cache, now)
}

// Desired is what should exist for one parent. The zero one changes nothing.
type Desired struct {
	// Children comes from [Exactly]. Unless it is set, the children are left alone.
	Children Children
	// Status goes to the parent's status subresource, unless it is nil. It is a value that encodes as a JSON object.
	Status any
	// RequeueAfter asks for another run even if nothing changes. One that is not positive asks for nothing.
	RequeueAfter time.Duration
}

// Children is every object that should exist for a parent. The zero one says nothing of them.
//
// It is no slice, because one that a loop appended nothing to is nil, and would leave the last children in place.
type Children host.Children

// Exactly says that these children should exist, and no others. With none, or a nil slice, all are removed.
//
// A child is any value that encoding/json takes, such as a map or a corev1.ConfigMap with its TypeMeta set. It needs an
// apiVersion, a kind and a name. One with no namespace gets its parent's. For several types, use Exactly[any].
func Exactly[T any](children ...T) Children {
	all := make([]any, len(children))
	for index := range children {
		// By pointer, since some types, such as Unstructured, have MarshalJSON only on that.
		all[index] = &children[index]
	}
	return Children(host.NewChildren(all))
}

// ErrTerminal is in the chain of an error that [Terminal] made, for [errors.Is].
var ErrTerminal = errors.New("terminal error")

// Terminal marks a reconciler's error as one that no retry can mend. The parent runs again when something that was read
// changes. Nil stays nil.
func Terminal(err error) error {
	if err == nil {
		return nil
	}
	return terminal{err}
}

type terminal struct{ error }

func (t terminal) Unwrap() []error { return []error{t.error, ErrTerminal} }
