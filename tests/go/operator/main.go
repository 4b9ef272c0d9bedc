// An ordinary reconciler of ConfigMaps, behind the adapter. It prints its address, and then what each run read from
// the cache. A ConfigMap's `do` says how its first two runs end.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"kube-rewire/adapter"
)

type reconciler struct {
	client.Client
	mutex sync.Mutex
	runs  map[string]int
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var object corev1.ConfigMap
	if err := r.Get(ctx, request.NamespacedName, &object); apierrors.IsNotFound(err) {
		object.Data = map[string]string{"do": "gone"}
	} else if err != nil {
		return ctrl.Result{}, err
	}
	do := object.Data["do"]
	r.mutex.Lock()
	defer r.mutex.Unlock()
	fmt.Println(request.Name, do)
	if r.runs[request.Name]++; r.runs[request.Name] > 2 {
		return ctrl.Result{}, nil
	}
	switch do {
	case "requeue":
		return ctrl.Result{RequeueAfter: 1500 * time.Microsecond}, nil
	case "wait":
		return ctrl.Result{RequeueAfter: time.Hour}, nil
	case "fail":
		return ctrl.Result{}, errors.New("the disk is full")
	case "refuse":
		return ctrl.Result{}, reconcile.TerminalError(errors.New("the spec is wrong"))
	case "panic":
		panic("out of luck")
	}
	return ctrl.Result{}, nil
}

func main() {
	timeout := flag.Duration("cache-timeout", 0, "how long a run waits for the cache")
	flag.Parse()
	options := ctrl.Options{Metrics: server.Options{BindAddress: "0"}}
	if flag.NArg() > 0 {
		options.Cache.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range flag.Args() {
			options.Cache.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	manager, err := adapter.NewManager(ctrl.GetConfigOrDie(), options)
	check(err)
	manager.CacheTimeout = *timeout
	// As an index would, this starts the informer of every namespace, and not only of those that are read.
	_, err = manager.GetCache().GetInformer(context.Background(), &corev1.ConfigMap{})
	check(err)
	address, err := manager.Serve("127.0.0.1:0", manager.Handler(&reconciler{Client: manager.GetClient(), runs: map[string]int{}}))
	check(err)
	fmt.Println(address)
	check(manager.Start(ctrl.SetupSignalHandler()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
