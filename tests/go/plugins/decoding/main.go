// A predicate that passes the updates that change the spec. It decodes both objects whole, as controller-runtime does.
package main

import (
	"errors"
	"reflect"

	"kube-rewire/sdk/predicateplugin"
	"kube-rewire/sdk/rewire"
)

func specChanged(event *rewire.Event) (bool, error) {
	if event.Old() == nil {
		return true, nil
	}
	var old, object map[string]any
	err := errors.Join(event.Old().Decode("", &old), event.Object().Decode("", &object))
	return !reflect.DeepEqual(old["spec"], object["spec"]), err
}

func init() { predicateplugin.Register(rewire.PredicateFunc(specChanged)) }

func main() {}
