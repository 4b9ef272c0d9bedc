package main

import (
	"kube-rewire/sdk/predicateplugin"
	"kube-rewire/sdk/rewire"
)

// NotPaused drops the events of objects that an annotation pauses. Its fields are its settings.
type NotPaused struct {
	Annotation string `json:"annotation" rewire:"required" doc:"The annotation that pauses an object while it is true"`
}

func (p *NotPaused) Filter(event *rewire.Event) (bool, error) {
	paused, _ := event.Object().Annotation(p.Annotation)
	// A paused object may still have things to clean up.
	return paused != "true" || event.Kind() == rewire.Delete || event.Object().IsDeleting(), nil
}

func (*NotPaused) Describe() rewire.Description {
	return rewire.Description{
		Purpose: "Drops the events of objects that an annotation pauses",
		LooksAt: []string{"/metadata/annotations"},
	}
}

func init() { predicateplugin.Register(&NotPaused{}) }

// Go asks for it, and it never runs.
func main() {}
