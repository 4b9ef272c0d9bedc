package adapter

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// rewire takes a reply of 1 MiB. A run that writes more than this reports its latest writes.
const maxWrites = 1500

type kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func kindOf(gvk schema.GroupVersionKind) kind { return kind{gvk.GroupVersion().String(), gvk.Kind} }

type write struct {
	kind
	Namespace               string `json:"namespace,omitempty"`
	Name                    string `json:"name"`
	ResourceVersion         string `json:"resourceVersion,omitempty"`
	PreviousResourceVersion string `json:"previousResourceVersion,omitempty"`
	Created                 bool   `json:"created,omitempty"`
	Deleted                 bool   `json:"deleted,omitempty"`
	UID                     string `json:"uid,omitempty"`
}

// report is the part of a reply that says what the run did.
type report struct {
	Wrote     []write `json:"wrote,omitempty"`
	Untracked []kind  `json:"untracked,omitempty"`
}

// hostedRun is one run of a hosted manager's reconciler. Its methods do nothing on nil, which stands for no run.
type hostedRun struct {
	request

	mutex  sync.Mutex
	over   bool
	report report
}

type runKey struct{}

// begin gives the context of a run, and the function that ends it.
func (c *hostedCache) begin(ctx context.Context, request request) (context.Context, func() *report) {
	if c == nil {
		return ctx, func() *report { return nil }
	}
	run := &hostedRun{request: request}
	c.runs.Store(run, nil)
	return context.WithValue(ctx, runKey{}, run), func() *report {
		c.runs.Delete(run)
		run.mutex.Lock()
		defer run.mutex.Unlock()
		run.over = true
		return &report{slices.Clone(run.report.Wrote), slices.Clone(run.report.Untracked)}
	}
}

// runOf is the run that a context belongs to, while that lasts.
func runOf(ctx context.Context) *hostedRun {
	run, _ := ctx.Value(runKey{}).(*hostedRun)
	if run == nil {
		return nil
	}
	run.mutex.Lock()
	defer run.mutex.Unlock()
	if run.over {
		return nil
	}
	return run
}

func (r *hostedRun) wrote(w write) {
	if r == nil || w.Name == "" || w.ResourceVersion == "" && !w.Deleted {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.report.Wrote = append(r.report.Wrote[max(0, len(r.report.Wrote)+1-maxWrites):], w)
}

func (r *hostedRun) readElsewhere(gvk schema.GroupVersionKind) {
	if r == nil {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !slices.Contains(r.report.Untracked, kindOf(gvk)) {
		r.report.Untracked = append(r.report.Untracked, kindOf(gvk))
	}
}

// takeObject gives the object that came with the request, if that is the one asked for. It does so once, since a
// reconciler that reads it again wants a newer state.
func (r *hostedRun) takeObject(gvk schema.GroupVersionKind, key client.ObjectKey) (object json.RawMessage) {
	if key.Namespace == r.Namespace && key.Name == r.Name && kindOf(gvk) == r.Cache.WholeObject {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		object, r.Object = r.Object, nil
	}
	return object
}
