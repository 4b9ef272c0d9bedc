package rewiretest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"kube-rewire/sdk/internal/plugin"
	"kube-rewire/sdk/rewire"
)

const shopParent = `{"metadata": {"namespace": "a", "name": "shop"}, "spec": {"from": "colours"}}`

func loadReconciler(t *testing.T, host *Host, code rewire.ReconcilerFunc) *Reconciler {
	t.Helper()
	loaded, err := host.Reconciler(code, "")
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func answering(t *testing.T, desired rewire.Desired, err error) *Reconciler {
	t.Helper()
	return loadReconciler(t, NewHost(), func(*rewire.Object, rewire.Cache, time.Time) (rewire.Desired, error) { return desired, err })
}

func childNamed(name string) map[string]any {
	return map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": name}}
}

func TestAReconcilerGetsTheParentTheCacheAndTheTime(t *testing.T) {
	host := NewHost().Grant("v1", "ConfigMap", `{"metadata": {"namespace": "a", "name": "colours"}, "data": {"sky": "blue"}}`)
	loaded := loadReconciler(t, host, func(parent *rewire.Object, cache rewire.Cache, now time.Time) (rewire.Desired, error) {
		source, err := cache.Get("v1", "ConfigMap", parent.Namespace(), parent.Strings("/spec/from")[0])
		return rewire.Desired{Children: rewire.Exactly(childNamed(source.Strings("/data/sky")[0])), Status: map[string]any{"at": now}}, err
	})
	loaded.Now = time.Date(2030, 1, 2, 12, 0, 0, 0, time.FixedZone("", 2*60*60))
	reply, err := loaded.Reconcile(shopParent)
	if err != nil || !slices.Equal(reply.Keys(), []string{"blue"}) || string(reply.Status) != `{"at":"2030-01-02T10:00:00Z"}` {
		t.Fatalf("%s, %v", reply, err)
	}
}

func TestSayingNothingDiffersFromSayingNone(t *testing.T) {
	var none []map[string]any
	for want, desired := range map[string]rewire.Desired{
		`{}`:                           {Status: (*struct{})(nil), RequeueAfter: -time.Second},
		`{"children":[]}`:              {Children: rewire.Exactly(none...)},
		`{"status":{}}`:                {Status: struct{}{}},
		`{"requeueAfter":"1ms"}`:       {RequeueAfter: time.Nanosecond},
		`{"requeueAfter":"3600000ms"}`: {RequeueAfter: time.Hour},
	} {
		loaded := answering(t, desired, nil)
		text, err := plugin.Reconcile(newCall(loaded.host, Event{Object: shopParent}), loaded.reconciler)
		if err != nil || string(text) != want {
			t.Errorf("got %s and %v, not %s", text, err, want)
		}
	}
}

func TestTheKitTellsChildrenThatAreLeftAloneFromNone(t *testing.T) {
	alone, err := answering(t, rewire.Desired{RequeueAfter: time.Hour}, nil).Reconcile(shopParent)
	if err != nil || alone.Children != nil || alone.Status != nil || alone.RequeueAfter != time.Hour {
		t.Fatalf("%s, %v", alone, err)
	}
	none, err := answering(t, rewire.Desired{Children: rewire.Exactly[any]()}, nil).Reconcile(shopParent)
	if err != nil || none.Children == nil || len(none.Children) > 0 {
		t.Fatalf("%s, %v", none, err)
	}
}

// unstructured is as apimachinery's: only a pointer to it encodes as its content.
type unstructured struct{ Object map[string]any }

func (u *unstructured) MarshalJSON() ([]byte, error) { return json.Marshal(u.Object) }

func TestAChildIsAnyValueThatEncodesAsAnObject(t *testing.T) {
	raw := json.RawMessage(` {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "b", "name": "raw"}}`)
	for want, children := range map[string]rewire.Children{
		"[map b/raw pointer]": rewire.Exactly[any](childNamed("map"), raw, &unstructured{childNamed("pointer")}),
		"[value]":             rewire.Exactly(unstructured{childNamed("value")}),
	} {
		reply, err := answering(t, rewire.Desired{Children: children}, nil).Reconcile(shopParent)
		if err != nil || fmt.Sprint(reply.Keys()) != want {
			t.Errorf("got %v and %v, not %s", reply.Keys(), err, want)
		}
	}
}

func TestAMalformedAnswerFailsTheCallAndNamesThePlace(t *testing.T) {
	untyped := json.RawMessage(`{"metadata": {"name": "copy"}}`)
	for want, desired := range map[string]rewire.Desired{
		`children[0] ("copy") needs an apiVersion and a kind`: {Children: rewire.Exactly(untyped)},
		"children[1] has no metadata.name":                    {Children: rewire.Exactly(childNamed("a"), childNamed(""))},
		"children[1] is not a JSON object":                    {Children: rewire.Exactly(childNamed("a"), nil)},
		"children[0] is a list; pass a slice as":              {Children: rewire.Exactly([]any{childNamed("a")})},
		"children[0] is not JSON":                             {Children: rewire.Exactly(json.RawMessage("{"))},
		"the status is a string, which is not a JSON object":  {Status: "ready"},
		"the status is not JSON":                              {Status: map[string]any{"ratio": math.NaN()}},
	} {
		if _, err := answering(t, desired, nil).Reconcile(shopParent); !says(err, want) {
			t.Errorf("got %v, not %s", err, want)
		}
	}
}

func TestAnErrorDiscardsTheAnswerAndIsTerminalOnlyIfMarked(t *testing.T) {
	cause := errors.New(`no size "huge"`)
	removeAll := rewire.Desired{Children: rewire.Exactly[any]()}
	reply, err := answering(t, removeAll, cause).Reconcile(shopParent)
	if reply.Children != nil || !errors.Is(err, cause) || errors.Is(err, rewire.ErrTerminal) {
		t.Fatalf("%s, %v", reply, err)
	}
	_, err = answering(t, removeAll, fmt.Errorf("spec: %w", rewire.Terminal(cause))).Reconcile(shopParent)
	if !errors.Is(err, cause) || !errors.Is(err, rewire.ErrTerminal) {
		t.Fatal(err)
	}
	if text := plugin.TerminalReply(err); string(text) != `{"error":"spec: no size \"huge\"","terminal":true}` {
		t.Fatalf("%s", text)
	}
	if err := rewire.Terminal(nil); err != nil {
		t.Fatal(err)
	}
}

func TestAParentThatIsKeptFailsALaterCall(t *testing.T) {
	var parents []*rewire.Object
	loaded := loadReconciler(t, NewHost(), func(parent *rewire.Object, _ rewire.Cache, _ time.Time) (rewire.Desired, error) {
		parents = append(parents, parent)
		return rewire.Desired{Children: rewire.Exactly(childNamed(parents[0].Name()))}, nil
	})
	if _, err := loaded.Reconcile(shopParent); err != nil {
		t.Fatal(err)
	}
	if _, err := loaded.Reconcile(shopParent); !says(err, "after the call that gave it") {
		t.Fatal(err)
	}
}

func TestAParentThatIsBeingDeletedIsNotAskedAbout(t *testing.T) {
	const parent = `{"metadata": {"name": "shop", "deletionTimestamp": "2030-01-02T10:00:00Z"}}`
	reply, err := answering(t, rewire.Desired{}, errors.New("it was asked")).Reconcile(parent)
	if err != nil || reply.Children != nil {
		t.Fatalf("%s, %v", reply, err)
	}
}
