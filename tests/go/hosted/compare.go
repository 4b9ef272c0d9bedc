package main

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// compare makes the same reads with the manager's client and a direct one, in each form. For each it gives how many
// objects both found, or how the answers differ.
func (r *reconciler) compare(ctx context.Context, own client.ObjectKey) (results []string) {
	core := corev1.SchemeGroupVersion.WithKind
	widget := schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}
	here := client.InNamespace(own.Namespace)
	get := func(gvk schema.GroupVersionKind, name string) {
		results = append(results, r.inEachForm(gvk, func(reader client.Reader, into runtime.Object) error {
			return reader.Get(ctx, client.ObjectKey{Namespace: own.Namespace, Name: name}, into.(client.Object))
		}))
	}
	list := func(gvk schema.GroupVersionKind, options ...client.ListOption) {
		gvk.Kind += "List"
		results = append(results, r.inEachForm(gvk, func(reader client.Reader, into runtime.Object) error {
			return reader.List(ctx, into.(client.ObjectList), options...)
		}))
	}
	get(core("ConfigMap"), own.Name)
	get(core("ServiceAccount"), "a")
	get(core("ServiceAccount"), "missing")
	get(core("Namespace"), own.Namespace)
	get(widget, "a")
	list(core("ServiceAccount"), here)
	list(core("ServiceAccount"), client.MatchingLabels{"scene": own.Namespace})
	list(core("ServiceAccount"), here, client.MatchingLabels{"scene": "other"})
	list(widget, here)
	return results
}

func (r *reconciler) inEachForm(gvk schema.GroupVersionKind, read func(client.Reader, runtime.Object) error) string {
	forms := []runtime.Object{&unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}}
	if strings.HasSuffix(gvk.Kind, "List") {
		forms = []runtime.Object{&unstructured.UnstructuredList{}, &metav1.PartialObjectMetadataList{}}
	}
	if typed, err := r.Scheme().New(gvk); err == nil {
		forms = append(forms, typed)
	}
	var results []string
	for _, form := range forms {
		form.GetObjectKind().SetGroupVersionKind(gvk)
		hosted, direct := answer(r.Client, form, read), answer(r.direct, form, read)
		if !reflect.DeepEqual(hosted, direct) {
			return fmt.Sprintf("%T: %+v differs from %+v", form, hosted, direct)
		} else if objects, found := hosted.([]runtime.Object); found {
			results = append(results, fmt.Sprint(len(objects)))
		} else {
			results = append(results, fmt.Sprint(hosted))
		}
	}
	return strings.Join(slices.Compact(results), "/")
}

// answer is the objects that a read gives, in the order of their names, or the reason of its error.
func answer(reader client.Reader, form runtime.Object, read func(client.Reader, runtime.Object) error) any {
	into := form.DeepCopyObject()
	if err := read(reader, into); apierrors.IsNotFound(err) {
		return metav1.StatusReasonNotFound
	} else if err != nil {
		return err
	}
	objects := []runtime.Object{into}
	if meta.IsListType(into) {
		objects, _ = meta.ExtractList(into)
	}
	for _, object := range objects {
		// A cache sets the kind of a typed object, and a direct client clears it.
		if _, ok := object.(runtime.Unstructured); !ok {
			object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		}
		// rewire's caches leave these out.
		object.(client.Object).SetManagedFields(nil)
	}
	byName := func(a, b runtime.Object) int {
		return strings.Compare(a.(client.Object).GetName(), b.(client.Object).GetName())
	}
	return slices.SortedFunc(slices.Values(objects), byName)
}
