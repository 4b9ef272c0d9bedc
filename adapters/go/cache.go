package adapter

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errNoInformers = errors.New("a hosted manager has no informers: let rewire watch, or use adapter.NewManager")

// hostedCache holds no object. It asks rewire during a run, and else the API server.
type hostedCache struct {
	scopes  scopes
	indexes indexes
	live    client.Client
	// The runs that are under way.
	runs sync.Map
	// Never touched, so it takes no memory itself. See heapFloor.
	ballast []byte
}

// Go collects garbage each time the heap has doubled. With no cache the heap is a few megabytes, so that would be every
// few dozen runs, and take a quarter of the CPU. A ballast of this size lets as much more garbage gather.
const heapFloor = 12 << 20

func newHostedCache(config *rest.Config, options cache.Options) (*hostedCache, error) {
	live, err := client.New(config, client.Options{HTTPClient: options.HTTPClient, Scheme: options.Scheme, Mapper: options.Mapper})
	if err != nil {
		return nil, err
	}
	byKind := map[schema.GroupVersionKind]cache.ByObject{}
	for object, own := range options.ByObject {
		gvk, err := itemKind(object, options.Scheme)
		if err != nil {
			return nil, err
		}
		byKind[gvk] = own
	}
	return &hostedCache{scopes: scopes{options, byKind}, indexes: indexes{scheme: options.Scheme, all: map[indexKey]index{}}, live: live, ballast: make([]byte, heapFloor)}, nil
}

// read is one Get or List.
type read struct {
	*meta.RESTMapping
	scope      scope
	namespaced bool
	// Nil outside a run.
	run *hostedRun
}

func (c *hostedCache) prepare(ctx context.Context, into runtime.Object) (r read, err error) {
	gvk, err := itemKind(into, c.live.Scheme())
	if err == nil {
		r.RESTMapping, err = c.live.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	}
	if err != nil {
		return r, err
	}
	r.namespaced = r.Scope.Name() == meta.RESTScopeNameNamespace
	r.scope, r.run = c.scopes.of(gvk, r.namespaced), runOf(ctx)
	// A reconciler that does not pass its context on is most likely the one that reads.
	if ctx == context.TODO() || ctx == context.Background() {
		for run := range c.runs.Range {
			run.(*hostedRun).readElsewhere(gvk)
		}
	}
	return r, nil
}

func (c *hostedCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	r, err := c.prepare(ctx, into)
	if err != nil {
		return err
	}
	if !r.namespaced {
		key.Namespace = ""
	}
	notFound := apierrors.NewNotFound(r.Resource.GroupResource(), key.Name)
	if key.Name == "" || strings.Contains(key.Namespace+key.Name, "/") || r.namespaced && key.Namespace == "" {
		return notFound
	}
	config, err := r.scope.in(key.Namespace)
	if err != nil {
		return err
	}
	// The caller's object stays as it is unless there is an answer.
	found := emptyLike(into, r.GroupVersionKind).(client.Object)
	if err := c.get(ctx, r, key, config.FieldSelector, found); err != nil {
		return err
	}
	if config.LabelSelector != nil && !config.LabelSelector.Matches(labels.Set(found.GetLabels())) {
		return notFound
	}
	found.GetObjectKind().SetGroupVersionKind(r.GroupVersionKind)
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(found).Elem())
	return transform(config, into)
}

func (c *hostedCache) get(ctx context.Context, r read, key client.ObjectKey, selector fields.Selector, into client.Object) error {
	if selector != nil && !selector.Empty() {
		// Only the server and rewire know what a field selector means for a kind.
		selector = fields.AndSelectors(selector, fields.OneTermEqualSelector("metadata.name", key.Name))
		list := metadataList(r.GroupVersionKind)
		if err := c.list(ctx, r, key.Namespace, labels.Everything(), selector, nil, list); err != nil {
			return err
		} else if meta.LenList(list) == 0 {
			return apierrors.NewNotFound(r.Resource.GroupResource(), key.Name)
		}
	}
	if r.run == nil {
		return c.live.Get(ctx, key, into)
	} else if text := r.run.takeObject(r.GroupVersionKind, key); text != nil {
		return decode(text, into)
	}
	return r.run.fetch(ctx, r.RESTMapping, key.Namespace, key.Name, nil, into)
}

