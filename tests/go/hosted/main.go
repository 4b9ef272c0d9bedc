// A reconciler of ConfigMaps behind a hosted manager. A ConfigMap's `do` names what its runs do. The program prints its
// address, and then a line for each run: the key's name and what the run found.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"kube-rewire/adapter"
)

// Both indexes hold the names of a ServiceAccount's pull secrets. Only the second is mapped to a path.
const (
	byFunction = "function"
	byPath     = "path"
)

func pullSecrets(object client.Object) (names []string) {
	for _, secret := range object.(*corev1.ServiceAccount).ImagePullSecrets {
		names = append(names, secret.Name)
	}
	return names
}

func main() {
	kubeconfig := flag.String("direct", "", "the kubeconfig of the client that reads are compared with")
	flag.Parse()
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	check(err)
	config.QPS = -1
	direct, err := client.New(config, client.Options{})
	check(err)

	manager, err := adapter.NewHostedManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics: server.Options{BindAddress: "0"},
		Client:  client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
	})
	check(err)
	for _, index := range []string{byFunction, byPath} {
		check(manager.GetFieldIndexer().IndexField(context.Background(), &corev1.ServiceAccount{}, index, pullSecrets))
	}
	check(manager.IndexPath(&corev1.ServiceAccount{}, byPath, "/imagePullSecrets/*/name"))
	address, err := manager.Serve("127.0.0.1:0", manager.Handler(&reconciler{manager.GetClient(), manager.GetAPIReader(), direct}))
	check(err)
	fmt.Println(address)
	check(manager.Start(ctrl.SetupSignalHandler()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
