package rewire

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"

	"kube-rewire/sdk/internal/host"
)

// Object is a snapshot of one Kubernetes object. It stays in the host, and a plugin pays for the parts that it asks for.
//
// A path is an RFC 6901 pointer such as /spec/replicas, and "" is the whole object. A malformed one fails the call, so
// take paths from settings as a [FieldPath] or a [WildPath], which are checked when the plugin loads.
type Object struct{ object host.Object }

func newObject(object host.Object) *Object {
	if object == nil {
		return nil
	}
	return &Object{object}
}

// APIVersion is the group and version, such as apps/v1.
func (o *Object) APIVersion() string { return o.object.APIVersion() }

// Kind is the kind, such as Deployment.
func (o *Object) Kind() string { return o.object.Kind() }

// Namespace is "" for a cluster-scoped object.
func (o *Object) Namespace() string { return o.object.Namespace() }

// Name is metadata.name.
func (o *Object) Name() string { return o.object.Name() }

// UID is metadata.uid.
func (o *Object) UID() string { return o.object.UID() }

// ResourceVersion is metadata.resourceVersion.
func (o *Object) ResourceVersion() string { return o.object.ResourceVersion() }

// Generation is 0 for kinds that keep none, such as Namespace.
func (o *Object) Generation() int64 { return o.object.Generation() }

// IsDeleting says whether metadata.deletionTimestamp is set.
func (o *Object) IsDeleting() bool { return o.object.IsDeleting() }

// Label gives one label's value, and whether the object has that label.
func (o *Object) Label(key string) (string, bool) { return o.object.Label(key) }

// Annotation gives one annotation's value, and whether the object has that annotation.
func (o *Object) Annotation(key string) (string, bool) { return o.object.Annotation(key) }

// Strings gives every string at path, in which * stands for every element or member. Other values are left out.
func (o *Object) Strings(path string) []string { return o.object.Strings(path) }

// JSON is the undecoded value at path, or nil where that is absent or null.
func (o *Object) JSON(path string) []byte {
	if text := o.object.Field(path); string(text) != "null" {
		return text
	}
	return nil
}

// Decode unmarshals the value at path. Where that is absent or null, into stays as it is.
// The cost grows with the value's size, so ask for the smallest part that will do.
func (o *Object) Decode(path string, into any) error {
	if text := o.JSON(path); text != nil {
		if err := json.Unmarshal(text, into); err != nil {
			return fmt.Errorf("%v: cannot decode %q: %w", o, path, err)
		}
	}
	return nil
}

// Request asks for this object.
func (o *Object) Request() Request { return Request{Namespace: o.Namespace(), Name: o.Name()} }

// Siblings asks for these names in the object's namespace. A name that is empty or holds a slash is skipped and logged.
func (o *Object) Siblings(names ...string) (requests []Request) {
	namespace := o.Namespace()
	for _, name := range names {
		if name == "" || strings.Contains(name, "/") {
			slog.Warn(fmt.Sprintf("%v: skipped the name %q: a key cannot be empty or hold a slash", o, name))
		} else {
			requests = append(requests, Request{Namespace: namespace, Name: name})
		}
	}
	return requests
}

// String is the kind and the key, such as "Deployment team-a/shop".
func (o *Object) String() string { return strings.TrimSpace(o.Kind() + " " + o.Request().String()) }
