// Command peer holds the benchmark's controllers on controller-runtime. The argument names the wiring, as the files in
// bench/wirings do.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func main() {
	if err := run(ctrl.SetupSignalHandler(), os.Args[len(os.Args)-1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, wiring string) error {
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	scheme, err := newScheme()
	if err != nil {
		return err
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	// gzip and HTTP/2 cost CPU, and the other contenders use neither.
	config.DisableCompression, config.NextProtos = true, []string{"http/1.1"}
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:  scheme,
		Cache:   cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: metrics.Options{BindAddress: "127.0.0.1:0"},
	})
	if err != nil {
		return err
	}

	controller := ctrl.NewControllerManagedBy(manager).Named("bench")
	generation := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	switch wiring {
	case "status":
		controller.For(&PolicySet{}, generation)
	case "pods":
		controller.For(&corev1.Pod{}, generation)
	case "diff":
		controller.For(&Policy{}, generation).Watches(&PolicySet{}, policySetDiff())
	case "decisions":
		if err := manager.GetFieldIndexer().IndexField(ctx, &PlacementBinding{}, placementIndex, placementOf); err != nil {
			return err
		}
		controller.For(&PolicySet{}, generation).Watches(&PlacementDecision{}, placementDecision(manager.GetCache()))
	default:
		return errors.New("usage: peer status|pods|diff|decisions")
	}
	if err := controller.Complete(reconcile.Func(printKey)); err != nil {
		return err
	}
	return manager.Start(ctx)
}

// printKey prints the key in one write, as rewire's log reconciler does.
func printKey(_ context.Context, request ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{}, json.NewEncoder(os.Stdout).Encode(struct {
		Controller string `json:"controller"`
		Namespace  string `json:"namespace"`
		Name       string `json:"name"`
	}{"bench", request.Namespace, request.Name})
}
