package main

import (
	"testing"

	"kube-rewire/sdk/rewiretest"
)

func TestAPausedObjectPassesOnlyWhenItResumesOrGoes(t *testing.T) {
	plugin, err := rewiretest.NewHost().Predicate(&NotPaused{}, `{"annotation": "paused"}`)
	if err != nil {
		t.Fatal(err)
	}
	const running = `{"metadata": {"name": "shop"}}`
	const paused = `{"metadata": {"name": "shop", "annotations": {"paused": "true"}}}`
	for name, test := range map[string]struct {
		event  rewiretest.Event
		passes bool
	}{
		"pause":  {rewiretest.Update(running, paused), false},
		"resume": {rewiretest.Update(paused, running), true},
		"delete": {rewiretest.Delete(paused), true},
	} {
		if passes, err := plugin.Filter(test.event); err != nil || passes != test.passes {
			t.Error(name, passes, err)
		}
	}
}
