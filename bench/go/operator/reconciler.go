package main

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"os"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// reconciler reads a Pod and the ConfigMap that it mounts, and prints the key with a digest of what it read.
type reconciler struct {
	client.Reader
	// Whether it also gets two more ConfigMaps, and lists some by a label.
	fiveReads bool
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var pod corev1.Pod
	if err := r.Get(ctx, request.NamespacedName, &pod); err != nil {
		return ctrl.Result{}, err
	}
	configMaps, err := r.configMaps(ctx, &pod)
	if err != nil {
		return ctrl.Result{}, err
	}
	// A sum, since a list has no order.
	read := digest(pod.UID, pod.ResourceVersion, *pod.Spec.ActiveDeadlineSeconds, pod.Spec.Containers[0].Image, pod.Status.Conditions[2].Status)
	for _, configMap := range configMaps {
		read += digest(pod.UID, configMap.UID, configMap.ResourceVersion, configMap.Data["config.yaml"])
	}
	return ctrl.Result{}, json.NewEncoder(os.Stdout).Encode(struct {
		Controller string `json:"controller"`
		Namespace  string `json:"namespace"`
		Name       string `json:"name"`
		Digest     uint64 `json:"digest"`
	}{"bench", request.Namespace, request.Name, read})
}

func (r reconciler) configMaps(ctx context.Context, pod *corev1.Pod) ([]corev1.ConfigMap, error) {
	names := []string{pod.Spec.Volumes[0].ConfigMap.Name}
	var listed corev1.ConfigMapList
	if r.fiveReads {
		names = append(names, "proxy-config", "feature-flags")
		if err := r.List(ctx, &listed, client.InNamespace(pod.Namespace), client.MatchingLabels{"role": "limits"}); err != nil {
			return nil, err
		}
	}
	found := make([]corev1.ConfigMap, len(names))
	for i, name := range names {
		if err := r.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &found[i]); err != nil {
			return nil, err
		}
	}
	return append(found, listed.Items...), nil
}

func digest(values ...any) uint64 {
	hash := fnv.New64a()
	fmt.Fprintln(hash, values...)
	return hash.Sum64()
}
