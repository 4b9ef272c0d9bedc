package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// A difference that the docs list. show fails unless the two differ in exactly that way.
type difference struct {
	name string
	show func(rewire string) error
}

func differences() []difference {
	// controller-runtime logs the owners that it gives up on.
	log.SetLogger(logr.Discard())
	plain := state("1", fields{"generation": int64(1), "labels": fields{"tier": "web"}})
	deleting := state("2", fields{"generation": int64(1), "labels": fields{"tier": "web"}, "deletionTimestamp": "2026-01-01T00:00:00Z"})
	owned := state("2", fields{"generation": int64(1), "labels": fields{"tier": "web"}, "ownerReferences": []any{
		fields{"apiVersion": "example.com/v1", "kind": "App", "name": "z"},
	}})
	var all []difference
	changed := map[string]func(bool) filter{"generation": generation, "labels": labels, "annotations": annotations}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		all = append(all,
			lenient(name+"-changed passes a resync", changed[name], event{"RESYNC", plain, plain}),
			lenient(name+"-changed passes the start of a deletion", changed[name], event{"MODIFIED", plain, deleting}),
			lenient(name+"-changed passes a change of owners", changed[name], event{"MODIFIED", plain, owned}),
		)
	}
	web := func(strict bool) filter { return selector("tier=web", strict) }
	return append(all,
		lenient("generation-changed passes an update with no generation", generation, event{"MODIFIED", state("1", fields{}), state("2", fields{})}),
		lenient("label-selector passes an object that stops matching", web, event{"MODIFIED", plain, state("2", fields{})}),
		owners("owner follows a reference to a version that is not served", "example.com/v0", "x", nil, []string{"x", "z"}),
		owners("owner reads on after a malformed apiVersion", "a/b/c", "x", nil, []string{"z"}),
		owners("owner skips a name that cannot be a key", "example.com/v1", "x/y", []string{"x/y", "z"}, []string{"z"}),
		relist("an object that comes back with another uid is a delete and a create", "second", "2", "delete", "create"),
		relist("a relist wakes only what changed", "first", "1"),
	)
}

func state(version string, metadata fields) *unstructured.Unstructured {
	maps.Copy(metadata, fields{"namespace": "a", "name": "w", "uid": "first", "resourceVersion": version})
	return widget(metadata)
}

// lenient is an event that controller-runtime drops, and so does `strict`, but that the default passes.
func lenient(name string, predicate func(strict bool) filter, e event) difference {
	return difference{name, func(rewire string) error {
		watches := []watch{{"strict", predicate(true), self}, {"default", predicate(false), self}}
		return replay(rewire, only(watches...), []event{{new: e.old}, e}, func(index int, w watch, got outcome) error {
			if theirs := w.decide(e); index == 1 && (theirs.Passed || got.Passed != (w.name == "default")) {
				return fmt.Errorf("controller-runtime: %v; rewire, %s: %v", theirs, w.name, got)
			}
			return nil
		})
	}}
}

// owners is an object with an odd owner and then a sound one, z, and the names that each side requests for it.
func owners(name, apiVersion, ownerName string, theirs, ours []string) difference {
	return difference{name, func(rewire string) error {
		e := event{kind: "ADDED", new: state("1", fields{"ownerReferences": []any{
			fields{"apiVersion": apiVersion, "kind": "App", "name": ownerName},
			fields{"apiVersion": "example.com/v1", "kind": "App", "name": "z"},
		}})}
		return replay(rewire, only(watch{"owner", and(), owner("App", false)}), []event{e}, func(_ int, w watch, got outcome) error {
			if !slices.Equal(names(w.decide(e)), theirs) || !slices.Equal(names(got), ours) {
				return fmt.Errorf("controller-runtime: %v; rewire: %v", w.decide(e), got)
			}
			return nil
		})
	}}
}

func names(o outcome) (names []string) {
	for _, request := range o.Requests {
		names = append(names, request.Name)
	}
	return names
}

// relist is an object that a second list finds in this state. An informer makes an update of it, and rewire these events.
func relist(name, uid, version string, want ...string) difference {
	return difference{name, func(rewire string) error {
		first, second := state("1", fields{}), state(version, fields{})
		second.SetUID(types.UID(uid))
		var ours []string
		err := replayLines(rewire, only(watch{"self", and(), self}), []event{{new: first}, {new: second}}, func(got line) error {
			ours = append(ours, got.Event)
			return nil
		})
		theirs := relisted(first, second)
		if err == nil && (!slices.Equal(theirs, []string{"create", "update"}) || !slices.Equal(ours, append([]string{"create"}, want...))) {
			return fmt.Errorf("controller-runtime: %v; rewire: %v", theirs, ours)
		}
		return err
	}}
}

// relisted gives the first two events of a real informer that lists one state, loses its watch, and lists the other.
func relisted(states ...*unstructured.Unstructured) (events []string) {
	ctx, cancel := context.WithTimeout(logr.NewContext(context.Background(), logr.Discard()), time.Minute)
	defer cancel()
	lists := 0
	source := &cache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			lists++
			return &unstructured.UnstructuredList{Items: []unstructured.Unstructured{*states[min(lists, len(states))-1]}}, nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (apiwatch.Interface, error) {
			return nil, fmt.Errorf("the watch is lost")
		},
	}
	seen := make(chan string, 16)
	informer := cache.NewSharedInformer(source, &unstructured.Unstructured{}, 0)
	must(informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { seen <- "create" },
		UpdateFunc: func(_, _ any) { seen <- "update" },
		DeleteFunc: func(any) { seen <- "delete" },
	}))
	go informer.RunWithContext(ctx)
	for len(events) < 2 && ctx.Err() == nil {
		select {
		case kind := <-seen:
			events = append(events, kind)
		case <-ctx.Done():
		}
	}
	return events
}
