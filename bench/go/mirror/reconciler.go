package main

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	// switchLabel picks the parents, and the namespaces that get copies.
	switchLabel = "mirror"
	// sourceLabel has the namespace of a copy's parent. An owner reference cannot cross namespaces.
	sourceLabel = "mirror.example/source"
	finalizer   = "mirror.example/copies"
)

var picked = client.MatchingLabelsSelector{Selector: labels.SelectorFromSet(labels.Set{switchLabel: "true"})}

// reconciler copies a ConfigMap into every other namespace that is picked. All its reads come from the cache.
type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var parent corev1.ConfigMap
	if err := r.Get(ctx, request.NamespacedName, &parent); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if parent.DeletionTimestamp != nil {
		return ctrl.Result{}, r.finalize(ctx, &parent)
	}
	if !isPicked(&parent) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.mirror(ctx, &parent)
}

func (r reconciler) mirror(ctx context.Context, parent *corev1.ConfigMap) error {
	if controllerutil.AddFinalizer(parent, finalizer) {
		if err := r.Update(ctx, parent); err != nil {
			return err
		}
	}
	var namespaces corev1.NamespaceList
	if err := r.List(ctx, &namespaces, picked, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var receivers []string
	for i := range namespaces.Items {
		if namespace := &namespaces.Items[i]; isReceiver(namespace) && namespace.Name != parent.Namespace {
			receivers = append(receivers, namespace.Name)
			if err := r.copyTo(ctx, parent, namespace.Name); err != nil {
				return err
			}
		}
	}
	return r.prune(ctx, parent, receivers)
}

func (r reconciler) copyTo(ctx context.Context, parent *corev1.ConfigMap, namespace string) error {
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: parent.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, child, func() error {
		if child.ResourceVersion != "" && child.Labels[sourceLabel] != parent.Namespace {
			return fmt.Errorf("%s/%s exists, and is not this parent's", namespace, child.Name)
		}
		metav1.SetMetaDataLabel(&child.ObjectMeta, sourceLabel, parent.Namespace)
		child.Data = parent.Data
		return nil
	})
	return err
}

// prune deletes the parent's copies outside the receivers.
func (r reconciler) prune(ctx context.Context, parent *corev1.ConfigMap, receivers []string) error {
	var children corev1.ConfigMapList
	ofParent := client.MatchingFields{parentIndex: client.ObjectKeyFromObject(parent).String()}
	if err := r.List(ctx, &children, ofParent, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range children.Items {
		if child := &children.Items[i]; !slices.Contains(receivers, child.Namespace) {
			if err := r.Delete(ctx, child, client.Preconditions{UID: &child.UID}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (r reconciler) finalize(ctx context.Context, parent *corev1.ConfigMap) error {
	if !controllerutil.RemoveFinalizer(parent, finalizer) {
		return nil
	}
	if err := r.prune(ctx, parent, nil); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.Update(ctx, parent))
}
