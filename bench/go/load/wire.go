package load

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	goruntime "runtime"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Wire is something as the API server sends it. Only Pods have a protobuf form.
type Wire struct{ JSON, Protobuf []byte }

// In is the one form or the other.
func (w Wire) In(protobuf bool) []byte {
	if protobuf {
		return w.Protobuf
	}
	return w.JSON
}

// The items of a list of a built-in kind lack these members.
const podType = `{"kind":"Pod","apiVersion":"v1",`

// Items encodes objects as the items of a list.
func Items(objects []Object) []Wire {
	return inParallel(objects, func(o Object) Wire { return item(o.Content()) })
}

// Events encodes changes as the frames of a watch.
func Events(changes []Change) []Wire {
	return inParallel(changes, func(c Change) Wire { return Event("MODIFIED", item(c.Content())) })
}

func item(content any) Wire {
	if pod, ok := content.(*corev1.Pod); ok {
		return Wire{append([]byte("{"), toJSON(pod)[len(podType):]...), must(pod.Marshal())}
	}
	return Wire{JSON: toJSON(content)}
}

// Event frames an item.
func Event(kind string, item Wire) Wire {
	if item.Protobuf == nil {
		return Wire{JSON: fmt.Appendf(nil, "{\"type\":%q,\"object\":%s}\n", kind, item.JSON)}
	}
	event := metav1.WatchEvent{Type: kind, Object: runtime.RawExtension{Raw: envelope("Pod", item.Protobuf)}}
	return Wire{
		fmt.Appendf(nil, "{\"type\":%q,\"object\":%s%s}\n", kind, podType, item.JSON[1:]),
		append(binary.BigEndian.AppendUint32(nil, uint32(event.Size())), must(event.Marshal())...),
	}
}

// EndOfInitialEvents is the bookmark that ends a streaming list.
func EndOfInitialEvents(kind Kind, version string) Wire {
	metadata := metav1.ObjectMeta{ResourceVersion: version, Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}}
	if kind == Pod {
		return Event("BOOKMARK", item(&corev1.Pod{TypeMeta: metav1.TypeMeta{Kind: "Pod", APIVersion: "v1"}, ObjectMeta: metadata}))
	}
	return Event("BOOKMARK", item(members{"apiVersion": kind.APIVersion(), "kind": kind.Name, "metadata": metadata}))
}

// Page is one page of a list.
func Page(kind Kind, metadata metav1.ListMeta, items []Wire, protobuf bool) []byte {
	if protobuf {
		field := func(to []byte, number byte, value []byte) []byte {
			return append(binary.AppendUvarint(append(to, number<<3|2), uint64(len(value))), value...)
		}
		list := field(nil, 1, must(metadata.Marshal()))
		for _, item := range items {
			list = field(list, 2, item.Protobuf)
		}
		return envelope("PodList", list)
	}
	texts := make([][]byte, len(items))
	for i, item := range items {
		texts[i] = item.JSON
	}
	joined := bytes.Join(texts, []byte(","))
	if kind == Pod {
		return fmt.Appendf(nil, `{"kind":"PodList","apiVersion":"v1","metadata":%s,"items":[%s]}`, toJSON(metadata), joined)
	}
	return fmt.Appendf(nil, `{"apiVersion":%q,"items":[%s],"kind":"%sList","metadata":%s}`, kind.APIVersion(), joined, kind.Name, toJSON(metadata))
}

// CachedBytes is the length of the items' JSON without managedFields, which are alike in one collection.
func CachedBytes(items []Wire) (total int) {
	if len(items) == 0 {
		return 0
	}
	first := fromJSON[struct{ Metadata map[string]json.RawMessage }](items[0].JSON)
	for _, item := range items {
		total += len(item.JSON) - len(`"managedFields":,`) - len(first.Metadata["managedFields"])
	}
	return total
}

// Creation is the body that creates the object on a real server, and the patch that sets its status, if it has one.
func (o Object) Creation() (body, status []byte) {
	content := fromJSON[members](toJSON(o.Content()))
	for _, name := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"} {
		delete(content["metadata"].(members), name)
	}
	if content["status"] != nil {
		status = toJSON(members{"status": content["status"]})
	}
	delete(content, "status")
	return toJSON(content), status
}

// Patch is the merge patch that makes the change on a real server.
func (c Change) Patch() []byte {
	content := c.Content()
	if pod, ok := content.(*corev1.Pod); ok {
		content = members{"spec": members{"activeDeadlineSeconds": pod.Spec.ActiveDeadlineSeconds}, "status": pod.Status}
	}
	part := map[bool]string{false: "spec", true: "status"}[c.Status]
	return toJSON(members{part: content.(members)[part]})
}

func envelope(kind string, message []byte) []byte {
	unknown := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: kind}, Raw: message}
	return append([]byte("k8s\x00"), must(unknown.Marshal())...)
}

func inParallel[T any](inputs []T, encode func(T) Wire) []Wire {
	outputs, workers := make([]Wire, len(inputs)), goruntime.NumCPU()
	var group sync.WaitGroup
	for worker := range workers {
		group.Go(func() {
			for i := worker; i < len(inputs); i += workers {
				outputs[i] = encode(inputs[i])
			}
		})
	}
	group.Wait()
	return outputs
}

// must is for the encoding of this package's own values, which cannot fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func toJSON(value any) []byte { return must(json.Marshal(value)) }

func fromJSON[T any](text []byte) T {
	var value T
	err := json.Unmarshal(text, &value)
	return must(value, err)
}
