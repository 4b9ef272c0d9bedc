package rewiretest

import (
	"encoding/json"
	"time"

	"kube-rewire/sdk/internal/plugin"
	"kube-rewire/sdk/rewire"
)

// Reconciler configures a reconciler with settings in JSON. The error is the one that would reject the configuration.
func (h *Host) Reconciler(reconciler rewire.Reconciler, settings string) (*Reconciler, error) {
	if err := h.configure(reconciler, settings); err != nil {
		return nil, err
	}
	return &Reconciler{host: h, reconciler: reconciler}, nil
}

// Reconciler is a reconciler that has been configured.
type Reconciler struct {
	// Now is the time that it is given: the start of 1970 unless it is set.
	Now        time.Time
	host       *Host
	reconciler rewire.Reconciler
}

// Reply is a reconciler's answer as the host gets it. Unmarshal a child or the status into the type that the test needs.
type Reply struct {
	// Children is nil where the children are left alone, and empty where all are removed.
	Children []json.RawMessage
	// Status is nil where it is left alone.
	Status       json.RawMessage
	RequeueAfter time.Duration
}

// Reconcile gives what should exist for a parent. A panic or a malformed answer comes as an error.
//
// As in the host, a parent that is being deleted gives the zero Reply with no call. Whether the controller may write
// these children is for `rewire plan` to check.
func (r *Reconciler) Reconcile(parent any) (Reply, error) {
	running := newCall(r.host, Event{Object: parent, Now: r.Now})
	defer running.ended.Store(true)
	if running.Object().IsDeleting() {
		return Reply{}, nil
	}
	text, err := plugin.Reconcile(running, r.reconciler)
	if err != nil {
		return Reply{}, err
	}
	var sent struct {
		Children     []json.RawMessage
		Status       json.RawMessage
		RequeueAfter rewire.Duration
	}
	err = json.Unmarshal(text, &sent)
	return Reply{sent.Children, sent.Status, sent.RequeueAfter.Duration}, err
}

// Keys gives each child's "namespace/name" in order, or its name alone if it has no namespace of its own.
func (r Reply) Keys() (keys []string) {
	for _, child := range r.Children {
		key := parse(child).key()
		keys = append(keys, rewire.Request{Namespace: key.Namespace, Name: key.Name}.String())
	}
	return keys
}
