package adapter

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// reportingClient tells a run what it wrote, and what it read past the cache.
type reportingClient struct {
	client.Client
	uncached map[schema.GroupVersionKind]bool
	dryRun   bool
}

func newReportingClient(inner client.Client, options client.Options) (client.Client, error) {
	c := &reportingClient{inner, map[schema.GroupVersionKind]bool{}, options.DryRun != nil && *options.DryRun}
	for _, object := range options.Cache.DisableFor {
		gvk, err := inner.GroupVersionKindFor(object)
		if err != nil {
			return nil, err
		}
		c.uncached[gvk] = true
	}
	return c, nil
}

func (c *reportingClient) reader(into runtime.Object) client.Reader {
	if len(c.uncached) > 0 {
		if gvk, _ := itemKind(into, c.Scheme()); c.uncached[gvk] {
			return untrackedReader{c.Client, c.Scheme()}
		}
	}
	return c.Client
}

func (c *reportingClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	return c.reader(into).Get(ctx, key, into, options...)
}

func (c *reportingClient) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	return c.reader(into).List(ctx, into, options...)
}

// report sends a write of object, which leaves the server's answer in answer, and notes it unless it fails or is a dry run.
func (c *reportingClient) report(ctx context.Context, object, answer client.Object, dryRun []string, w write, send func() error) error {
	// An answer may replace the object with a Status, or clear its kind.
	gvk, unknown := c.GroupVersionKindFor(object)
	w.kind, w.Namespace, w.Name = kindOf(gvk), object.GetNamespace(), object.GetName()
	if err := send(); err != nil || unknown != nil || c.dryRun || len(dryRun) > 0 {
		return err
	}
	if !w.Deleted {
		w.Name, w.ResourceVersion = answer.GetName(), answer.GetResourceVersion()
	}
	runOf(ctx).wrote(w)
	return nil
}

func (c *reportingClient) reportApplied(ctx context.Context, applied runtime.ApplyConfiguration, dryRun []string, err error) error {
	var stored metav1.PartialObjectMetadata
	if text, unknown := json.Marshal(applied); err != nil || unknown != nil || json.Unmarshal(text, &stored) != nil {
		return err
	}
	return c.report(ctx, &stored, &stored, dryRun, write{}, func() error { return nil })
}

// patching names the previous version only if the patch makes the server insist on it. A patch that changes nothing
// returns the present version, which may be of somebody else's write.
func patching(object client.Object, patch client.Patch) write {
	var sent metav1.PartialObjectMetadata
	if text, err := patch.Data(object); err == nil {
		_ = json.Unmarshal(text, &sent)
	}
	return write{PreviousResourceVersion: sent.ResourceVersion}
}

func (c *reportingClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	dryRun := (&client.CreateOptions{}).ApplyOptions(options).DryRun
	return c.report(ctx, object, object, dryRun, write{Created: true}, func() error { return c.Client.Create(ctx, object, options...) })
}

func (c *reportingClient) Update(ctx context.Context, object client.Object, options ...client.UpdateOption) error {
	dryRun, w := (&client.UpdateOptions{}).ApplyOptions(options).DryRun, write{PreviousResourceVersion: object.GetResourceVersion()}
	return c.report(ctx, object, object, dryRun, w, func() error { return c.Client.Update(ctx, object, options...) })
}

func (c *reportingClient) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	dryRun := (&client.PatchOptions{}).ApplyOptions(options).DryRun
	return c.report(ctx, object, object, dryRun, patching(object, patch), func() error { return c.Client.Patch(ctx, object, patch, options...) })
}

func (c *reportingClient) Apply(ctx context.Context, object runtime.ApplyConfiguration, options ...client.ApplyOption) error {
	return c.reportApplied(ctx, object, (&client.ApplyOptions{}).ApplyOptions(options).DryRun, c.Client.Apply(ctx, object, options...))
}

func (c *reportingClient) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) error {
	dryRun, w := (&client.DeleteOptions{}).ApplyOptions(options).DryRun, write{Deleted: true, UID: string(object.GetUID())}
	return c.report(ctx, object, object, dryRun, w, func() error { return c.Client.Delete(ctx, object, options...) })
}

func (c *reportingClient) Status() client.SubResourceWriter { return c.SubResource("status") }

func (c *reportingClient) SubResource(name string) client.SubResourceClient {
	return reportingSubResource{c.Client.SubResource(name), c}
}

type reportingSubResource struct {
	client.SubResourceClient
	parent *reportingClient
}

// answerOf is the object that gets the server's answer: the body, if that is another, such as a Scale.
func answerOf(object, body client.Object) client.Object {
	if body != nil {
		return body
	}
	return object
}

func (s reportingSubResource) Update(ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption) error {
	applied := (&client.SubResourceUpdateOptions{}).ApplyOptions(options)
	answer := answerOf(object, applied.SubResourceBody)
	return s.parent.report(ctx, object, answer, applied.DryRun, write{PreviousResourceVersion: answer.GetResourceVersion()}, func() error {
		return s.SubResourceClient.Update(ctx, object, options...)
	})
}

func (s reportingSubResource) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
	applied := (&client.SubResourcePatchOptions{}).ApplyOptions(options)
	w := write{}
	if applied.SubResourceBody == nil {
		w = patching(object, patch)
	}
	return s.parent.report(ctx, object, answerOf(object, applied.SubResourceBody), applied.DryRun, w, func() error {
		return s.SubResourceClient.Patch(ctx, object, patch, options...)
	})
}

func (s reportingSubResource) Apply(ctx context.Context, object runtime.ApplyConfiguration, options ...client.SubResourceApplyOption) error {
	dryRun := (&client.SubResourceApplyOptions{}).ApplyOpts(options).DryRun
	return s.parent.reportApplied(ctx, object, dryRun, s.SubResourceClient.Apply(ctx, object, options...))
}

// untrackedReader reads from the API server, and says so to the run.
type untrackedReader struct {
	client.Reader
	scheme *runtime.Scheme
}

func (r untrackedReader) note(ctx context.Context, into runtime.Object) {
	if gvk, err := itemKind(into, r.scheme); err == nil {
		runOf(ctx).readElsewhere(gvk)
	}
}

func (r untrackedReader) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	r.note(ctx, into)
	return r.Reader.Get(ctx, key, into, options...)
}

func (r untrackedReader) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	r.note(ctx, into)
	return r.Reader.List(ctx, into, options...)
}
