package bridge

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"kube-rewire/sdk/rewire"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Client is a client.Reader on the host's cache, for the kinds that the watch's reads grant. It is also a
// client.FieldIndexer, and a client.Client whose writes fail, so that it fits a reconciler's struct.
//
// A read that fails also fails the plugin's call, whatever its caller does with the error. The two exceptions are
// answers: NotFound, and the NoMatch of an optional kind that the cluster does not serve.
type Client struct {
	readOnly
	scheme  *runtime.Scheme
	indexes map[indexKey]index
}

var (
	_ client.Client       = (*Client)(nil)
	_ client.FieldIndexer = (*Client)(nil)
)

// NewClient takes the scheme of the typed objects that will be read.
func NewClient(scheme *runtime.Scheme) *Client {
	return &Client{scheme: scheme, indexes: map[indexKey]index{}}
}

// Requires is a check that the watch's reads list the kinds of these objects.
func (c *Client) Requires(objects ...client.Object) rewire.Validator { return required{c, objects} }

type required struct {
	client  *Client
	objects []client.Object
}

func (r required) Validate(grants *rewire.Grants) error {
	for _, object := range r.objects {
		kind, err := r.client.GroupVersionKindFor(object)
		if err == nil {
			err = grants.Require(kind.ToAPIVersionAndKind())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	return c.read(ctx, into, func(cache rewire.Cache, kind schema.GroupVersionKind) error {
		object, err := cache.Get(kind.GroupVersion().String(), kind.Kind, key.Namespace, key.Name)
		if err != nil {
			return err
		} else if object == nil {
			return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
		}
		shared, err := decoded.shared(object, kind, reflect.TypeOf(into))
		if err == nil {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(shared.DeepCopyObject()).Elem())
		}
		return err
	})
}

// List reads the objects that match, by namespace and name. Each field of client.MatchingFields needs an index.
func (c *Client) List(ctx context.Context, into client.ObjectList, given ...client.ListOption) error {
	options := (&client.ListOptions{}).ApplyOptions(given)
	return c.read(ctx, into, func(cache rewire.Cache, kind schema.GroupVersionKind) error {
		items, err := meta.GetItemsPtr(into)
		if err != nil {
			return err
		}
		form := reflect.TypeOf(items).Elem().Elem()
		if form.Kind() != reflect.Pointer {
			form = reflect.PointerTo(form)
		}
		found, err := c.find(cache, kind, form, options)
		if err != nil {
			return err
		}
		return meta.SetList(into, found)
	})
}

func (c *Client) find(cache rewire.Cache, kind schema.GroupVersionKind, form reflect.Type, options *client.ListOptions) (found []runtime.Object, _ error) {
	if options.Continue != "" {
		return nil, errors.New("a cache's list cannot be continued")
	}
	query := rewire.Query{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: options.Namespace}
	if options.LabelSelector != nil {
		// The selector that matches nothing prints as the one that matches everything.
		if _, selectable := options.LabelSelector.Requirements(); !selectable {
			return nil, nil
		}
		query.Labels = options.LabelSelector.String()
	}
	matches, err := c.matches(kind, form, options.FieldSelector)
	if err != nil {
		return nil, err
	}
	query.Fields, matches = byPath(matches)
	candidates, err := cache.Find(query)
	if err != nil {
		return nil, err
	}
	for _, candidate := range candidates {
		if options.Limit > 0 && int64(len(found)) == options.Limit {
			break
		}
		shared, err := decoded.shared(candidate, kind, form)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(matches, func(m match) bool { return !m.holds(candidate, shared) }) {
			found = append(found, shared.DeepCopyObject())
		}
	}
	return found, nil
}

// read gives the kind of an object, or of a list's items, to do.
func (c *Client) read(ctx context.Context, into runtime.Object, do func(rewire.Cache, schema.GroupVersionKind) error) error {
	call, err := callOf(ctx)
	if err != nil {
		return err
	}
	kind, err := c.GroupVersionKindFor(into)
	if _, isList := into.(client.ObjectList); isList {
		kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	}
	if err == nil {
		err = do(call.cache, kind)
	}
	if errors.Is(err, rewire.ErrKindMissing) {
		return &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	} else if err != nil && !apierrors.IsNotFound(err) {
		call.fail(err)
	}
	return err
}

// Scheme is the one that the client was made with.
func (c *Client) Scheme() *runtime.Scheme { return c.scheme }

// GroupVersionKindFor looks the object up in the scheme.
func (c *Client) GroupVersionKindFor(object runtime.Object) (schema.GroupVersionKind, error) {
	return apiutil.GVKForObject(object, c.scheme)
}

// IsObjectNamespaced fails, because a plugin has no discovery.
func (*Client) IsObjectNamespaced(object runtime.Object) (bool, error) {
	return false, fmt.Errorf("a plugin cannot tell whether a %T has a namespace", object)
}

// RESTMapper is for handler.EnqueueRequestForOwner. It takes every kind to have a namespace, and the host removes
// that from the keys of a cluster-scoped kind. It answers nothing but RESTMapping.
func (*Client) RESTMapper() meta.RESTMapper { return namespacedMapper{meta.NewDefaultRESTMapper(nil)} }

type namespacedMapper struct{ meta.RESTMapper }

func (namespacedMapper) RESTMapping(groupKind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	kind := groupKind.WithVersion("")
	if len(versions) > 0 {
		kind.Version = versions[0]
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	return &meta.RESTMapping{Resource: resource, GroupVersionKind: kind, Scope: meta.RESTScopeNamespace}, nil
}
