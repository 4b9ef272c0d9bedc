package main

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type reconciler struct {
	client.Client
	apiReader client.Reader
	direct    client.Reader
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var object corev1.ConfigMap
	if err := r.Get(ctx, request.NamespacedName, &object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	switch do := object.Data["do"]; do {
	case "compare":
		fmt.Println(request.Name, r.compare(ctx, request.NamespacedName))
	case "get":
		fmt.Println(request.Name, r.get(ctx, request.NamespacedName))
	case byFunction, byPath:
		fmt.Println(request.Name, r.find(ctx, request.Namespace, do))
	case "parent":
		fmt.Println(request.Name, r.keepChildren(ctx, &object))
	case "mark":
		fmt.Println(request.Name, r.mark(ctx, &object))
	case "uncached":
		secret := r.Get(ctx, request.NamespacedName, &corev1.Secret{})
		account := r.apiReader.Get(ctx, request.NamespacedName, &corev1.ServiceAccount{})
		fmt.Println(request.Name, secret, account)
	case "afterwards":
		context.AfterFunc(ctx, func() { fmt.Println(request.Name, r.find(context.WithoutCancel(ctx), request.Namespace, byPath)) })
	}
	return ctrl.Result{}, nil
}

// get gives the pull secrets of the ServiceAccount that has the key's name.
func (r *reconciler) get(ctx context.Context, key client.ObjectKey) any {
	var account corev1.ServiceAccount
	if err := r.Get(ctx, key, &account); apierrors.IsNotFound(err) {
		return "missing"
	} else if err != nil {
		return err
	}
	return pullSecrets(&account)
}

// find gives the ServiceAccounts that have the pull secret "wanted".
func (r *reconciler) find(ctx context.Context, namespace, index string) any {
	var accounts corev1.ServiceAccountList
	if err := r.List(ctx, &accounts, client.InNamespace(namespace), client.MatchingFields{index: "wanted"}); err != nil {
		return err
	}
	var names []string
	for _, account := range accounts.Items {
		names = append(names, account.Name)
	}
	slices.Sort(names)
	return names
}
