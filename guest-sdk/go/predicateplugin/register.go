// Package predicateplugin makes the module that imports it a predicate.
package predicateplugin

import (
	"kube-rewire/sdk/internal/plugin"
	"kube-rewire/sdk/rewire"
)

var role = plugin.NewRole[rewire.Predicate]("predicate")

// Register sets the module's predicate. Call it once, in init: main never runs. A struct with settings goes by pointer.
func Register(predicate rewire.Predicate) { role.Register(predicate) }
