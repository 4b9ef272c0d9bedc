// Command elector contends for a Lease with client-go's leader election.
//
// It logs each leader that it sees, and when its own term begins and ends, in Unix milliseconds. On SIGTERM it
// releases the Lease.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os/signal"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the kubeconfig file")
	namespace := flag.String("namespace", "", "the Lease's namespace")
	name := flag.String("name", "", "the Lease's name")
	identity := flag.String("identity", "", "what to write as the holder")
	flag.Parse()

	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	// The term's end is printed before the Lease is released, as a controller stops before it.
	ctx, release := context.WithCancel(context.Background())
	go func() {
		<-signalled.Done()
		fmt.Println("ends", time.Now().UnixMilli())
		release()
	}()

	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: *namespace, Name: *name},
			Client:     coordinationv1.NewForConfigOrDie(config),
			LockConfig: resourcelock.ResourceLockConfig{Identity: *identity},
		},
		LeaseDuration:   15 * time.Second,
		RenewDeadline:   10 * time.Second,
		RetryPeriod:     2 * time.Second,
		ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnNewLeader:      func(leader string) { fmt.Println("sees", leader) },
			OnStartedLeading: func(context.Context) { fmt.Println("begins", time.Now().UnixMilli()) },
			OnStoppedLeading: func() {},
		},
	})
}
