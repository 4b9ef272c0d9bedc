// Package host is the contract in wit/plugin.wit as Go interfaces. The real host and the test kit both implement them.
package host

import (
	"errors"
	"time"
)

// ErrCallEnded is the panic of every method of a Call or an Object whose call has returned.
var ErrCallEnded = errors.New("it used an event or an object after the call that gave it")

// Call is one call of a plugin. One that configures the plugin has no event, and only reads. A reconciler's has none
// either, but has its parent as the Object, and Now.
type Call interface {
	// Kind is the event's case in the contract's event-kind.
	Kind() uint8
	Object() Object
	// Old is nil unless the event is an update.
	Old() Object
	IsInitialList() bool
	IsResync() bool
	Now() time.Time
	Changed(path string) bool
	// Get gives nil for an object that does not exist.
	Get(apiVersion, kind, namespace, name string) (Object, *Refusal)
	Find(apiVersion, kind, namespace, labels string, fields map[string]string) ([]Object, *Refusal)
}

// Object is the contract's resource of that name.
type Object interface {
	APIVersion() string
	Kind() string
	Namespace() string
	Name() string
	UID() string
	ResourceVersion() string
	Generation() int64
	IsDeleting() bool
	Label(key string) (string, bool)
	Annotation(key string) (string, bool)
	// Field is nil where the path is absent.
	Field(path string) []byte
	Strings(path string) []string
}

// Key names an object.
type Key struct{ Namespace, Name string }

// Refusal is why the host did not answer a read.
type Refusal struct {
	Reason Reason
	Detail string
}

// Reason is a case of the contract's cache.error.
type Reason uint8

const (
	NotGranted Reason = iota
	KindMissing
	Unavailable
	Invalid
	Other
)

// Ref hides a Call. Public types are defined as it, so that the SDK can make them and a plugin cannot.
type Ref struct{ call Call }

func NewRef(call Call) *Ref { return &Ref{call} }

func (r *Ref) Call() Call { return r.call }

// Children hides a reconciler's children in the same way, so that a plugin cannot make them from a nil slice.
type Children struct{ all []any }

func NewChildren(all []any) Children { return Children{all} }

// All is nil where the reconciler says nothing of its children.
func (c Children) All() []any { return c.all }
