package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// setting is one field of a plugin's struct.
type setting struct {
	name, doc  string
	isRequired bool
	value      reflect.Value
}

// settingsOf lists a struct's exported fields and those of the structs that it embeds, as encoding/json names them.
func settingsOf(plugin reflect.Value) (all []setting) {
	if plugin = reflect.Indirect(plugin); plugin.Kind() != reflect.Struct {
		return nil
	}
	for field, value := range plugin.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			all = append(all, settingsOf(value)...)
		} else if field.IsExported() && name != "-" {
			all = append(all, setting{cmp.Or(name, field.Name), field.Tag.Get("doc"), field.Tag.Get("rewire") == "required", value})
		}
	}
	return all
}

func allSettings(plugins []any) (all []setting) {
	for _, plugin := range plugins {
		all = append(all, settingsOf(reflect.ValueOf(plugin))...)
	}
	return all
}

// decode sets the fields of each plugin. A setting is unknown only if none of them has it.
func decode(settings []byte, plugins []any) error {
	var given map[string]json.RawMessage
	if json.Unmarshal(settings, &given) != nil {
		return errors.New("the settings must be a map")
	}
	known := allSettings(plugins)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.ContainsFunc(known, func(s setting) bool { return s.name == name }) {
			return fmt.Errorf("unknown setting %q; %s", name, listing(known))
		}
	}
	for _, s := range known {
		text, isGiven := given[s.name]
		if !s.value.CanAddr() {
			return fmt.Errorf("the setting %q cannot be set: register a pointer to the plugin's struct", s.name)
		} else if !isGiven || string(text) == "null" {
			if s.isRequired {
				return fmt.Errorf("the setting %q is missing", s.name)
			}
			continue
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(s.value.Addr().Interface()); err != nil {
			return fmt.Errorf("setting %s: %w", s.name, err)
		}
	}
	return nil
}

func listing(known []setting) string {
	if len(known) == 0 {
		return "the plugin has none"
	}
	var names []string
	for _, s := range known {
		names = append(names, s.name)
	}
	slices.Sort(names)
	return "the plugin has " + strings.Join(slices.Compact(names), ", ")
}
