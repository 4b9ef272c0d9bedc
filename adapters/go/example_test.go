package adapter_test

import (
	"context"
	"log"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"kube-rewire/adapter"
)

func Example() {
	manager, err := adapter.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{})
	if err != nil {
		log.Fatal(err)
	}
	reconciler := reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		ctrl.LoggerFrom(ctx).Info("reconciling", "key", request)
		return ctrl.Result{}, nil
	})
	if _, err := manager.Serve("127.0.0.1:9000", manager.Handler(reconciler)); err != nil {
		log.Fatal(err)
	}
	if err := manager.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
