package bridge

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errReadOnly = errors.New("a plugin can only read whole objects from the host's cache")

// refuse also fails the call, since a handler has no way to return an error.
func refuse(ctx context.Context) error {
	if call, err := callOf(ctx); err == nil {
		call.fail(errReadOnly)
	}
	return errReadOnly
}

// readOnly has the parts of client.Client that need an API server.
type readOnly struct{}

func (readOnly) Apply(ctx context.Context, _ runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
	return refuse(ctx)
}

func (readOnly) Create(ctx context.Context, _ client.Object, _ ...client.CreateOption) error {
	return refuse(ctx)
}

func (readOnly) Update(ctx context.Context, _ client.Object, _ ...client.UpdateOption) error {
	return refuse(ctx)
}

func (readOnly) Delete(ctx context.Context, _ client.Object, _ ...client.DeleteOption) error {
	return refuse(ctx)
}

func (readOnly) DeleteAllOf(ctx context.Context, _ client.Object, _ ...client.DeleteAllOfOption) error {
	return refuse(ctx)
}

func (readOnly) Patch(ctx context.Context, _ client.Object, _ client.Patch, _ ...client.PatchOption) error {
	return refuse(ctx)
}

func (readOnly) Status() client.SubResourceWriter            { return noSubresource{} }
func (readOnly) SubResource(string) client.SubResourceClient { return noSubresource{} }

type noSubresource struct{}

func (noSubresource) Get(ctx context.Context, _, _ client.Object, _ ...client.SubResourceGetOption) error {
	return refuse(ctx)
}

func (noSubresource) Apply(ctx context.Context, _ runtime.ApplyConfiguration, _ ...client.SubResourceApplyOption) error {
	return refuse(ctx)
}

func (noSubresource) Create(ctx context.Context, _, _ client.Object, _ ...client.SubResourceCreateOption) error {
	return refuse(ctx)
}

func (noSubresource) Update(ctx context.Context, _ client.Object, _ ...client.SubResourceUpdateOption) error {
	return refuse(ctx)
}

func (noSubresource) Patch(ctx context.Context, _ client.Object, _ client.Patch, _ ...client.SubResourcePatchOption) error {
	return refuse(ctx)
}
