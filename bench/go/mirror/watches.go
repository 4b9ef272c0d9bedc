package main

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// parentIndex finds a parent's copies. A list by their label would scan the whole cache.
const parentIndex = "parent"

func isPicked(object client.Object) bool { return object.GetLabels()[switchLabel] == "true" }

func isParent(object client.Object) bool {
	return isPicked(object) || controllerutil.ContainsFinalizer(object, finalizer)
}

func isReceiver(namespace client.Object) bool {
	return isPicked(namespace) && namespace.GetDeletionTimestamp() == nil
}

// parentChanged drops the update that adds the finalizer. Its run would come before the cache has the new copies.
var parentChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	old, parent := e.ObjectOld.(*corev1.ConfigMap), e.ObjectNew.(*corev1.ConfigMap)
	isResync := old.ResourceVersion == parent.ResourceVersion
	return isResync || parent.DeletionTimestamp != nil || isPicked(old) != isPicked(parent) || !maps.Equal(old.Data, parent.Data)
}}

// receiverChanged passes the events that change which namespaces get copies. At a start, every parent runs anyway.
var receiverChanged = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList && isReceiver(e.Object) },
	UpdateFunc: func(e event.UpdateEvent) bool { return isReceiver(e.ObjectOld) != isReceiver(e.ObjectNew) },
	DeleteFunc: func(e event.DeleteEvent) bool { return isReceiver(e.Object) },
}

// parentKey is the parent of a copy, which has its name.
func parentKey(child client.Object) (client.ObjectKey, bool) {
	namespace, found := child.GetLabels()[sourceLabel]
	return client.ObjectKey{Namespace: namespace, Name: child.GetName()}, found
}

func indexByParent(child client.Object) []string {
	if key, found := parentKey(child); found {
		return []string{key.String()}
	}
	return nil
}

func parentOf(_ context.Context, child client.Object) []ctrl.Request {
	if key, found := parentKey(child); found {
		return []ctrl.Request{{NamespacedName: key}}
	}
	return nil
}

func (r reconciler) allParents(ctx context.Context, _ client.Object) []ctrl.Request {
	var parents corev1.ConfigMapList
	if err := r.List(ctx, &parents, picked, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list the parents")
	}
	requests := make([]ctrl.Request, len(parents.Items))
	for i := range parents.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&parents.Items[i])
	}
	return requests
}
