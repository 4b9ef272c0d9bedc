package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	crevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Each of these is one piece of wiring, as controller-runtime's own code and as rewire's configuration.
type (
	filter struct {
		predicate.Predicate
		config any
	}
	mapper struct {
		handler.EventHandler
		config any
		// The controller's `for`, which gives keys their scope. No event is of its kind.
		target fields
	}
	watch struct {
		name   string
		filter filter
		mapper mapper
	}
)

func plugin(name string, settings fields) fields {
	return fields{"plugin": name, "settings": settings}
}

func generation(strict bool) filter {
	return filter{predicate.GenerationChangedPredicate{}, plugin("generation-changed", fields{"strict": strict})}
}

func labels(strict bool) filter {
	return filter{predicate.LabelChangedPredicate{}, plugin("labels-changed", fields{"strict": strict})}
}

func annotations(strict bool) filter {
	return filter{predicate.AnnotationChangedPredicate{}, plugin("annotations-changed", fields{"strict": strict})}
}

func selector(text string, strict bool) filter {
	matches := must(predicate.LabelSelectorPredicate(*must(metav1.ParseToLabelSelector(text))))
	return filter{matches, plugin("label-selector", fields{"selector": text, "strict": strict})}
}

func join(word string, combine func(...predicate.Predicate) predicate.Predicate, parts []filter) filter {
	predicates, configs := []predicate.Predicate{}, []any{}
	for _, part := range parts {
		predicates, configs = append(predicates, part.Predicate), append(configs, part.config)
	}
	return filter{combine(predicates...), fields{word: configs}}
}

func and(parts ...filter) filter { return join("all", predicate.And, parts) }
func or(parts ...filter) filter  { return join("any", predicate.Or, parts) }
func not(part filter) filter {
	return filter{predicate.Not(part.Predicate), fields{"not": part.config}}
}

var (
	resourceVersion = filter{predicate.ResourceVersionChangedPredicate{}, "resource-version-changed"}
	self            = mapper{&handler.EnqueueRequestForObject{}, "self", fields{"apiVersion": "example.com/v1", "kind": "App"}}
)

// served has the kind App, which has a namespace, and Tenant, which has none, both as v1 and v2.
func served() meta.RESTMapper {
	kinds := meta.NewDefaultRESTMapper(nil)
	for _, version := range []string{"v1", "v2"} {
		kinds.Add(schema.GroupVersionKind{Group: "example.com", Version: version, Kind: "App"}, meta.RESTScopeNamespace)
		kinds.Add(schema.GroupVersionKind{Group: "example.com", Version: version, Kind: "Tenant"}, meta.RESTScopeRoot)
	}
	return kinds
}

// owner takes a kind that is served.
func owner(kind string, controllerOnly bool) mapper {
	scopeName := "Namespaced"
	if kind == "Tenant" {
		scopeName = "Cluster"
	}
	var options []handler.OwnerOption
	if controllerOnly {
		options = append(options, handler.OnlyControllerOwner())
	}
	example := &unstructured.Unstructured{Object: fields{"apiVersion": "example.com/v1", "kind": kind}}
	return mapper{
		handler.EnqueueRequestForOwner(runtime.NewScheme(), served(), example, options...),
		plugin("owner", fields{"apiVersion": "example.com/v1", "kind": kind, "controllerOnly": controllerOnly, "scope": scopeName}),
		fields{"apiVersion": "example.com/v1", "kind": kind, "scope": scopeName},
	}
}

// agreeing has every predicate and every handler. Decisions are compared apart from keys, so a watch tries one of each.
func agreeing() []watch {
	return []watch{
		{"generation", generation(true), self},
		{"labels", labels(true), owner("App", false)},
		{"annotations", annotations(true), owner("Tenant", false)},
		{"resource-version", resourceVersion, owner("App", true)},
		{"selector", selector("tier in (web,db),example.com/stage notin (db)", true), self},
		{"and-or-not", or(and(generation(true), not(selector("tier", true))), not(or(labels(true), selector("tier=", true))), or()), self},
	}
}

type outcome struct {
	Passed   bool
	Requests []key
}

type key struct {
	Namespace, Name   string
	Priority, AfterMs int
}

func (o outcome) String() string {
	return fmt.Sprintf("passed: %t, requests: %v", o.Passed, o.Requests)
}

// decide does with an event what controller-runtime's sources do.
func (w watch) decide(e event) (o outcome) {
	ctx, queue := context.Background(), &recorder{}
	switch e.kind {
	case "", "ADDED":
		create := crevent.CreateEvent{Object: e.new, IsInInitialList: e.kind == ""}
		if o.Passed = w.filter.Create(create); o.Passed {
			w.mapper.Create(ctx, create, queue)
		}
	case "MODIFIED", "RESYNC":
		update := crevent.UpdateEvent{ObjectOld: e.old, ObjectNew: e.new}
		if o.Passed = w.filter.Update(update); o.Passed {
			w.mapper.Update(ctx, update, queue)
		}
	case "DELETED":
		if o.Passed = w.filter.Delete(crevent.DeleteEvent{Object: e.new}); o.Passed {
			w.mapper.Delete(ctx, crevent.DeleteEvent{Object: e.new}, queue)
		}
	case "GENERIC":
		if o.Passed = w.filter.Generic(crevent.GenericEvent{Object: e.new}); o.Passed {
			w.mapper.Generic(ctx, crevent.GenericEvent{Object: e.new}, queue)
		}
	}
	o.Requests = slices.SortedFunc(slices.Values(queue.keys), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return o
}

// recorder is a priority queue to the handlers, which set priorities on no other.
type recorder struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	keys []key
}

func (r *recorder) Add(request reconcile.Request) {
	r.AddWithOpts(priorityqueue.AddOpts{}, request)
}

func (r *recorder) AddWithOpts(options priorityqueue.AddOpts, requests ...reconcile.Request) {
	for _, request := range requests {
		priority := *cmp.Or(options.Priority, new(0))
		r.keys = append(r.keys, key{request.Namespace, request.Name, priority, int(options.After.Milliseconds())})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
