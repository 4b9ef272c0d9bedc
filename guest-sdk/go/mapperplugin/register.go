// Package mapperplugin makes the module that imports it a mapper.
package mapperplugin

import (
	"kube-rewire/sdk/internal/plugin"
	"kube-rewire/sdk/rewire"
)

var role = plugin.NewRole[rewire.Mapper]("mapper")

// Register sets the module's mapper. Call it once, in init: main never runs. A struct with settings goes by pointer.
func Register(mapper rewire.Mapper) { role.Register(mapper) }
