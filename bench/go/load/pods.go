package load

import (
	_ "embed"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

//go:embed pod.json
var podText []byte

// Pods is status churn on the Pods of a Deployment. One change in stride is to the spec.
func Pods(objects, stride int) *Load {
	template := fromJSON[corev1.Pod](podText)
	template.ManagedFields = managedFields(Pod, json.RawMessage(podText))
	return churn("pods", Pod, objects, stride, "checkout-7d9c5b8f6d", func(o Object) any {
		pod := template
		pod.Namespace, pod.Name, pod.UID = o.Namespace, o.Name, types.UID(o.uid())
		pod.Generation, pod.ResourceVersion = int64(1+o.specs), o.version()
		// One of the few fields of a Pod's spec that may change, and only downwards.
		pod.Spec.ActiveDeadlineSeconds = new(int64(999_999 - o.specs))
		pod.Status.Conditions = slices.Clone(pod.Status.Conditions)
		for i := range pod.Status.Conditions {
			if it := &pod.Status.Conditions[i]; it.Type == corev1.PodReady || it.Type == corev1.ContainersReady {
				it.Status = []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse}[o.statuses%2]
				it.LastTransitionTime = metav1.NewTime(it.LastTransitionTime.Add(time.Duration(o.statuses) * time.Second))
			}
		}
		return &pod
	})
}
