package main

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	policyGroup  = "policy.open-cluster-management.io"
	clusterGroup = "cluster.open-cluster-management.io"
)

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	register[Policy](scheme, policyGroup, "v1", "Policy")
	register[PolicySet](scheme, policyGroup, "v1beta1", "PolicySet")
	register[PlacementBinding](scheme, policyGroup, "v1", "PlacementBinding")
	register[PlacementDecision](scheme, clusterGroup, "v1beta1", "PlacementDecision")
	return scheme, corev1.AddToScheme(scheme)
}

type object[T any] interface {
	*T
	runtime.Object
}

func register[T any, P object[T]](scheme *runtime.Scheme, group, version, kind string) {
	at := schema.GroupVersion{Group: group, Version: version}
	scheme.AddKnownTypeWithName(at.WithKind(kind), P(new(T)))
	scheme.AddKnownTypeWithName(at.WithKind(kind+"List"), &List[T, P]{})
	metav1.AddToGroupVersion(scheme, at)
}

// List is the list type that controller-gen would write for T.
type List[T any, P object[T]] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []T `json:"items"`
}

func (in *List[T, P]) DeepCopyObject() runtime.Object {
	out := &List[T, P]{TypeMeta: in.TypeMeta, ListMeta: *in.ListMeta.DeepCopy(), Items: make([]T, len(in.Items))}
	for i := range in.Items {
		out.Items[i] = *P(&in.Items[i]).DeepCopyObject().(P)
	}
	return out
}

type Policy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Disabled          bool   `json:"disabled"`
		RemediationAction string `json:"remediationAction,omitempty"`
	} `json:"spec"`
}

func (in *Policy) DeepCopyObject() runtime.Object {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}

type PolicySet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              PolicySetSpec `json:"spec"`
	Status            struct {
		Compliant string `json:"compliant,omitempty"`
		Placement []struct {
			Placement        string `json:"placement,omitempty"`
			PlacementBinding string `json:"placementBinding,omitempty"`
		} `json:"placement,omitempty"`
		StatusMessage string `json:"statusMessage,omitempty"`
	} `json:"status"`
}

type PolicySetSpec struct {
	Description string      `json:"description,omitempty"`
	Policies    []string    `json:"policies"`
	Exclusions  []Exclusion `json:"exclusions,omitempty"`
}

type Exclusion struct {
	PolicyName   string   `json:"policyName"`
	ClusterNames []string `json:"clusterNames"`
	Reason       string   `json:"reason,omitempty"`
}

func (in *PolicySet) DeepCopyObject() runtime.Object {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Policies = slices.Clone(in.Spec.Policies)
	out.Spec.Exclusions = slices.Clone(in.Spec.Exclusions)
	for i := range out.Spec.Exclusions {
		out.Spec.Exclusions[i].ClusterNames = slices.Clone(in.Spec.Exclusions[i].ClusterNames)
	}
	out.Status.Placement = slices.Clone(in.Status.Placement)
	return &out
}

type PlacementBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	PlacementRef      Reference   `json:"placementRef"`
	Subjects          []Reference `json:"subjects"`
}

type Reference struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

func (in *PlacementBinding) DeepCopyObject() runtime.Object {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Subjects = slices.Clone(in.Subjects)
	return &out
}

type PlacementDecision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            struct {
		Decisions []struct {
			ClusterName string `json:"clusterName"`
			Reason      string `json:"reason"`
		} `json:"decisions"`
	} `json:"status"`
}

func (in *PlacementDecision) DeepCopyObject() runtime.Object {
	out := *in
	in.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	out.Status.Decisions = slices.Clone(in.Status.Decisions)
	return &out
}
