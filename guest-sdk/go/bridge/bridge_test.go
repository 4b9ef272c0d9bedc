package bridge

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/workqueue"
	"kube-rewire/sdk/rewire"
	"kube-rewire/sdk/rewiretest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

const secret = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "a", "name": "token"}}`

func pod(namespace, name, tier, node string) *corev1.Pod {
	metadata := metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"tier": tier}}
	return &corev1.Pod{ObjectMeta: metadata, Spec: corev1.PodSpec{NodeName: node}}
}

func hostWithPods() *rewiretest.Host {
	return rewiretest.NewHost().Grant("v1", "Pod", pod("a", "x", "web", "n1"), pod("a", "y", "db", "n2"), pod("b", "z", "web", "n2"))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

// inCall runs code as a map function that swallows its errors, and gives the error of the call.
func inCall(host *rewiretest.Host, code func(ctx context.Context)) error {
	mapper := MapFunc(&corev1.Secret{}, func(ctx context.Context, _ client.Object) []reconcile.Request {
		code(ctx)
		return nil
	})
	_, err := must(host.Mapper(mapper, "")).Keys(rewiretest.Create(secret))
	return err
}

func TestAListTakesNamespacesLabelsIndexesAndLimitsInEveryForm(t *testing.T) {
	reader := NewClient(scheme.Scheme)
	node := func(object client.Object) []string { return []string{object.(*corev1.Pod).Spec.NodeName} }
	if err := errors.Join(reader.IndexField(t.Context(), &corev1.Pod{}, "function", node), reader.IndexPath(&corev1.Pod{}, "path", "/spec/nodeName")); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		list   client.ObjectList
		option client.ListOption
		want   string
	}{
		{&corev1.PodList{}, client.InNamespace("a"), "xy"},
		{&corev1.PodList{}, client.MatchingFields{"function": "n2"}, "yz"},
		{&corev1.PodList{}, client.MatchingFields{"path": "n1"}, "x"},
		{&corev1.PodList{}, client.MatchingFields{"path": "n1", "function": "n2"}, ""},
		{&corev1.PodList{}, client.Limit(1), "x"},
		{&corev1.PodList{}, &client.ListOptions{LabelSelector: labels.Nothing()}, ""},
		{&unstructured.UnstructuredList{}, client.MatchingLabels{"tier": "web"}, "xz"},
		{&metav1.PartialObjectMetadataList{}, client.MatchingLabels{"tier": "db"}, "y"},
	} {
		test.list.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("PodList"))
		err := inCall(hostWithPods(), func(ctx context.Context) { _ = reader.List(ctx, test.list, test.option) })
		got := ""
		for _, item := range must(meta.ExtractList(test.list)) {
			got += item.(client.Object).GetName()
		}
		if err != nil || got != test.want {
			t.Errorf("%T with %v gave %q, %v", test.list, test.option, got, err)
		}
	}
}

func TestASwallowedErrorFailsTheCallUnlessItIsAnAnswer(t *testing.T) {
	reader := NewClient(scheme.Scheme)
	var got error
	get := func(ctx context.Context) {
		got = reader.Get(ctx, client.ObjectKey{Namespace: "a", Name: "none"}, &corev1.Pod{})
	}
	if err := inCall(hostWithPods(), get); err != nil || got == nil || client.IgnoreNotFound(got) != nil {
		t.Error(got, err)
	}
	if err := inCall(hostWithPods().Failing("v1", "Pod", rewire.ErrKindMissing), get); err != nil || !meta.IsNoMatchError(got) {
		t.Error(got, err)
	}
	if err := inCall(hostWithPods().Failing("v1", "Pod", rewire.ErrUnavailable), get); !errors.Is(err, rewire.ErrUnavailable) {
		t.Error(err)
	}
	for words, code := range map[string]func(context.Context){
		"not granted": func(context.Context) { _ = reader.List(context.TODO(), &corev1.NodeList{}) },
		"no index":    func(ctx context.Context) { _ = reader.List(ctx, &corev1.PodList{}, client.MatchingFields{"a": "b"}) },
		"only read":   func(ctx context.Context) { _ = reader.Status().Update(ctx, &corev1.Pod{}) },
	} {
		if err := inCall(hostWithPods(), code); !says(err, words) {
			t.Error(words, err)
		}
	}
}

func TestAChangeToWhatWasReadIsNotSeenByTheNextRead(t *testing.T) {
	reader := NewClient(scheme.Scheme)
	var first, second corev1.Pod
	err := inCall(hostWithPods(), func(ctx context.Context) {
		_ = reader.Get(ctx, client.ObjectKey{Namespace: "a", Name: "x"}, &first)
		first.Labels["tier"] = "changed"
		_ = reader.Get(ctx, client.ObjectKey{Namespace: "a", Name: "x"}, &second)
	})
	if err != nil || second.Labels["tier"] != "web" {
		t.Error(second.Labels, err)
	}
}

func TestAContextOrAQueueIsDeadAfterItsCall(t *testing.T) {
	var keptContext context.Context
	var keptQueue workQueue
	keep := handler.Funcs{CreateFunc: func(ctx context.Context, _ event.CreateEvent, q workQueue) { keptContext, keptQueue = ctx, q }}
	must(must(hostWithPods().Mapper(Handler(&corev1.Secret{}, keep), "")).Keys(rewiretest.Create(secret)))

	var got error
	err := inCall(hostWithPods(), func(context.Context) { got = NewClient(scheme.Scheme).List(keptContext, &corev1.PodList{}) })
	if err != nil || got != errOutsideCall {
		t.Error(got, err)
	}
	if err := inCall(hostWithPods(), func(context.Context) { keptQueue.Add(reconcile.Request{}) }); !says(err, "after its call") {
		t.Error(err)
	}
}

func TestAHandlersDelaysAndPrioritiesAreKeptAndAnEmptyNameIsSkipped(t *testing.T) {
	later := handler.Funcs{CreateFunc: func(_ context.Context, e event.CreateEvent, q workQueue) {
		q.Add(reconcile.Request{})
		q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.Object)}, time.Minute)
	}}
	plugin := must(rewiretest.NewHost().Mapper(Handler(&metav1.PartialObjectMetadata{}, later), ""))
	for priority, event := range map[int32]rewiretest.Event{0: rewiretest.Create(secret), -100: rewiretest.Listed(secret)} {
		want := []rewire.Request{{Namespace: "a", Name: "token", After: time.Minute, Priority: &priority}}
		if got := must(plugin.Requests(event)); !reflect.DeepEqual(got, want) {
			t.Errorf("%d: %#v", priority, got)
		}
	}
}

func TestAnOwnerIsRequestedInItsObjectsNamespace(t *testing.T) {
	reader := NewClient(scheme.Scheme)
	owners := Handler(&corev1.Pod{}, handler.EnqueueRequestForOwner(reader.Scheme(), reader.RESTMapper(), &corev1.Secret{}))
	owned := pod("a", "x", "", "")
	owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: "token"}}
	if keys := must(must(hostWithPods().Mapper(owners, "")).Keys(rewiretest.Delete(owned))); !slices.Equal(keys, []string{"a/token"}) {
		t.Error(keys)
	}
}

func TestAWrongTypeOrAMissingGrantIsNamed(t *testing.T) {
	host := rewiretest.NewHost()
	scheduled := predicate.NewTypedPredicateFuncs(func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	if _, err := host.Predicate(Predicate(&corev1.Secret{}, scheduled), ""); !says(err, "takes a *v1.Pod") {
		t.Error(err)
	}
	if _, err := host.Predicate(Predicate(&corev1.Pod{}, scheduled, NewClient(scheme.Scheme).Requires(&corev1.Node{})), ""); !says(err, "kind: Node") {
		t.Error(err)
	}
	plugin := must(host.Predicate(Predicate(&corev1.Pod{}, scheduled), ""))
	if _, err := plugin.Filter(rewiretest.Create(secret)); !says(err, "the watch gives a Secret") {
		t.Error(err)
	}
	if !must(plugin.Filter(rewiretest.Create(pod("a", "x", "", "n1")))) {
		t.Error("the pod does not pass")
	}
}

func TestTheDecodedObjectsStayWithinTheirBound(t *testing.T) {
	kept := decodedObjects{objects: map[decodedKey]client.Object{}}
	for number := range 100 {
		kept.keep(decodedKey{json: fmt.Sprint(number, strings.Repeat(" ", number*40_000))}, &corev1.Pod{})
		sum := 0
		for key := range kept.objects {
			sum += key.size()
		}
		if sum == 0 || sum != kept.size || sum > maxDecodedBytes {
			t.Fatal(number, sum, kept.size)
		}
	}
}

func TestTheContextsLoggerWritesToTheDefaultOne(t *testing.T) {
	var written strings.Builder
	defer stdlog.SetOutput(stdlog.Writer())
	stdlog.SetOutput(&written)
	err := inCall(hostWithPods(), func(ctx context.Context) { log.FromContext(ctx).Info("my own words", "count", 1) })
	if err != nil || !strings.Contains(written.String(), "INFO my own words count=1") {
		t.Error(written.String(), err)
	}
}
