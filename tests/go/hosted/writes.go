package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mark sets the label `mark` of the ServiceAccount that has the object's name, unless it sees it there. The object's
// `how` is both the label's value and the kind of write.
func (r *reconciler) mark(ctx context.Context, object *corev1.ConfigMap) any {
	var account corev1.ServiceAccount
	if err := r.Get(ctx, client.ObjectKeyFromObject(object), &account); err != nil {
		return err
	}
	seen, how := account.Labels["mark"], object.Data["how"]
	if seen == how {
		return "saw " + seen
	}
	before := account.DeepCopy()
	account.Labels = map[string]string{"mark": how}
	var err error
	switch how {
	case "update":
		err = r.Update(ctx, &account)
	case "patch":
		err = r.Patch(ctx, &account, client.MergeFrom(before))
	case "apply":
		wanted := applycorev1.ServiceAccount(account.Name, account.Namespace).WithLabels(account.Labels)
		err = r.Apply(ctx, wanted, client.FieldOwner("test"), client.ForceOwnership)
	}
	return outcome("wrote "+how, err)
}

// keepChildren makes a child with a generated name if it sees none, or deletes it if the parent has `childless`.
func (r *reconciler) keepChildren(ctx context.Context, parent *corev1.ConfigMap) any {
	var children corev1.ServiceAccountList
	labels := client.MatchingLabels{"parent": parent.Name}
	if err := r.List(ctx, &children, client.InNamespace(parent.Namespace), labels); err != nil {
		return err
	}
	_, childless := parent.Data["childless"]
	if childless && len(children.Items) > 0 {
		return outcome("deleted", r.Delete(ctx, &children.Items[0]))
	} else if !childless && len(children.Items) == 0 {
		child := metav1.ObjectMeta{Namespace: parent.Namespace, GenerateName: "child-", Labels: labels}
		return outcome("created", r.Create(ctx, &corev1.ServiceAccount{ObjectMeta: child}))
	}
	return fmt.Sprint("saw ", len(children.Items))
}

func outcome(success string, err error) any {
	if err != nil {
		return err
	}
	return success
}
