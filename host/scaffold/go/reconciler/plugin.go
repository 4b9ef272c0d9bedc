package main

import (
	"time"

	"kube-rewire/sdk/reconcilerplugin"
	"kube-rewire/sdk/rewire"
)

// Mirror copies a ConfigMap into the namespaces that a selector picks. Its fields are its settings.
type Mirror struct {
	NamespaceSelector rewire.Selector `json:"namespaceSelector" rewire:"required" doc:"The labels of the namespaces that get a copy"`
}

func (m *Mirror) Reconcile(parent *rewire.Object, cache rewire.Cache, _ time.Time) (rewire.Desired, error) {
	var data map[string]string
	if err := parent.Decode("/data", &data); err != nil {
		return rewire.Desired{}, err
	}
	namespaces, err := cache.Find(rewire.Query{APIVersion: "v1", Kind: "Namespace", Labels: m.NamespaceSelector.String()})
	if err != nil {
		return rewire.Desired{}, err
	}
	var copies []map[string]any
	for _, namespace := range namespaces {
		if namespace.Name() != parent.Namespace() && !namespace.IsDeleting() {
			copies = append(copies, map[string]any{
				"apiVersion": "v1",
				"kind":       "ConfigMap",
				"metadata":   map[string]any{"namespace": namespace.Name(), "name": parent.Name()},
				"data":       data,
			})
		}
	}
	// These are all that should exist: the host deletes any other copy that it made for this parent.
	return rewire.Desired{Children: rewire.Exactly(copies...)}, nil
}

func (*Mirror) Validate(grants *rewire.Grants) error { return grants.Require("v1", "Namespace") }

func (*Mirror) Describe() rewire.Description {
	return rewire.Description{
		Purpose: "Copies a ConfigMap into the namespaces that a selector picks",
		LooksAt: []string{"/data"},
		Reads:   map[rewire.Kind][]string{{APIVersion: "v1", Kind: "Namespace"}: {"/metadata/labels"}},
	}
}

func init() { reconcilerplugin.Register(&Mirror{}) }

// Go asks for it, and it never runs.
func main() {}
