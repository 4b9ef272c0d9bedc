package main

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"kube-rewire/tests/conformance/wiring"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// bridged has the watches of the package wiring: natively on controller-runtime's fake client, and in the Go plugin.
func bridged(module string) setup {
	s := setup{cached: configMaps()}
	// The other limits are the defaults. Time is not, because the machine may be busy.
	s.plugins = fields{"go": fields{"source": module, "limits": fields{"time": "5m"}}}
	builder := fake.NewClientBuilder()
	for _, object := range s.cached {
		builder.WithObjects(object.DeepCopyObject().(client.Object))
	}
	for field, extract := range wiring.Indexes {
		builder.WithIndex(&corev1.ConfigMap{}, field, extract)
	}
	for _, w := range wiring.Watches(builder.Build(), served()) {
		config, target := plugin("go", fields{"watch": w.Name}), self.target
		if w.Name == "annotations" {
			target = owner("Tenant", false).target
		}
		s.watches = append(s.watches, watch{"go-" + w.Name, filter{w.Predicate, config}, mapper{w.Handler, config, target}})
	}
	return s
}

// configMaps name the first few Widgets, in two of their namespaces.
func configMaps() (all []client.Object) {
	values := []string{"web", "db", ""}
	for number := range 72 {
		all = append(all, &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{
				Namespace: []string{"a", "b"}[number%2],
				Name:      "c" + strconv.Itoa(number),
				Labels:    map[string]string{"tier": values[number/2%3]},
			},
			Data: map[string]string{"widget": "w" + strconv.Itoa(number/12), "stage": values[1+number/6%2]},
		})
	}
	return all
}
