package main

import (
	"encoding/json"
	"slices"
	"testing"

	"kube-rewire/sdk/rewiretest"
)

func reconcile(t *testing.T, namespaces ...any) rewiretest.Reply {
	t.Helper()
	host := rewiretest.NewHost().Grant("v1", "Namespace", namespaces...)
	plugin, err := host.Reconciler(&Mirror{}, `{"namespaceSelector": "tier=web"}`)
	if err != nil {
		t.Fatal(err)
	}
	reply, err := plugin.Reconcile(`{"metadata": {"namespace": "ops", "name": "colours"}, "data": {"sky": "blue"}}`)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestEachOtherNamespaceThatIsPickedGetsACopy(t *testing.T) {
	reply := reconcile(t,
		`{"metadata": {"name": "ops", "labels": {"tier": "web"}}}`,
		`{"metadata": {"name": "shop", "labels": {"tier": "web"}}}`,
		`{"metadata": {"name": "vault", "labels": {"tier": "data"}}}`,
	)
	if !slices.Equal(reply.Keys(), []string{"shop/colours"}) {
		t.Fatal(reply.Keys())
	}
	var child struct{ Data map[string]string }
	if err := json.Unmarshal(reply.Children[0], &child); err != nil || child.Data["sky"] != "blue" {
		t.Fatal(child, err)
	}
}

func TestANamespaceThatIsBeingDeletedGetsNone(t *testing.T) {
	reply := reconcile(t, `{"metadata": {"name": "shop", "labels": {"tier": "web"}, "deletionTimestamp": "2030-01-01T00:00:00Z"}}`)
	// Nil would leave the copies that exist in place.
	if reply.Children == nil || len(reply.Children) > 0 {
		t.Fatalf("%#v", reply.Children)
	}
}
