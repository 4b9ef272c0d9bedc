package bridge

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"kube-rewire/sdk/rewire"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// As in controller-runtime, typed, unstructured and metadata objects each have indexes of their own.
type indexKey struct {
	kind  schema.GroupVersionKind
	form  reflect.Type
	field string
}

// index has the function from IndexField, the path from IndexPath, or both.
type index struct {
	extract client.IndexerFunc
	path    string
}

// IndexField lets lists match a field. Such a list decodes each object of its namespace and labels to ask extract, so
// for a kind of many objects also call [Client.IndexPath]. Call both before the first event.
func (c *Client) IndexField(_ context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	return c.editIndex(object, field, func(i *index) { i.extract = extract })
}

// IndexPath says that a field's values are the strings at a path, which may hold *. The host then finds the matches
// by an index of its own, and only those are decoded.
func (c *Client) IndexPath(object client.Object, field, path string) error {
	if err := new(rewire.WildPath).UnmarshalText([]byte(path)); err != nil {
		return err
	}
	return c.editIndex(object, field, func(i *index) { i.path = path })
}

func (c *Client) editIndex(object client.Object, field string, edit func(*index)) error {
	kind, err := c.GroupVersionKindFor(object)
	if err != nil {
		return err
	}
	key := indexKey{kind, reflect.TypeOf(object), field}
	known := c.indexes[key]
	edit(&known)
	c.indexes[key] = known
	return nil
}

// match asks for the objects that have a value in an index.
type match struct {
	index
	value string
}

// matches refuses what controller-runtime's cache does: a field that has no index, and any test but equality.
func (c *Client) matches(kind schema.GroupVersionKind, form reflect.Type, selector fields.Selector) (all []match, _ error) {
	if selector == nil {
		return nil, nil
	}
	for _, term := range selector.Requirements() {
		known, ok := c.indexes[indexKey{kind, form, term.Field}]
		if term.Operator != selection.Equals && term.Operator != selection.DoubleEquals {
			return nil, fmt.Errorf("a list of %s can only ask for %s to equal a value", kind.Kind, term.Field)
		} else if !ok {
			return nil, fmt.Errorf("%s has no index %q: add it with IndexField or IndexPath", kind.Kind, term.Field)
		}
		all = append(all, match{known, term.Value})
	}
	return all, nil
}

// byPath splits matches into what the host can find, and what is left to check.
func byPath(matches []match) (paths map[string]string, rest []match) {
	paths = map[string]string{}
	for _, m := range matches {
		if _, isTaken := paths[m.path]; m.path != "" && !isTaken {
			paths[m.path], m.path = m.value, ""
		}
		rest = append(rest, m)
	}
	return paths, rest
}

func (m match) holds(object *rewire.Object, decoded client.Object) bool {
	return (m.path == "" || slices.Contains(object.Strings(m.path), m.value)) &&
		(m.extract == nil || slices.Contains(m.extract(decoded), m.value))
}
