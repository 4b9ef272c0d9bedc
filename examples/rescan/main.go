// Scans the image of each ContainerImageScan that rewire says is due, and notes when it did.
//
//	rescan [-listen ADDRESS] SCANNER [ARGUMENT…]
//
// There is no timer here. The status that a scan writes is an event, from which rescan-due starts the next one.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"kube-rewire/adapter"
)

type reconciler struct {
	client.Client
	// The image is its last argument.
	scanner []string
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	scan := &unstructured.Unstructured{}
	scan.SetAPIVersion("stas.statnett.no/v1alpha1")
	scan.SetKind("ContainerImageScan")
	if err := r.Get(ctx, request.NamespacedName, scan); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	name, _, _ := unstructured.NestedString(scan.Object, "spec", "name")
	digest, _, _ := unstructured.NestedString(scan.Object, "spec", "digest")
	// The scanner would take a name that starts with a dash for a flag.
	if name == "" || digest == "" || strings.HasPrefix(name, "-") {
		return ctrl.Result{}, reconcile.TerminalError(errors.New("spec.name and spec.digest do not name an image"))
	}

	command := exec.CommandContext(ctx, r.scanner[0], r.scanner[1:]...)
	command.Args = append(command.Args, name+"@"+digest)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return ctrl.Result{}, fmt.Errorf("cannot scan %s: %w", name, err)
	}

	now := time.Now().UTC().Format(time.RFC3339Nano)
	status := fmt.Appendf(nil, `{"status": {"lastScanTime": %q, "observedGeneration": %d}}`, now, scan.GetGeneration())
	return ctrl.Result{}, client.IgnoreNotFound(r.Status().Patch(ctx, scan, client.RawPatch(types.MergePatchType, status)))
}

func main() {
	listen := flag.String("listen", "127.0.0.1:9000", "where rewire reaches this reconciler")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("name the scanner, as in: rescan trivy image --quiet")
	}
	ctrl.SetLogger(klog.Background())
	manager, err := adapter.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: server.Options{BindAddress: "0"}})
	check(err)
	address, err := manager.Serve(*listen, manager.Handler(reconciler{manager.GetClient(), flag.Args()}))
	check(err)
	fmt.Println(address)
	check(manager.Start(ctrl.SetupSignalHandler()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
