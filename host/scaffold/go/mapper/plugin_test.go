package main

import (
	"slices"
	"testing"

	"kube-rewire/sdk/rewiretest"
)

func TestAChangedLabelWakesTheOldAndTheNewDeployment(t *testing.T) {
	plugin, err := rewiretest.NewHost().Mapper(&ByLabel{}, `{"label": "app"}`)
	if err != nil {
		t.Fatal(err)
	}
	keys, err := plugin.Keys(rewiretest.Update(
		`{"metadata": {"namespace": "team-a", "name": "colours", "labels": {"app": "shop"}}}`,
		`{"metadata": {"namespace": "team-a", "name": "colours", "labels": {"app": "blog"}}}`,
	))
	if err != nil || !slices.Equal(keys, []string{"team-a/blog", "team-a/shop"}) {
		t.Fatal(keys, err)
	}
}

func TestAnObjectWithoutTheLabelWakesNothing(t *testing.T) {
	plugin, err := rewiretest.NewHost().Mapper(&ByLabel{}, `{"label": "app"}`)
	if err != nil {
		t.Fatal(err)
	}
	keys, err := plugin.Keys(rewiretest.Create(`{"metadata": {"namespace": "team-a", "name": "notes"}}`))
	if err != nil || len(keys) > 0 {
		t.Fatal(keys, err)
	}
}
