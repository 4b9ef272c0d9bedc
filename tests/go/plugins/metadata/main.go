// A predicate that passes the updates that change the generation. It looks at metadata alone, and decodes nothing.
package main

import (
	"kube-rewire/sdk/predicateplugin"
	"kube-rewire/sdk/rewire"
)

func generationChanged(event *rewire.Event) (bool, error) {
	old := event.Old()
	return old == nil || old.Generation() != event.Object().Generation(), nil
}

func init() { predicateplugin.Register(rewire.PredicateFunc(generationChanged)) }

func main() {}
