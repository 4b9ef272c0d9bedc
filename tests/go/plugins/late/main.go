// A module that registers its mapper, which asks for readers, in main, which never runs.
package main

import (
	"kube-rewire/sdk/mapperplugin"
	"kube-rewire/sdk/rewire"
)

func main() {
	mapperplugin.Register(rewire.MapperFunc(func(event *rewire.Event) ([]rewire.Request, error) {
		return rewire.Readers(event), nil
	}))
}
