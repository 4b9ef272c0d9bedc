// Package wiring is plain controller-runtime code. The conformance program runs it natively, and as a Go plugin.
package wiring

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Watch is what a builder's Watches takes.
type Watch struct {
	Name      string
	Object    client.Object
	Predicate predicate.Predicate
	Handler   handler.EventHandler
}

// Widget is the typed form of the watched kind.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	return &Widget{w.TypeMeta, *w.ObjectMeta.DeepCopy()}
}

// Indexes are those that lists of ConfigMaps need.
var Indexes = map[string]client.IndexerFunc{
	"widget": func(object client.Object) []string { return []string{object.(*corev1.ConfigMap).Data["widget"]} },
	"stage":  func(object client.Object) []string { return []string{object.(*corev1.ConfigMap).Data["stage"]} },
}

// Watches has each of controller-runtime's predicates and handlers, and each form of object.
func Watches(reader client.Reader, mapper meta.RESTMapper) []Watch {
	typed, untyped, metadata := &Widget{}, &unstructured.Unstructured{}, &metav1.PartialObjectMetadata{}
	owner := func(kind string, options ...handler.OwnerOption) handler.EventHandler {
		example := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": kind}}
		return handler.EnqueueRequestForOwner(runtime.NewScheme(), mapper, example, options...)
	}
	web, err := predicate.LabelSelectorPredicate(metav1.LabelSelector{MatchLabels: map[string]string{"tier": "web"}})
	if err != nil {
		panic(err)
	}
	notListed := predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}
	return []Watch{
		{"generation", metadata, predicate.GenerationChangedPredicate{}, &handler.EnqueueRequestForObject{}},
		{"labels", typed, predicate.LabelChangedPredicate{}, owner("App", handler.OnlyControllerOwner())},
		{"annotations", untyped, predicate.AnnotationChangedPredicate{}, owner("Tenant")},
		{"listing", typed, predicate.ResourceVersionChangedPredicate{}, handler.EnqueueRequestsFromMapFunc(users(reader))},
		{"delays", metadata, predicate.Or(web, predicate.And(notListed, predicate.Not[client.Object](predicate.LabelChangedPredicate{}))), delays},
	}
}

// users requests the ConfigMaps that name a Widget, and have its tier and its stage.
func users(reader client.Reader) handler.MapFunc {
	return func(ctx context.Context, widget client.Object) (requests []reconcile.Request) {
		var found corev1.ConfigMapList
		err := reader.List(ctx, &found, client.InNamespace(widget.GetNamespace()),
			client.MatchingLabels{"tier": widget.GetLabels()["tier"]},
			client.MatchingFields{"widget": widget.GetName(), "stage": widget.GetLabels()["example.com/stage"]})
		if err != nil {
			log.FromContext(ctx).Error(err, "cannot list the users")
			return nil
		}
		for _, user := range found.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&user)})
		}
		return requests
	}
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

func keyOf(object client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)}
}

var delays = handler.Funcs{
	CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { q.AddAfter(keyOf(e.Object), time.Second) },
	UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
		q.AddAfter(keyOf(e.ObjectNew), time.Duration(e.ObjectOld.GetGeneration())*time.Minute)
	},
	DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
		q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: new(7)}, keyOf(e.Object))
	},
}
