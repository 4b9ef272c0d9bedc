package adapter

import (
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// form is how a kind is held in Go. Each form has indexes of its own.
type form int

const (
	typed form = iota
	unstructuredForm
	metadataOnly
)

func formOf(object runtime.Object) form {
	switch object.(type) {
	case runtime.Unstructured:
		return unstructuredForm
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		return metadataOnly
	}
	return typed
}

// itemKind is the kind of an object, or of a list's items.
func itemKind(object runtime.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	gvk, err := apiutil.GVKForObject(object, scheme)
	if meta.IsListType(object) {
		gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	}
	return gvk, err
}

// index has the function from IndexField, the path from IndexPath, or both.
type index struct {
	extract client.IndexerFunc
	path    string
}

type indexKey struct {
	schema.GroupVersionKind
	form  form
	field string
}

type indexes struct {
	scheme *runtime.Scheme
	mutex  sync.RWMutex
	all    map[indexKey]index
}

// match asks for the objects that have a value in an index.
type match struct {
	index
	field, value string
}

func (s *indexes) update(object client.Object, field string, edit func(*index)) error {
	gvk, err := itemKind(object, s.scheme)
	if err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	key := indexKey{gvk, formOf(object), field}
	known := s.all[key]
	edit(&known)
	s.all[key] = known
	return nil
}

// matches refuses what controller-runtime's cache does: a field that has no index, and any test but equality.
func (s *indexes) matches(gvk schema.GroupVersionKind, form form, selector fields.Selector) (all []match, _ error) {
	if selector == nil {
		return nil, nil
	}
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	for _, term := range selector.Requirements() {
		known, ok := s.all[indexKey{gvk, form, term.Field}]
		if term.Operator != selection.Equals && term.Operator != selection.DoubleEquals {
			return nil, fmt.Errorf("a list of %s can only ask for %s to equal a value", gvk.Kind, term.Field)
		} else if !ok {
			return nil, fmt.Errorf("%s has no index %q: add it with IndexField", gvk.Kind, term.Field)
		}
		all = append(all, match{known, term.Field, term.Value})
	}
	return all, nil
}

func metadataList(gvk schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	return &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind + "List"}}
}