func (c *hostedCache) List(ctx context.Context, into client.ObjectList, given ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(given)
	r, err := c.prepare(ctx, into)
	if err != nil {
		return err
	} else if options.Continue != "" {
		return errors.New("a cache's list cannot be continued")
	}
	matches, err := c.indexes.matches(r.GroupVersionKind, formOf(into), options.FieldSelector)
	if err != nil {
		return err
	}
	if !r.namespaced {
		options.Namespace = ""
	}
	var all []runtime.Object
	for _, namespace := range r.scope.parts(options.Namespace) {
		items, err := c.listPart(ctx, r, namespace, options.LabelSelector, matches, into)
		if err != nil {
			return err
		}
		all = append(all, items...)
	}
	if options.Limit > 0 {
		all = all[:min(int64(len(all)), options.Limit)]
	}
	return meta.SetList(into, all)
}

// listPart gives the matches in one of the scope's namespaces.
func (c *hostedCache) listPart(ctx context.Context, r read, namespace string, selector labels.Selector, matches []match, like client.ObjectList) (items []runtime.Object, _ error) {
	config, err := r.scope.in(namespace)
	if err != nil {
		return nil, err
	}
	selector = bothOf(selector, config.LabelSelector)
	if _, selectable := selector.Requirements(); !selectable {
		return nil, nil
	}
	list := emptyLike(like, r.GroupVersionKind.GroupVersion().WithKind(r.GroupVersionKind.Kind+"List")).(client.ObjectList)
	if err := c.list(ctx, r, namespace, selector, config.FieldSelector, matches, list); err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		object := item.(client.Object)
		object.GetObjectKind().SetGroupVersionKind(r.GroupVersionKind)
		if err := transform(config, object); err != nil {
			return err
		}
		_, hasOwnPart := r.scope[object.GetNamespace()]
		fails := func(m match) bool { return m.extract != nil && !slices.Contains(m.extract(object), m.value) }
		if !(hasOwnPart && object.GetNamespace() != namespace) && !slices.ContainsFunc(matches, fails) {
			items = append(items, object)
		}
		return nil
	})
	return items, err
}

func (c *hostedCache) list(ctx context.Context, r read, namespace string, selector labels.Selector, fieldSelector fields.Selector, matches []match, into client.ObjectList) error {
	query := url.Values{}
	for _, m := range matches {
		if m.path != "" {
			query.Add("where", m.path+"="+m.value)
		}
		if m.extract == nil && r.run == nil {
			return fmt.Errorf("outside a run, the index %q needs a function from IndexField", m.field)
		}
	}
	if r.run == nil {
		return c.live.List(ctx, into, &client.ListOptions{Namespace: namespace, LabelSelector: selector, FieldSelector: fieldSelector})
	}
	query.Set("labelSelector", selector.String())
	if fieldSelector != nil {
		query.Set("fieldSelector", fieldSelector.String())
	}
	return r.run.fetch(ctx, r.RESTMapping, namespace, "", query, into)
}

func emptyLike(like runtime.Object, gvk schema.GroupVersionKind) runtime.Object {
	empty := reflect.New(reflect.TypeOf(like).Elem()).Interface().(runtime.Object)
	empty.GetObjectKind().SetGroupVersionKind(gvk)
	return empty
}

func (c *hostedCache) IndexField(_ context.Context, object client.Object, field string, extract client.IndexerFunc) error {
	return c.indexes.update(object, field, func(i *index) { i.extract = extract })
}

func (*hostedCache) GetInformer(context.Context, client.Object, ...cache.InformerGetOption) (cache.Informer, error) {
	return nil, errNoInformers
}

func (*hostedCache) GetInformerForKind(context.Context, schema.GroupVersionKind, ...cache.InformerGetOption) (cache.Informer, error) {
	return nil, errNoInformers
}

func (*hostedCache) RemoveInformer(context.Context, client.Object) error { return nil }

func (*hostedCache) WaitForCacheSync(context.Context) bool { return true }

func (*hostedCache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
