package main

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

const (
	placementLabel = "cluster.open-cluster-management.io/placement"
	placementIndex = "placementRef"
	// Up to this many names are looked for by a scan, which is cheaper than building a set.
	smallEdit = 8
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

func sibling(of client.Object, name string) ctrl.Request {
	return ctrl.Request{NamespacedName: client.ObjectKey{Namespace: of.GetNamespace(), Name: name}}
}

// policySetDiff is the logic of the policyset-diff plugin.
func policySetDiff() handler.EventHandler {
	add := func(q queue, set client.Object, names []string) {
		for _, name := range names {
			q.Add(sibling(set, name))
		}
	}
	spec := func(set client.Object) *PolicySetSpec { return &set.(*PolicySet).Spec }
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { add(q, e.Object, spec(e.Object).Policies) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { add(q, e.Object, spec(e.Object).Policies) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) {
			add(q, e.ObjectNew, changedPolicies(spec(e.ObjectOld), spec(e.ObjectNew)))
		},
	}
}

func changedPolicies(old, new *PolicySetSpec) (names []string) {
	before, after := old.Policies, new.Policies
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	names = appendMissing(names, before, old.Exclusions, new)
	return appendMissing(names, after, new.Exclusions, old)
}

// appendMissing appends the policies, and the names of the exclusions, that other lacks.
func appendMissing(names, policies []string, exclusions []Exclusion, other *PolicySetSpec) []string {
	has := func(name string) bool { return slices.Contains(other.Policies, name) }
	if len(policies) > smallEdit {
		has = sets.New(other.Policies...).Has
	}
	for _, name := range policies {
		if !has(name) {
			names = append(names, name)
		}
	}
	for _, a := range exclusions {
		same := func(b Exclusion) bool {
			return a.PolicyName == b.PolicyName && a.Reason == b.Reason && slices.Equal(a.ClusterNames, b.ClusterNames)
		}
		if !slices.ContainsFunc(other.Exclusions, same) {
			names = append(names, a.PolicyName)
		}
	}
	return names
}

func placementOf(binding client.Object) []string {
	if ref := binding.(*PlacementBinding).PlacementRef; ref.APIGroup == clusterGroup && ref.Kind == "Placement" {
		return []string{ref.Name}
	}
	return nil
}

// placementDecision is the logic of the placement-decision plugin. EnqueueRequestsFromMapFunc would look up the same
// Placement twice for an update.
func placementDecision(cache client.Reader) handler.EventHandler {
	add := func(ctx context.Context, q queue, decision client.Object) {
		placement := decision.GetLabels()[placementLabel]
		if placement == "" {
			return
		}
		var bindings List[PlacementBinding, *PlacementBinding]
		within, bound := client.InNamespace(decision.GetNamespace()), client.MatchingFields{placementIndex: placement}
		if err := cache.List(ctx, &bindings, within, bound, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "cannot list PlacementBindings")
		}
		for i := range bindings.Items {
			for _, subject := range bindings.Items[i].Subjects {
				if subject.APIGroup == policyGroup && subject.Kind == "PolicySet" {
					q.Add(sibling(decision, subject.Name))
				}
			}
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { add(ctx, q, e.Object) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { add(ctx, q, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			add(ctx, q, e.ObjectNew)
			if e.ObjectOld.GetLabels()[placementLabel] != e.ObjectNew.GetLabels()[placementLabel] {
				add(ctx, q, e.ObjectOld)
			}
		},
	}
}
