// Package reconcilerplugin makes the module that imports it a reconciler.
package reconcilerplugin

import (
	"kube-rewire/sdk/internal/plugin"
	"kube-rewire/sdk/rewire"
)

var role = plugin.NewRole[rewire.Reconciler]("reconciler")

// Register sets the module's reconciler. Call it once, in init: main never runs. A struct with settings goes by pointer.
func Register(reconciler rewire.Reconciler) { role.Register(reconciler) }
