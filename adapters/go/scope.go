package adapter

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// scope is what the manager's cache options let it see of one kind, by namespace. A reconciler may rely on not seeing
// the rest, so a hosted one does not either.
type scope map[string]cache.Config

type scopes struct {
	options cache.Options
	byKind  map[schema.GroupVersionKind]cache.ByObject
}

func (s scopes) of(gvk schema.GroupVersionKind, namespaced bool) scope {
	own := s.byKind[gvk]
	namespaces := own.Namespaces
	if namespaces == nil {
		namespaces = s.options.DefaultNamespaces
	}
	if len(namespaces) == 0 || !namespaced {
		namespaces = map[string]cache.Config{cache.AllNamespaces: {}}
	}
	all := scope{}
	for namespace := range namespaces {
		layers := []cache.Config{own.Namespaces[namespace], {LabelSelector: own.Label, FieldSelector: own.Field, Transform: own.Transform}}
		if namespaced {
			layers = append(layers, s.options.DefaultNamespaces[namespace])
		}
		config := cache.Config{
			LabelSelector: s.options.DefaultLabelSelector, FieldSelector: s.options.DefaultFieldSelector, Transform: s.options.DefaultTransform,
		}
		for _, layer := range slices.Backward(layers) {
			if layer.LabelSelector != nil {
				config.LabelSelector = layer.LabelSelector
			}
			if layer.FieldSelector != nil {
				config.FieldSelector = layer.FieldSelector
			}
			if layer.Transform != nil {
				config.Transform = layer.Transform
			}
		}
		all[namespace] = config
	}
	return all
}

func (s scope) in(namespace string) (cache.Config, error) {
	for _, name := range []string{namespace, cache.AllNamespaces} {
		if config, ok := s[name]; ok {
			return config, nil
		}
	}
	return cache.Config{}, fmt.Errorf("the manager's cache options leave out the namespace %q", namespace)
}

// parts are the namespaces that a list must be put together from.
func (s scope) parts(namespace string) []string {
	if namespace != "" {
		return []string{namespace}
	}
	return slices.Sorted(maps.Keys(s))
}

// bothOf is a selector for what two match. Either may be nil.
func bothOf(a, b labels.Selector) labels.Selector {
	both := labels.NewSelector()
	for _, selector := range []labels.Selector{a, b} {
		if selector != nil {
			requirements, selectable := selector.Requirements()
			if !selectable {
				return selector
			}
			both = both.Add(requirements...)
		}
	}
	return both
}

func transform(config cache.Config, object client.Object) error {
	if config.Transform == nil {
		return nil
	}
	changed, err := config.Transform(object)
	if err != nil || reflect.TypeOf(changed) != reflect.TypeOf(object) {
		return cmp.Or(err, fmt.Errorf("the cache's transform made a %T of a %T", changed, object))
	}
	reflect.ValueOf(object).Elem().Set(reflect.ValueOf(changed).Elem())
	return nil
}
