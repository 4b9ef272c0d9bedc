package rewiretest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"

	"kube-rewire/sdk/internal/host"
	"kube-rewire/sdk/internal/syntax"
)

// document is an object as decoded JSON, with its numbers as they were written.
type document map[string]any

func parse(given any) (parsed document) {
	var text []byte
	var err error
	switch given := given.(type) {
	case string:
		text = []byte(given)
	case []byte:
		text = given
	default:
		text, err = json.Marshal(given)
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&parsed)
	}
	if err != nil || parsed == nil {
		panic(fmt.Sprintf("rewiretest: %q is not a JSON object: %v", text, err))
	}
	return parsed
}

// walk gives the values at a path's segments. Members come in the order of their names.
func walk(value any, segments ...string) (found []any) {
	if len(segments) == 0 {
		return []any{value}
	}
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if segments[0] == "*" || segments[0] == name {
				found = append(found, walk(value[name], segments[1:]...)...)
			}
		}
	case []any:
		for index, element := range value {
			if segments[0] == "*" || segments[0] == strconv.Itoa(index) {
				found = append(found, walk(element, segments[1:]...)...)
			}
		}
	}
	return found
}

// all panics on a malformed path, where the host would fail the call.
func (d document) all(path string, allowStars bool) []any {
	segments, err := syntax.Path(path, allowStars)
	if err != nil {
		panic(err)
	}
	return walk(map[string]any(d), segments...)
}

func (d document) at(path string) (any, bool) {
	if found := d.all(path, false); len(found) > 0 {
		return found[0], true
	}
	return nil, false
}

func valueAt[T any](d document, path string) T {
	value, _ := d.at(path)
	typed, _ := value.(T)
	return typed
}

func (d document) key() host.Key {
	return host.Key{Namespace: valueAt[string](d, "/metadata/namespace"), Name: valueAt[string](d, "/metadata/name")}
}

// equal compares members in any order, and numbers by value.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case json.Number:
		b, _ := b.(json.Number)
		x, xFits := new(big.Rat).SetString(string(a))
		y, yFits := new(big.Rat).SetString(string(b))
		return a == b || xFits && yFits && x.Cmp(y) == 0
	}
	return a == b
}

// object implements host.Object.
type object struct {
	call    *call
	content document
}

// live panics once the call has ended.
func (o object) live() document {
	o.call.live()
	return o.content
}

func (o object) APIVersion() string { return valueAt[string](o.live(), "/apiVersion") }
func (o object) Kind() string       { return valueAt[string](o.live(), "/kind") }
func (o object) Namespace() string  { return o.live().key().Namespace }
func (o object) Name() string       { return o.live().key().Name }
func (o object) UID() string        { return valueAt[string](o.live(), "/metadata/uid") }
func (o object) ResourceVersion() string {
	return valueAt[string](o.live(), "/metadata/resourceVersion")
}
func (o object) IsDeleting() bool {
	return valueAt[any](o.live(), "/metadata/deletionTimestamp") != nil
}

func (o object) Generation() int64 {
	generation, _ := valueAt[json.Number](o.live(), "/metadata/generation").Int64()
	return generation
}

func (o object) Label(key string) (string, bool) {
	value, ok := valueAt[map[string]any](o.live(), "/metadata/labels")[key].(string)
	return value, ok
}

func (o object) Annotation(key string) (string, bool) {
	value, ok := valueAt[map[string]any](o.live(), "/metadata/annotations")[key].(string)
	return value, ok
}

func (o object) Field(path string) (text []byte) {
	if value, ok := o.live().at(path); ok {
		// What was decoded from JSON can be encoded.
		text, _ = json.Marshal(value)
	}
	return text
}

func (o object) Strings(path string) (all []string) {
	for _, value := range o.live().all(path, true) {
		if text, ok := value.(string); ok {
			all = append(all, text)
		}
	}
	return all
}
