// The package wiring as a plugin. Its setting picks the watch.
package main

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"kube-rewire/sdk/bridge"
	"kube-rewire/sdk/mapperplugin"
	"kube-rewire/sdk/predicateplugin"
	"kube-rewire/sdk/rewire"
	"kube-rewire/tests/conformance/wiring"
)

type plugin struct {
	Watch string `json:"watch" rewire:"required"`
	rewire.Predicate
	rewire.Mapper
}

func (p *plugin) Validate(grants *rewire.Grants) error {
	reader := bridge.NewClient(scheme.Scheme)
	// One index is the host's, and the other is the plugin's own.
	err := errors.Join(
		reader.IndexPath(&corev1.ConfigMap{}, "widget", "/data/widget"),
		reader.IndexField(context.Background(), &corev1.ConfigMap{}, "stage", wiring.Indexes["stage"]),
		reader.Requires(&corev1.ConfigMap{}).Validate(grants),
	)
	for _, watch := range wiring.Watches(reader, reader.RESTMapper()) {
		if watch.Name == p.Watch {
			p.Predicate = bridge.Predicate(watch.Object, watch.Predicate)
			p.Mapper = bridge.Handler(watch.Object, watch.Handler)
			return err
		}
	}
	return fmt.Errorf("no watch is named %q", p.Watch)
}

func init() {
	both := &plugin{}
	predicateplugin.Register(both)
	mapperplugin.Register(both)
}

func main() {}
