package plugin

import (
	"fmt"
	"reflect"
	"slices"
)

// Role holds the plugin that is registered as a module's predicate, mapper or reconciler.
type Role[T any] struct {
	name   string
	Plugin T
}

// The roles whose packages are linked. Each gives the plugin that it holds.
var roles []func() (any, error)

// NewRole declares that the module has a role's export, and so needs a plugin for it.
func NewRole[T any](name string) *Role[T] {
	role := &Role[T]{name: name}
	roles = append(roles, func() (any, error) {
		if any(role.Plugin) == nil {
			return nil, fmt.Errorf("no %s is registered; call %splugin.Register in init, since main never runs", name, name)
		}
		return role.Plugin, nil
	})
	return role
}

// Register panics if the role is taken.
func (r *Role[T]) Register(plugin T) {
	if any(r.Plugin) != nil {
		panic("a module can register only one " + r.name)
	}
	r.Plugin = plugin
}

// Registered gives the module's plugins. One that has several roles comes once.
func Registered() (plugins []any, _ error) {
	for _, role := range roles {
		plugin, err := role()
		if err != nil {
			return nil, err
		}
		if !reflect.ValueOf(plugin).Comparable() || !slices.Contains(plugins, plugin) {
			plugins = append(plugins, plugin)
		}
	}
	return plugins, nil
}
