package main

import (
	"kube-rewire/sdk/mapperplugin"
	"kube-rewire/sdk/rewire"
)

// ByLabel wakes the Deployment that a ConfigMap's label names. Its fields are its settings.
type ByLabel struct {
	Label string `json:"label" rewire:"required" doc:"The label that holds the Deployment's name"`
}

func (m *ByLabel) Requests(event *rewire.Event) (requests []rewire.Request, err error) {
	// An update has two objects, so a Deployment also learns that it has lost a ConfigMap.
	for _, object := range event.Objects() {
		if name, ok := object.Label(m.Label); ok {
			requests = append(requests, object.Siblings(name)...)
		}
	}
	return requests, nil
}

func (*ByLabel) Describe() rewire.Description {
	return rewire.Description{
		Purpose: "Wakes the Deployment that a ConfigMap's label names",
		LooksAt: []string{"/metadata/labels"},
	}
}

func init() { mapperplugin.Register(&ByLabel{}) }

// Go asks for it, and it never runs.
func main() {}
