// Command operator runs one reconciler of Pods, either natively on controller-runtime or hosted by rewire.
//
// The first argument names the wiring, as the files in bench/wirings do. With a second, the address to listen at, it is
// hosted.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"kube-rewire/adapter"
)

// As many as the wirings give rewire.
const workers = 4

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	if len(arguments) == 0 || arguments[0] != "operator" && arguments[0] != "worst-case" {
		return errors.New("usage: operator operator|worst-case [ADDRESS]")
	}
	worstCase := arguments[0] == "worst-case"
	ctrl.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil)))
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	// gzip and HTTP/2 cost CPU, and rewire uses neither.
	config.DisableCompression = true
	config.NextProtos = []string{"http/1.1"}
	options := ctrl.Options{Scheme: runtime.NewScheme(), Metrics: metrics.Options{BindAddress: "127.0.0.1:0"}}
	if err := corev1.AddToScheme(options.Scheme); err != nil {
		return err
	}
	if len(arguments) > 1 {
		return runHosted(config, options, worstCase, arguments[1])
	}
	return runNative(config, options, worstCase)
}

func runNative(config *rest.Config, options ctrl.Options, worstCase bool) error {
	// The reconciler changes nothing that it reads, so it needs no copies.
	options.Cache = cache.Options{DefaultTransform: cache.TransformStripManagedFields(), DefaultUnsafeDisableDeepCopy: new(true)}
	manager, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	builder := ctrl.NewControllerManagedBy(manager).Named("bench").For(&corev1.Pod{})
	builder.WithOptions(controller.Options{MaxConcurrentReconciles: workers})
	if !worstCase {
		builder.WithEventFilter(predicate.GenerationChangedPredicate{})
	}
	if err := builder.Complete(reconciler{manager.GetClient(), worstCase}); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func runHosted(config *rest.Config, options ctrl.Options, worstCase bool, address string) error {
	manager, err := adapter.NewHostedManager(config, options)
	if err != nil {
		return err
	}
	if _, err := manager.Serve(address, manager.Handler(reconciler{manager.GetClient(), worstCase})); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
