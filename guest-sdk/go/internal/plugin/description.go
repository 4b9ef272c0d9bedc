package plugin

import (
	"cmp"
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"kube-rewire/sdk/rewire"
)

// description is the JSON that the contract's describe gives.
type description struct {
	Purpose            string      `json:"purpose,omitempty"`
	Settings           schema      `json:"settings"`
	Paths              []lookedAt  `json:"paths,omitempty"`
	Requests           rewire.Kind `json:"requests,omitzero"`
	Delays             bool        `json:"delays,omitempty"`
	ComparesGeneration bool        `json:"comparesGeneration,omitempty"`
}

type lookedAt struct {
	Path string      `json:"path"`
	Of   rewire.Kind `json:"of,omitzero"`
}

type schema struct {
	Type        string `json:"type,omitempty"`
	Description string `json:"description,omitempty"`
	// Raw, so that they keep the order of the struct's fields.
	Properties json.RawMessage `json:"properties,omitempty"`
	Required   []string        `json:"required,omitempty"`
}

// Describe joins the descriptions of a module's plugins. The settings are nil where the host has none.
func Describe(settings []byte, plugins ...any) []byte {
	// Bad settings are for Configure to report.
	_ = decode(settings, plugins)
	all := description{Settings: schemaOf(allSettings(plugins))}
	for _, plugin := range plugins {
		if describer, ok := plugin.(rewire.Describer); ok {
			all.add(describer.Describe())
		}
	}
	return marshal(all)
}

func (d *description) add(own rewire.Description) {
	d.Purpose = cmp.Or(d.Purpose, own.Purpose)
	d.Requests = cmp.Or(d.Requests, own.Requests)
	d.Delays = d.Delays || own.Delays
	d.ComparesGeneration = d.ComparesGeneration || own.ComparesGeneration
	d.addPaths(rewire.Kind{}, own.LooksAt)
	byName := func(a, b rewire.Kind) int { return cmp.Compare(a.Kind+" "+a.APIVersion, b.Kind+" "+b.APIVersion) }
	for _, kind := range slices.SortedFunc(maps.Keys(own.Reads), byName) {
		d.addPaths(kind, own.Reads[kind])
	}
}

// addPaths leaves out "", which is a path from a setting that was not given.
func (d *description) addPaths(of rewire.Kind, paths []string) {
	for _, path := range paths {
		if path != "" {
			d.Paths = append(d.Paths, lookedAt{path, of})
		}
	}
}

func schemaOf(settings []setting) schema {
	whole := schema{Type: "object"}
	var properties []string
	for index, s := range settings {
		if slices.ContainsFunc(settings[:index], func(earlier setting) bool { return earlier.name == s.name }) {
			continue
		}
		property := schema{Type: jsonType(s.value.Type()), Description: s.doc}
		properties = append(properties, string(marshal(s.name))+":"+string(marshal(property)))
		if s.isRequired {
			whole.Required = append(whole.Required, s.name)
		}
	}
	whole.Properties = []byte("{" + strings.Join(properties, ",") + "}")
	return whole
}

// jsonType is "" for a type that may take any value.
func jsonType(t reflect.Type) string {
	switch pointer, kind := reflect.PointerTo(t), t.Kind(); {
	case kind == reflect.Pointer:
		return jsonType(t.Elem())
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return ""
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), kind == reflect.String, t == reflect.TypeFor[[]byte]():
		return "string"
	case kind == reflect.Bool:
		return "boolean"
	case kind >= reflect.Int && kind <= reflect.Uintptr:
		return "integer"
	case kind == reflect.Float32, kind == reflect.Float64:
		return "number"
	case kind == reflect.Slice, kind == reflect.Array:
		return "array"
	case kind == reflect.Map, kind == reflect.Struct:
		return "object"
	}
	return ""
}

// marshal takes only this file's types and strings, which cannot fail.
func marshal(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
