package bridge

import (
	"fmt"
	"reflect"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"kube-rewire/sdk/rewire"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// The most memory that decoded objects may take, by estimate.
	maxDecodedBytes = 12 << 20
	// What an object is estimated at, with its JSON: so many bytes, and so many for each byte of JSON.
	bytesPerObject, typedFactor, unstructuredFactor = 1024, 4, 10
)

var (
	unstructuredType = reflect.TypeFor[*unstructured.Unstructured]()
	metadataType     = reflect.TypeFor[*metav1.PartialObjectMetadata]()
)

// decodedKey has the JSON itself. A uid and a resourceVersion would not do: a replay may have neither, and two
// informers can hold one version with different fields dropped.
type decodedKey struct {
	form reflect.Type
	kind schema.GroupVersionKind
	json string
}

func (k decodedKey) size() int {
	if k.form == unstructuredType {
		return bytesPerObject + len(k.json)*unstructuredFactor
	}
	return bytesPerObject + len(k.json)*typedFactor
}

// decodedObjects keeps what was decoded, since that costs many times more than a copy.
type decodedObjects struct {
	mutex   sync.Mutex
	objects map[decodedKey]client.Object
	size    int
}

var decoded = decodedObjects{objects: map[decodedKey]client.Object{}}

// shared gives the object in a form, which is a pointer type. Others get the same value, so it must not be changed.
func (d *decodedObjects) shared(object *rewire.Object, kind schema.GroupVersionKind, form reflect.Type) (client.Object, error) {
	path := ""
	if form == metadataType {
		path = "/metadata"
	}
	text := object.JSON(path)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if known, ok := d.objects[decodedKey{form, kind, string(text)}]; ok {
		return known, nil
	}
	fresh := reflect.New(form.Elem()).Interface().(client.Object)
	var into any = fresh
	switch fresh := fresh.(type) {
	case *metav1.PartialObjectMetadata:
		into = &fresh.ObjectMeta
	case *unstructured.Unstructured:
		into = &fresh.Object
	}
	if err := json.Unmarshal(text, into); err != nil {
		return nil, fmt.Errorf("cannot decode %v as %v: %w", object, form, err)
	}
	fresh.GetObjectKind().SetGroupVersionKind(kind)
	d.keep(decodedKey{form, kind, string(text)}, fresh)
	return fresh, nil
}

// keep evicts at random. A list that is longer than the cache would never find the least recently used.
func (d *decodedObjects) keep(key decodedKey, object client.Object) {
	if key.size() > maxDecodedBytes {
		return
	}
	d.size += key.size()
	for old := range d.objects {
		if d.size <= maxDecodedBytes {
			break
		}
		delete(d.objects, old)
		d.size -= old.size()
	}
	d.objects[key] = object
}

// states decodes an event's objects into the type of like. Old is set only on an update.
func states[T client.Object](event *rewire.Event, like client.Object) (object, old T, err error) {
	form := reflect.TypeOf(like)
	kind := schema.FromAPIVersionAndKind(event.Object().APIVersion(), event.Object().Kind())
	// A scheme names a kind after its type, unless it is told otherwise. An object in a test may have no kind.
	isOfKind := kind.Kind == "" || kind.Kind == form.Elem().Name() || kind.Kind == like.GetObjectKind().GroupVersionKind().Kind
	if !isOfKind && form != unstructuredType && form != metadataType {
		return object, old, fmt.Errorf("the watch gives a %s, and the plugin takes a %v", kind.Kind, form)
	}
	var both [2]T
	for index, state := range event.Objects() {
		shared, err := decoded.shared(state, kind, form)
		if err != nil {
			return object, old, err
		}
		both[index] = shared.DeepCopyObject().(T)
	}
	return both[0], both[1], nil
}
