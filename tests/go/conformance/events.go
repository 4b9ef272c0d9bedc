package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type fields = map[string]any

// An event has the type that replay input gives it. One with no type is of the initial list.
type event struct {
	kind     string
	old, new *unstructured.Unstructured
}

func (e event) String() string {
	text, _ := json.Marshal(fields{"type": e.kind, "old": e.old, "new": e.new})
	return string(text)
}

func (e event) input() any {
	if e.kind == "" {
		return e.new
	}
	return fields{"type": e.kind, "object": e.new}
}

func widget(metadata fields) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: fields{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata}}
}

const slots = 200

type generator struct {
	*rand.Rand
	version int
}

// generate plays the lives of a few objects. Values come from small sets, so that an edit often changes nothing.
func generate(seed, story uint64, count int) []event {
	g := generator{Rand: rand.New(rand.NewPCG(seed, story))}
	var live [slots]*unstructured.Unstructured
	events := make([]event, 0, count)
	for len(events) < count {
		slot := g.IntN(slots)
		if len(events) < slots/2 {
			slot = len(events)
		}
		old := live[slot]
		var e event
		switch roll := g.IntN(100); {
		case len(events) < slots/2:
			e = event{new: g.create(slot)}
		case old == nil:
			e = event{kind: "ADDED", new: g.create(slot)}
		case roll < 10:
			e = event{kind: "RESYNC", old: old, new: old}
		case roll < 15:
			e = event{kind: "GENERIC", new: old}
		case roll < 25:
			e = event{kind: "DELETED", new: g.edit(old, 10)}
		default:
			e = event{kind: "MODIFIED", old: old, new: g.edit(old, 30)}
		}
		if live[slot] = e.new; e.kind == "DELETED" {
			live[slot] = nil
		}
		events = append(events, e)
	}
	return events
}

func (g *generator) create(slot int) *unstructured.Unstructured {
	object := widget(fields{"name": "w" + strconv.Itoa(slot/4), "uid": fmt.Sprint("uid-", g.version)})
	object.SetNamespace([]string{"a", "a-b", "b", ""}[slot%4])
	if g.IntN(5) > 0 {
		object.SetGeneration(1)
	}
	return g.edit(object, 80)
}

// edit changes each part with a chance of so many percent.
func (g *generator) edit(old *unstructured.Unstructured, percent int) *unstructured.Unstructured {
	object := old.DeepCopy()
	g.version++
	object.SetResourceVersion(strconv.Itoa(g.version))
	metadata := object.Object["metadata"].(fields)
	if g.IntN(100) < percent && object.GetGeneration() > 0 {
		object.SetGeneration(object.GetGeneration() + 1)
	}
	for _, name := range []string{"labels", "annotations"} {
		if g.IntN(100) < percent {
			g.setStrings(metadata, name)
		}
	}
	if g.IntN(100) < percent {
		owners := []any{}
		for range g.IntN(4) {
			owners = append(owners, g.owner())
		}
		metadata["ownerReferences"] = owners
	}
	if g.IntN(20) == 0 {
		metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
	}
	return object
}

func (g *generator) setStrings(metadata fields, name string) {
	strings := fields{}
	for _, key := range []string{"tier", "example.com/stage"} {
		if g.IntN(3) > 0 {
			strings[key] = pick(g, "web", "db", "")
		}
	}
	switch metadata[name] = strings; g.IntN(8) {
	case 0:
		delete(metadata, name)
	case 1:
		metadata[name] = nil
	}
}

func (g *generator) owner() fields {
	owner := fields{
		"apiVersion": pick(g, "example.com/v1", "example.com/v2", "other.example.com/v1", "v1"),
		"kind":       pick(g, "App", "App", "Tenant", "Other"),
		"name":       pick(g, "x", "y", "z"),
		"uid":        "owner",
	}
	if g.IntN(3) > 0 {
		owner["controller"] = g.IntN(3) > 0
	}
	return owner
}

func pick(g *generator, choices ...string) string {
	return choices[g.IntN(len(choices))]
}
